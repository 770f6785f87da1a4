"""The part of a scan that a simulation is compared with: its detail on the scale of an atom."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from afmgraph.prepare.resample import resample
from afmgraph.prepare.tidy import merge_repeats, tidy
from afmgraph.reconstruct.grid import PIXEL_SIZE
from afmgraph.scan import Scan

PIXEL = 0.2  # Å; fine enough for the band below
# Gaussians' σ in Å. Finer than the first is noise; coarser than the second is the dark halo, which
# any blob of atoms reproduces.
_BAND = (0.25, 0.6)
_STEPS = (0.0, 0.2, 0.4)  # Å above the closest image; farther ones show little of single atoms


@dataclass(frozen=True, eq=False)
class Detail:
    """Up to three band-passed images with pixels of `PIXEL`, closest first."""

    images: np.ndarray  # (n, y, x), each in its own unit; 0 where not measured
    measured: np.ndarray  # (n, y, x) bool
    heights: np.ndarray  # (n,) Å above the scan's closest image


def detail_of(scan: Scan) -> Detail | None:
    """The detail of the closest images, levelled and aligned. None if no image has contrast."""
    scan = merge_repeats(tidy(scan))
    lowest, highest = np.fmin.reduce(scan.df, axis=(1, 2)), np.fmax.reduce(scan.df, axis=(1, 2))
    varied = np.flatnonzero(highest > lowest)
    if not varied.size:
        return None
    varied = varied[np.argsort(scan.heights[varied], kind="stable")]
    steps = scan.heights[varied] - scan.heights[varied[0]]
    chosen = varied[np.unique([np.abs(steps - step).argmin() for step in _STEPS])]
    df = (scan.df[chosen] - lowest[chosen, None, None]) / (highest - lowest)[chosen, None, None]
    # `resample` makes the model's pixels, and depends only on the ratio of the two sizes.
    df = resample(df, scan.pixel_size * PIXEL_SIZE / PIXEL)
    measured = ~np.isnan(df)
    heights = scan.heights[chosen] - scan.heights[~np.isnan(lowest)].min()
    return Detail(BandPass(measured)(df), measured, heights)


class BandPass:
    """A difference of Gaussians that draws only on the `measured` pixels, (..., y, x) bool."""

    def __init__(self, measured: np.ndarray) -> None:
        self._measured = measured
        shares = (blurred(measured, sigma) for sigma in _BAND)
        self._gains = [measured / np.maximum(share, 1e-6) for share in shares]

    def __call__(self, images: np.ndarray) -> np.ndarray:
        known = np.where(self._measured, images, 0)
        fine, coarse = (
            blurred(known, s) * gain for s, gain in zip(_BAND, self._gains, strict=True)
        )
        return fine - coarse


def blurred(images: np.ndarray, sigma: float) -> np.ndarray:
    """`images` (..., y, x) under a Gaussian of `sigma` Å, with zeros around the frame."""
    return gaussian_filter(
        images.astype(np.float32), sigma / PIXEL, mode="constant", truncate=3, axes=(-2, -1)
    )


def scaled_to(simulated: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Each simulated image (n, y, x) at its best scale, which never inverts the contrast."""
    overlap = (simulated * measured).sum(axis=(1, 2), keepdims=True)
    return simulated * (overlap.clip(0) / energy(simulated))


def energy(images: np.ndarray) -> np.ndarray:
    """(n, 1, 1): the sum of squares of each image, never quite 0."""
    return np.square(images).sum(axis=(1, 2), keepdims=True) + 1e-20
