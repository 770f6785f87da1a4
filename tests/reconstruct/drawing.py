"""Molecules and position grids whose right answers are known."""

import numpy as np


def ring_molecule(angle=0.0):
    """Benzene around the origin: six carbons, then their hydrogens."""
    angles = angle + np.arange(6) * np.pi / 3
    directions = np.stack([np.cos(angles), np.sin(angles), np.zeros(6)], axis=1)
    return np.concatenate([1.39 * directions, 2.48 * directions])


def draw_grid(positions, shape, heights=1.0):
    """Equation 1, with peaks of the given heights."""
    axes = np.arange(shape[1]) * 0.125, np.arange(shape[0]) * 0.125, np.arange(20) * 0.1 - 1.5
    x, y, z = (
        np.exp(-((axis - centres[:, None]) ** 2) / (2 * 0.25**2))
        for axis, centres in zip(axes, np.reshape(positions, (-1, 3)).T, strict=True)
    )
    return np.einsum("nk,nj,ni->kji", z * np.reshape(heights, (-1, 1)), y, x).astype(np.float32)
