"""How a scan's stated lengths differ from the true ones."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Calibration:
    """True x = scale · (stretch · x + shear · y), and true y = scale · y / stretch."""

    scale: float = 1.0
    stretch: float = 1.0
    shear: float = 0.0
    size_assumed: bool = False  # the scan had no size, so its own lengths mean nothing

    @classmethod
    def from_metric(cls, metric: np.ndarray, size_assumed: bool = False) -> Self:
        """From the matrix G (2, 2) with which a stated vector v has the true length √(vᵀGv)."""
        (along_x, across), (_, along_y) = np.linalg.cholesky(metric).T.tolist()
        scale = math.sqrt(along_x * along_y)
        return cls(scale, along_x / scale, across / scale, size_assumed)

    @property
    def matrix(self) -> np.ndarray:
        """(2, 2): the linear map from stated x and y to true ones."""
        return self.scale * np.array([[self.stretch, self.shear], [0, 1 / self.stretch]])

    def applied(self, positions: np.ndarray) -> np.ndarray:
        """(n, 3): the true positions for positions in the scan's frame."""
        return np.column_stack([positions[:, :2] @ self.matrix.T, positions[:, 2]])

    def undone(self, positions: np.ndarray) -> np.ndarray:
        """(n, 3): the positions in the scan's frame for true ones. The inverse of `applied`."""
        return np.column_stack([positions[:, :2] @ np.linalg.inv(self.matrix).T, positions[:, 2]])
