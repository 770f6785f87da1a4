"""The convex hull of points that may span a solid, a plane, a line or nothing."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

EXACT = 0.01  # Å; an extent below this is the rounding of a file's coordinates


class Hull(NamedTuple):
    """A polyhedron, or what it shrinks to."""

    dimensions: int  # 3 for a solid, 2 for a polygon, 1 for a line and 0 for a point
    thickness: float  # Å, in the direction of least spread
    area: float  # Å²; a polygon has two faces, as the limit of a thin solid
    volume: float  # Å³
    faces: np.ndarray  # (f, corners) indices of points: triangles, or the one polygon


def principal_axes(points: np.ndarray) -> np.ndarray:
    """(3, 3): a rotation whose rows are the directions of most, middling and least spread."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1]
    # The signs are free, so keep what points up or right in the file that way.
    x, z = (axes[i] if axes[i, i] >= 0 else -axes[i] for i in (0, 2))
    return np.array([x, np.cross(z, x), z])


def convex_hull(points: np.ndarray, flat_below: float = EXACT) -> Hull:
    """The hull of points (n, 3) Å, taken as a plane if they are thinner than `flat_below` Å."""
    local = (points - points.mean(axis=0)) @ principal_axes(points).T
    length, width, thickness = np.ptp(local, axis=0).tolist()
    if width < EXACT:
        return Hull(int(length >= EXACT), thickness, 0.0, 0.0, np.zeros((0, 3), int))
    if thickness < flat_below:
        outline = ConvexHull(local[:, :2])  # whose "volume" is the area inside
        return Hull(2, thickness, 2 * float(outline.volume), 0.0, outline.vertices[None])
    solid = ConvexHull(local)
    return Hull(3, thickness, float(solid.area), float(solid.volume), solid.simplices)
