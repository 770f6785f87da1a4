"""Checking a prediction: does a simulation of the graph look like the scan?"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from afmgraph.errors import InputError
from afmgraph.graph import Match, MoleculeGraph
from afmgraph.scan import Scan
from afmgraph.verify.detail import PIXEL, Detail, detail_of
from afmgraph.verify.fit import Fit, fit_tip
from afmgraph.verify.score import match_score
from afmgraph.verify.specimen import Specimen

__all__ = ["simulated_image", "verify"]

_LEAST_SIDE = 4.0  # Å
_MOST_AMPLITUDE = 7.0  # Å; with the heights that are tried, all that the simulator sweeps
_WINDOW = 10.0  # Å; the tip is fitted to the atoms within this distance of one of them
_SURROUNDINGS = 2.0  # Å


def verify(graph: MoleculeGraph, scan: Scan) -> MoleculeGraph:
    """The graph with its `match` to `scan`, or with a warning that says why there is none."""
    try:
        specimen, detail, fit = _fitted(graph, scan)
    except InputError as error:
        warnings = dict.fromkeys([*graph.warnings, str(error)])
        return replace(graph, match=None, warnings=tuple(warnings))
    images = [
        specimen.images(fit.tip, [height], shift, detail.images.shape[1:], PIXEL)
        for height, shift in zip(fit.heights, fit.shifts, strict=True)
    ]
    score = match_score(detail, np.concatenate(images))
    height = float(fit.heights[0] - detail.heights[0])
    return replace(graph, match=Match(score, height, fit.tip.stiffness[0]))


def simulated_image(graph: MoleculeGraph, scan: Scan) -> np.ndarray:
    """(y, x): `scan.closest_image` as `graph.match` simulates it, with that mean and spread."""
    if graph.match is None:
        raise InputError("The graph has no match to simulate. Call verify(graph, scan) first.")
    # A match does not hold the tilt and the shift, but the fit finds the same ones again.
    specimen, _, fit = _fitted(graph, scan)
    tip = replace(fit.tip, stiffness=(graph.match.stiffness,) * 2)
    measured = scan.closest_image
    (image,) = specimen.images(
        tip, [graph.match.height], fit.shifts[0], measured.shape, scan.pixel_size
    )
    known = ~np.isnan(measured)
    ours, theirs = image[known].astype(float), measured[known].astype(float)
    return (image - ours.mean()) * (theirs.std() / (ours.std() or 1)) + theirs.mean()


def _fitted(graph: MoleculeGraph, scan: Scan) -> tuple[Specimen, Detail, Fit]:
    if not graph.elements:
        raise InputError("Not verified: there are no atoms to simulate.")
    if (min(scan.df.shape[1:]) - 1) * scan.pixel_size < _LEAST_SIDE:
        raise InputError(f"Not verified: a side of the frame is under {_LEAST_SIDE:g} Å.")
    specimen = Specimen(graph, scan.amplitude)
    if specimen.amplitude > _MOST_AMPLITUDE:
        raise InputError(
            f"Not verified: the amplitude is {specimen.amplitude:.3g} Å peak to peak, "
            f"and at most {_MOST_AMPLITUDE:g} Å can be simulated."
        )
    detail = detail_of(scan)
    if detail is None:
        raise InputError("Not verified: the images have no contrast.")
    return specimen, detail, fit_tip(specimen, detail, _window(graph.positions[:, :2], detail))


def _window(places: np.ndarray, detail: Detail) -> tuple[slice, slice]:
    """The rows and columns around the densest group of atoms. One tip serves the whole frame."""
    measured = detail.measured.any(axis=0)
    pixels = np.rint(places[:, ::-1] / PIXEL).astype(int)
    pixels = pixels[((pixels >= 0) & (pixels < measured.shape)).all(axis=1)]
    pixels = pixels[measured[*pixels.T]]
    if not len(pixels):
        raise InputError("Not verified: no atom lies where the scan was measured.")
    tree, radius = KDTree(pixels), _WINDOW / PIXEL
    centre = pixels[tree.query_ball_point(pixels, radius, return_length=True).argmax()]
    group, around = pixels[tree.query_ball_point(centre, radius)], round(_SURROUNDINGS / PIXEL)
    (bottom, left), (top, right) = (group.min(axis=0) - around).clip(0), group.max(axis=0) + around
    return slice(bottom, top + 1), slice(left, right + 1)
