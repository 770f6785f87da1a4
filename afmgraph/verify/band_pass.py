"""A scan as simulations are compared with it: calibrated, resampled and band-passed."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from afmgraph.calibration import Calibration
from afmgraph.grid import PIXEL_SIZE
from afmgraph.prepare.resample import resample
from afmgraph.prepare.tidy import merge_repeats, tidy
from afmgraph.scan import Scan

PIXEL = 0.2  # Å; fine enough for the band below
# Gaussians' σ in Å. Their difference passes the pitch of fused rings best. Finer detail is mostly
# noise; coarser is the dark halo, which any blob of atoms reproduces.
_BAND = (0.35, 0.9)
_STEPS = (0.0, 0.12, 0.24)  # Å above the closest image; farther ones show little of single atoms


class CalibratedFrame:
    """The bounding rectangle of the calibrated scan, with its corner at `origin` (x, y) Å."""

    def __init__(self, scan: Scan, calibration: Calibration | None) -> None:
        calibration = calibration or Calibration()
        self.scale, self._matrix = calibration.scale, calibration.matrix
        self._stated_shape, self._stated_pixel = scan.df.shape[1:], scan.pixel_size
        extent = (np.array(self._stated_shape[::-1]) - 1) * scan.pixel_size
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * extent @ self._matrix.T
        self.origin, self.sides = corners.min(axis=0), np.ptp(corners, axis=0)

    def shape(self, pixel_size: float) -> tuple[int, int]:
        """(y, x): how many pixels of this size cover it."""
        columns, rows = np.ceil(np.round(self.sides / pixel_size, 6)).astype(int).tolist()
        return rows + 1, columns + 1

    def from_stated(self, images: np.ndarray, stated_pixel: float, pixel_size: float) -> np.ndarray:
        """Images (n, y, x) of the scan's frame, in this one. NaN is outside the scan."""
        places = _grid(self.shape(pixel_size), pixel_size) + self.origin
        indices = _indices(places @ np.linalg.inv(self._matrix).T, stated_pixel)
        return np.stack([map_coordinates(each, indices, order=1, cval=np.nan) for each in images])

    def to_stated(self, image: np.ndarray, pixel_size: float) -> np.ndarray:
        """An image (y, x) of this frame, on the scan's own pixels."""
        places = _grid(self._stated_shape, self._stated_pixel) @ self._matrix.T - self.origin
        return map_coordinates(image, _indices(places, pixel_size), order=1, mode="nearest")


def _grid(shape: tuple[int, ...], pixel_size: float) -> np.ndarray:
    """(y, x, 2): the x and y of each pixel."""
    return np.moveaxis(np.indices(shape)[::-1], 0, -1) * pixel_size


def _indices(places: np.ndarray, pixel_size: float) -> np.ndarray:
    """(2, y, x): the row and column of each place."""
    return np.moveaxis(places, -1, 0)[::-1] / pixel_size


class BandPassed:
    """Images `df` (n, y, x) with pixels of `PIXEL`, at `heights` above the scan's closest."""

    def __init__(self, df: np.ndarray, heights: np.ndarray) -> None:
        self.df, self.heights = df, heights
        self.measured = ~np.isnan(df)
        self._gains = [self.measured / blurred(self.measured, s).clip(1e-6) for s in _BAND]
        images = self.band_passed(df)
        self.images = images / np.sqrt(energy(images))  # 0 where not measured

    def band_passed(self, images: np.ndarray) -> np.ndarray:
        """A difference of Gaussians, as a normalised convolution over the measured pixels."""
        known = np.where(self.measured, images, 0)
        fine, coarse = (blurred(known, sigma) for sigma in _BAND)
        return fine * self._gains[0] - coarse * self._gains[1]

    def fitted(self, simulated: np.ndarray) -> np.ndarray:
        """`simulated` (n, y, x) band-passed, at the non-negative least-squares scale."""
        images = self.band_passed(simulated)
        overlap = (images * self.images).sum(axis=(1, 2), keepdims=True)
        return images * (overlap.clip(0) / energy(images))


def band_passed_scan(scan: Scan, frame: CalibratedFrame) -> BandPassed | None:
    """Up to three images, closest first, levelled and aligned. None if none has contrast."""
    scale = frame.scale if scan.size_assumed else 1.0
    scan = merge_repeats(tidy(replace(scan, pixel_size=scan.pixel_size * scale)))
    lowest, highest = np.fmin.reduce(scan.df, axis=(1, 2)), np.fmax.reduce(scan.df, axis=(1, 2))
    varied = np.flatnonzero(highest > lowest)
    if not varied.size:
        return None
    varied = varied[np.argsort(scan.heights[varied], kind="stable")]
    steps = scan.heights[varied] - scan.heights[varied[0]]
    chosen = varied[np.unique([np.abs(steps - step).argmin() for step in _STEPS])]
    df = (scan.df[chosen] - lowest[chosen, None, None]) / (highest - lowest)[chosen, None, None]
    df = frame.from_stated(resample(df, scan.pixel_size), PIXEL_SIZE / scale, PIXEL)
    target = BandPassed(df, scan.heights[chosen] - scan.heights[~np.isnan(lowest)].min())
    return target if target.images.any() else None


def blurred(images: np.ndarray, sigma: float) -> np.ndarray:
    """`images` (..., y, x) under a Gaussian of `sigma` Å, with zeros around the frame."""
    return gaussian_filter(
        images.astype(np.float32), sigma / PIXEL, mode="constant", truncate=3, axes=(-2, -1)
    )


def energy(images: np.ndarray) -> np.ndarray:
    """(n, 1, 1): the sum of squares of each image, never quite 0."""
    return np.square(images).sum(axis=(1, 2), keepdims=True) + 1e-20
