"""Motions in space, and the one that best brings points onto others."""

from typing import NamedTuple

import numpy as np

MAX_STRETCH = 0.08  # between two scans, each of which may be off by a few per cent
_STIFFNESS = 15.0  # Å²: (error of a position / usual stretch)², so that noise is no stretch


class Motion(NamedTuple):
    """x → linear · x + shift. Leading axes, if there are any, count several motions."""

    linear: np.ndarray  # (..., 3, 3): a rotation, perhaps with a stretch; never a reflection
    shift: np.ndarray  # (..., 3) Å

    def apply(self, points: np.ndarray) -> np.ndarray:
        """(..., n, 3) for points (n, 3)."""
        return points @ self.linear.swapaxes(-1, -2) + self.shift[..., None, :]

    def inverse(self) -> "Motion":
        linear = np.linalg.inv(self.linear)
        return Motion(linear, -(linear @ self.shift[..., None])[..., 0])

    def take(self, which: np.ndarray | int) -> "Motion":
        return Motion(self.linear[which], self.shift[which])

    @property
    def turns_over(self) -> np.ndarray:
        """(...,): whether what pointed up along z then points down."""
        return self.linear[..., 2, 2] < 0


STILL = Motion(np.eye(3), np.zeros(3))


def fit(points: np.ndarray, targets: np.ndarray, weights: np.ndarray, stretch: bool) -> Motion:
    """Kabsch's least squares, for points and targets (..., n, 3) with weights (..., n)."""
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
    start, end = (shares * points).sum(axis=-2), (shares * targets).sum(axis=-2)
    centred = points - start[..., None, :]
    weighted = centred * weights[..., None]
    covariance = (targets - end[..., None, :]).swapaxes(-1, -2) @ weighted
    left, _, right = np.linalg.svd(covariance)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    linear = left @ right
    if stretch:
        spread = centred.swapaxes(-1, -2) @ weighted + _STIFFNESS * np.eye(3)
        free = (covariance + _STIFFNESS * linear) @ np.linalg.inv(spread)
        left, scales, right = np.linalg.svd(free)
        linear = left * scales.clip(1 - MAX_STRETCH, 1 + MAX_STRETCH)[..., None, :] @ right
    return Motion(linear, end - (linear @ start[..., None])[..., 0])
