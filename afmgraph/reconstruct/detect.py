"""The first half of the model: images → CNN → points, each with its image features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afmgraph.reconstruct.grid import PIXEL_SIZE
from afmgraph.reconstruct.peaks import find_peaks

# images (B, 10, Y, X) → grid (B, LEVELS, Y, X), feature maps (B, F, y', x')
RunDetector = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Detection(NamedTuple):
    """The points of one scan that may be atoms."""

    points: np.ndarray  # (n, 3) float32, Å
    features: np.ndarray  # (n, F) float32


def detect(
    images: np.ndarray, frame: tuple[int, int], run_detector: RunDetector, threshold: float
) -> Detection:
    """The points in prepared `images` (10, Y, X), which were padded from `frame` = (y, x)."""
    grids, feature_maps = run_detector(images[None])
    points = find_peaks(grids[0, :, : frame[0], : frame[1]], threshold)
    points = points[_on_measured_pixels(points, images)]
    return Detection(points, sample_features(feature_maps[0], points, images.shape[1:]))


def _on_measured_pixels(points: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Which points have a measurement within two pixels. Elsewhere the grid is only a guess."""
    pixels = np.rint(points[:, :2, None] / PIXEL_SIZE).astype(np.intp) + np.arange(-2, 3)
    rows = pixels[:, 1, :, None].clip(0, images.shape[1] - 1)
    columns = pixels[:, 0, None, :].clip(0, images.shape[2] - 1)
    return images[:, rows, columns].any(axis=(0, 2, 3))


def sample_features(
    feature_map: np.ndarray, points: np.ndarray, padded: tuple[int, ...]
) -> np.ndarray:
    """Bilinear samples (n, F) of a map (F, y', x') that covers `padded` = (Y, X) pixels."""
    cells = np.array(feature_map.shape[1:])
    place = np.clip((points[:, 1::-1] / PIXEL_SIZE + 0.5) * cells / padded - 0.5, 0, cells - 1)
    low = place.astype(np.intp)
    (j0, i0), (j1, i1), (v, u) = low.T, np.minimum(low + 1, cells - 1).T, (place - low).T
    below = (1 - u) * feature_map[:, j0, i0] + u * feature_map[:, j0, i1]
    above = (1 - u) * feature_map[:, j1, i0] + u * feature_map[:, j1, i1]
    return np.ascontiguousarray(((1 - v) * below + v * above).T, dtype=np.float32)
