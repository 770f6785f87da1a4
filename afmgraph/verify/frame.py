"""From a scan's own frame to one of true lengths and angles, and back."""

import numpy as np
from scipy.ndimage import map_coordinates

from afmgraph.calibration import Calibration
from afmgraph.scan import Scan


class TrueFrame:
    """The least rectangle that holds the calibrated scan, with its corner at `origin` (x, y) Å."""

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
