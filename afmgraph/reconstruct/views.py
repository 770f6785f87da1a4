"""Looking at a scan in the square's eight turns and mirrors, whose errors partly cancel."""

import itertools
from typing import NamedTuple

import numpy as np


class View(NamedTuple):
    """Mirrored along x and y, or not, and then perhaps transposed."""

    transposed: bool
    mirror_y: bool
    mirror_x: bool

    def of_images(self, images: np.ndarray) -> np.ndarray:
        """`images` (..., y, x) in this view."""
        mirrored = self._mirrored(images)
        return mirrored.swapaxes(-1, -2) if self.transposed else mirrored

    def undone(self, images: np.ndarray) -> np.ndarray:
        """The inverse of `of_images`."""
        return self._mirrored(images.swapaxes(-1, -2) if self.transposed else images)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        """`points` (n, 3) in this view, but for a shift along x and y."""
        signs = np.array([1 - 2 * self.mirror_x, 1 - 2 * self.mirror_y, 1], points.dtype)
        return (points * signs)[:, [1, 0, 2] if self.transposed else [0, 1, 2]]

    def _mirrored(self, images: np.ndarray) -> np.ndarray:
        return images[..., :: 1 - 2 * self.mirror_y, :: 1 - 2 * self.mirror_x]


# The first is the scan as it is.
VIEWS = tuple(itertools.starmap(View, itertools.product([False, True], repeat=3)))
