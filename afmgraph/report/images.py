"""A scan's images as they are shown: levelled, aligned, few and small enough, in 8-bit colour."""

import io
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PIL import Image
from PIL.ImageColor import getrgb

from afmgraph.graph import MoleculeGraph
from afmgraph.prepare.contrast import spread_over
from afmgraph.prepare.tidy import merge_repeats, tidy
from afmgraph.report.drawing import NOT_MEASURED, Box, graph_view
from afmgraph.scan import Scan

MAX_HEIGHTS = 32
MAX_SIDE = 1024  # pixels
_GAP = 255  # the palette's last entry; the others are greys
_SIDE_IN_A_SERIES = 512  # of more than eight; leaves the most elongated frame four rows
_PALETTE = [*np.linspace(0, 255, _GAP).round().astype(int).repeat(3), *getrgb(NOT_MEASURED)]


def to_scale(graph: MoleculeGraph, scan: Scan | None) -> tuple[MoleculeGraph, Scan | None]:
    """The graph and the scan in Å, if the scan had no size and calibration found one."""
    if scan is None:
        return graph.to_scale(), None
    if not (scan.size_assumed and graph.calibration and graph.molecules):
        return graph, scan
    factor = graph.calibration.scale * graph.calibration.stretch  # along x, as a scale bar lies
    rest = replace(graph.calibration, scale=graph.calibration.scale / factor)
    graph = replace(graph, positions=graph.positions * (factor, factor, 1), calibration=rest)
    return graph, replace(scan, pixel_size=scan.pixel_size * factor, size_assumed=False)


def frame(graph: MoleculeGraph, scan: Scan | None) -> Box:
    """The part of the surface that is shown, in Å."""
    if scan is None:
        return graph_view(graph)
    rows, columns = scan.df.shape[1:]
    pixel = scan.pixel_size
    return Box(-pixel / 2, -pixel / 2, columns * pixel, rows * pixel)


def height_series(scan: Scan, count: int) -> dict[float, Image.Image]:
    """Up to `count` pictures spread over the scan, closest first, by their height above that."""
    measured = np.array([not np.isnan(image).all() for image in scan.df])
    heights = spread_over(np.unique(scan.heights[measured]), MAX_HEIGHTS)
    kept = np.flatnonzero(measured & np.isin(scan.heights, heights))
    side = MAX_SIDE if len(kept) <= 8 else _SIDE_IN_A_SERIES
    # Shrinking comes first because it bounds the time that tidying takes.
    df = np.stack([shrunk(scan.df[index], side) for index in kept])
    pixel_size = scan.pixel_size * max(scan.df.shape[1:]) / max(df.shape[1:])
    small = replace(scan, df=df, pixel_size=pixel_size, heights=scan.heights[kept])
    clean = merge_repeats(tidy(small))
    return {
        float(clean.heights[index] - clean.heights.min()): picture(clean.df[index])
        for index in spread_over(np.argsort(clean.heights, kind="stable"), count)
    }


def simulation(graph: MoleculeGraph, scan: Scan) -> Image.Image:
    """The fitted simulation of the closest image, for a graph that has a match."""
    from afmgraph.verify import simulated_image

    return picture(shrunk(simulated_image(graph, scan), MAX_SIDE))


def picture(image: np.ndarray) -> Image.Image:
    """`image` (y, x) on a grey scale of its own, top row first."""
    measured = ~np.isnan(image)
    levels = np.full(image.shape, _GAP, np.uint8)
    if measured.any():
        values = image[measured].astype(float)
        darkest, brightest = np.percentile(values, (0.1, 99.9))  # spikes do not set the scale
        shades = (values - darkest) / (brightest - darkest) if brightest > darkest else 0.5
        levels[measured] = np.rint((_GAP - 1) * np.clip(shades, 0, 1))
    result = Image.fromarray(levels[::-1])
    result.putpalette(_PALETTE)
    return result


def have_gaps(pictures: Iterable[Image.Image]) -> bool:
    """Whether any picture has unmeasured pixels."""
    return any(picture.histogram()[_GAP] for picture in pictures)


def height_label(height: float) -> str:
    """A height above the closest image."""
    return f"Δz = {height:.2f} Å"


def image_label(scan: Scan, height: float) -> str:
    """The label of an image of `height_series`: its height, or its rank if that is assumed."""
    if not scan.heights_assumed:
        return height_label(height)
    heights = np.unique(scan.heights[~np.isnan(scan.df).all(axis=(1, 2))])
    rank = np.abs(heights - heights[0] - height).argmin()
    return f"Image {rank + 1} of {len(heights)}" if rank else "Closest image"


def shrunk(image: np.ndarray, side: int) -> np.ndarray:
    """The image binned to at most `side` pixels each way, by a mean that ignores NaN."""
    longest = max(image.shape)
    if longest <= side:
        return image
    rows, columns = (math.ceil(length * side / longest) for length in image.shape)
    sums, weights = (
        np.asarray(Image.fromarray(part).resize((columns, rows), Image.Resampling.BOX))
        for part in (np.nan_to_num(image), (~np.isnan(image)).astype(np.float32))
    )
    return sums / np.where(weights > 0, weights, np.nan)


def png_bytes(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "png")
    return buffer.getvalue()
