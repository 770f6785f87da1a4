"""Whether another height is worth its time, and whether the tip has changed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.ndimage import gaussian_filter

from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.stack import regrid, square_pixels
from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.prepare.checks import shows_only_attraction
from afmgraph.prepare.level import levelled
from afmgraph.prepare.match import match_pairs
from afmgraph.prepare.resample import binned, moved_back
from afmgraph.scan import Scan

HIGH = 0.8  # a confidence that needs no further height
_MIN_GAIN = 0.02  # a smaller gain is noise
# From afar the confidence stays near 0 for many steps. That is no sign that it will not rise.
_PLATEAU_FLOOR = 0.3

_CELL = 0.25  # Å; pixels are binned to about this size
_BLUR = 0.2  # Å
_FEWEST_CELLS = 8  # a side
_LARGEST_STEP = 0.305  # Å; over more, the contrast of an unchanged tip may invert
# A frame may be `_NOISE` times as unlike its neighbour as that was unlike its own, plus what the
# contrast changes in a step. That grows with the square of the step.
_NOISE, _CHANGE, _STEP = 2.0, 0.13, 0.1  # the step is in Å


class Action(StrEnum):
    closer = "closer"
    enough = "enough"
    tip_changed = "tip_changed"


@dataclass(frozen=True)
class Advice:
    """What to do next, and a sentence that says why."""

    action: Action
    reason: str


def advise(graph: MoleculeGraph, scan: Scan, farther: Iterator[MoleculeGraph]) -> Advice:
    """The advice for the latest graph. `farther` lazily predicts without the closest steps."""
    if not graph.molecules:
        return Advice(Action.closer, "No molecule shows yet.")
    image = levelled(scan.closest_image[None])[0]
    scale = graph.calibration.scale if graph.calibration and scan.size_assumed else 1
    if shows_only_attraction(image, scale * scan.pixel_size):
        return Advice(Action.closer, "The closest image is still too far to show bonds.")
    if (now := _confidence(graph)) >= HIGH:
        return Advice(Action.enough, f"The molecule's confidence is {now:.2f}.")
    confidences = map(_confidence, farther)
    last = next(confidences, None)
    if last is not None and now > last + _MIN_GAIN:
        rise = f"from {last:.2f} to {now:.2f}"
        return Advice(Action.closer, f"The last step raised the molecule's confidence {rise}.")
    before = next(confidences, 0)
    if before >= _PLATEAU_FLOOR and max(now, last or 0) <= before + _MIN_GAIN:
        history = f"{before:.2f}, {last:.2f}, {now:.2f}"
        return Advice(Action.enough, f"The molecule's confidence has stopped rising: {history}.")
    return Advice(Action.closer, f"The molecule's confidence is only {now:.2f}.")


def main_molecule(graph: MoleculeGraph) -> Molecule | None:
    """The largest molecule with a SMILES, unless a fragment is over twice its size."""
    molecules = graph.molecules
    large = [each for each in molecules if 2 * len(each.atoms) >= len(molecules[0].atoms)]
    return min(large, key=lambda each: not each.smiles, default=None)


def _confidence(graph: MoleculeGraph) -> float:
    molecule = main_molecule(graph)
    return molecule.confidence if molecule and molecule.smiles else 0.0


class TipChangeDetector:
    """Splits a series into runs of one tip, where a frame is suddenly unlike its neighbour."""

    def __init__(self) -> None:
        self.runs: list[list[Frame]] = [[]]
        self.changes: list[Frame] = []  # in no run: a tip mostly changes in the middle of a frame
        self._dissimilarity: dict[Frame, float] = {}

    def add(self, frame: Frame) -> None:
        """Add the next frame, in the order of recording."""
        if self._shows_change(frame):
            self.changes.append(frame)
            self.runs.append([])
        else:
            self.runs[-1].append(frame)

    def _shows_change(self, frame: Frame) -> bool:
        def step_to(other: Frame) -> float:
            return abs((frame.height or 0) - (other.height or 0))

        # The images of one file, such as a grid, were not recorded one after the other.
        earlier = (other for other in reversed(self.runs[-1]) if other.path != frame.path)
        neighbour = min(earlier, key=step_to, default=None)
        if neighbour is None or (step := step_to(neighbour)) > _LARGEST_STEP:
            return False
        self._dissimilarity[frame] = _dissimilarity(frame, neighbour)
        usual = self._dissimilarity.get(neighbour, math.nan)
        return self._dissimilarity[frame] > _NOISE * usual + _CHANGE * max(1, step / _STEP) ** 2


def _dissimilarity(frame: Frame, neighbour: Frame) -> float:
    """(1 - r) / r, where r correlates their aligned gradients. NaN if they share too little."""
    pixel_size, shape, placement = square_pixels(frame)
    binning = max(1, round(_CELL / pixel_size))
    if min(shape) < _FEWEST_CELLS * binning:
        return math.nan
    pair = np.array([regrid(each, pixel_size, shape, placement) for each in (frame, neighbour)])
    cells, cell = binned(levelled(pair), binning), binning * pixel_size
    # The match's own score also credits inverted contrast, which here must count as a difference.
    (shift,), _ = match_pairs(cells, np.array([0]), np.array([1]), cell)
    cells[1] = moved_back(cells[1], shift, cell)
    smooth = gaussian_filter(cells.astype(float), _BLUR / cell, truncate=2, axes=(1, 2))
    gradients = np.stack(np.gradient(smooth, axis=(1, 2)), axis=1)
    shared = gradients[..., ~np.isnan(gradients).any(axis=(0, 1))]  # (2, 2, cells)
    if shared.shape[-1] < _FEWEST_CELLS**2:
        return math.nan
    one, other = (shared - shared.mean(axis=-1, keepdims=True)).reshape(2, -1)
    correlation = one @ other / (math.sqrt((one @ one) * (other @ other)) + 1e-300)
    return float((1 - correlation) / max(correlation, 1e-3))
