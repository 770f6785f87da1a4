"""First guesses at an alignment: triangles of atoms that both structures have."""

from collections.abc import Iterator
from itertools import combinations, cycle

import numpy as np
from scipy.spatial.distance import cdist

from afmgraph.compare.cloud import Cloud
from afmgraph.compare.motion import Motion, fit

_TRIANGLES = 20  # enough that some have no changed atom at a corner
# The share of the atoms that a triangle spans. Wide ones fix the angle, and small ones fit into
# what is left after a large change.
_SPANS = (0.9, 0.6, 0.35, 0.15)
_PLACES = 64  # tried for a triangle's first corner; C60 has 60 alike
_COPIES = 200  # kept of each triangle
_CROWD_RADII = (1.5, 4.0, 10.0)  # Å


def landmarks(cloud: Cloud, count: int) -> np.ndarray:
    """Atoms that tell poses apart: a few of the rarest elements, then ones far from all before."""
    frequency = np.bincount(cloud.elements)[cloud.elements]
    rare = np.argsort(frequency, kind="stable")[: count // 4]
    chosen = [rare[0], *rare[1:][frequency[rare[1:]] < cloud.size / 4]]
    gaps = cdist(cloud.points[chosen], cloud.points).min(axis=0)
    while len(chosen) < min(count, cloud.size):
        chosen.append(gaps.argmax())
        gaps = np.minimum(gaps, np.linalg.norm(cloud.points - cloud.points[chosen[-1]], axis=1))
    return np.array(chosen)


def first_guesses(fixed: Cloud, moving: Cloud, slack: float, stretch: float) -> Motion:
    """Motions that lay a triangle of `moving` on one of `fixed`.

    Their sides may differ by `slack` Å and by the share `stretch` of their length.
    """
    own, other = cdist(moving.points, moving.points), cdist(fixed.points, fixed.points)
    own_crowd, other_crowd = _crowding(moving, own), _crowding(fixed, other)
    starts, ends = [], []
    for corners in _triangles(moving, own):
        unlike = cdist(own_crowd[corners], other_crowd, "cityblock")  # (3, n)
        unlike += moving.groups[corners, None] != fixed.groups
        sides = own[corners[[0, 0, 1]], corners[[1, 2, 2]]]
        copies = _copies(sides, slack + stretch * sides, other, unlike)
        starts.append(np.broadcast_to(moving.points[corners], (len(copies), 3, 3)))
        ends.append(fixed.points[copies])
    points, targets = np.concatenate(starts), np.concatenate(ends)
    return fit(points, targets, np.ones(points.shape[:2]), stretch=False)


def _crowding(cloud: Cloud, distances: np.ndarray) -> np.ndarray:
    """(n, 3): how much of its molecule surrounds each atom, which tells a rim from a middle."""
    squares = np.where(cloud.parts[:, None] == cloud.parts, distances**2, np.inf)
    return 2 * np.log([np.exp(-squares / radius**2).sum(axis=1) for radius in _CROWD_RADII]).T


def _triangles(cloud: Cloud, distances: np.ndarray) -> Iterator[np.ndarray]:
    """Corners (3,). A repeated corner makes a line or a point, for when no triangle is shared."""
    anchors = landmarks(cloud, _TRIANGLES)
    for anchor in anchors[:3]:
        nearest = distances[anchor].argsort()[:2][-1]
        yield np.array([anchor, nearest, nearest])
    yield anchors[[0, 0, 0]]
    if cloud.size <= 6:
        yield from map(np.array, combinations(range(cloud.size), 3))
        return
    # The rim is where atoms come and go, so the skeleton gets its own triangles.
    heavy = np.flatnonzero(cloud.groups > 0)
    if 3 <= len(heavy) < cloud.size:
        skeleton = heavy[landmarks(cloud.take(heavy), _TRIANGLES)]
        anchors = np.concatenate([skeleton, anchors])[:_TRIANGLES]
    for turn, (anchor, span) in enumerate(zip(anchors, cycle(_SPANS), strict=False)):
        pool = np.flatnonzero(cloud.parts == cloud.parts[anchor])
        if len(pool) < 3 or turn % 5 == 4:
            pool = np.arange(cloud.size)
        near = pool[distances[anchor, pool].argsort()][: max(int(span * len(pool)), 4 + turn % 3)]
        offsets = cloud.points[near] - cloud.points[anchor]
        widest = np.linalg.norm(np.cross(offsets, offsets[-1]), axis=1).argmax()
        yield np.array([anchor, near[-1], near[widest]])


def _copies(
    sides: np.ndarray, slack: np.ndarray, distances: np.ndarray, unlike: np.ndarray
) -> np.ndarray:
    """(k, 3): the corners of the triangles that are most like one with these sides (3,)."""

    def misfit(side: int, lengths: np.ndarray) -> np.ndarray:
        return ((lengths - sides[side]) / slack[side]) ** 2

    places = unlike[0].argsort(kind="stable")[:_PLACES]
    rows, second = np.nonzero(misfit(0, distances[places]) < 1)
    first = places[rows]
    costs = misfit(0, distances[first, second]) + unlike[0, first] + unlike[1, second]
    best = costs.argsort(kind="stable")[: 4 * _COPIES]
    first, second, costs = first[best], second[best], costs[best]
    to_first, to_second = misfit(1, distances[first]), misfit(2, distances[second])
    rows, third = np.nonzero((to_first < 1) & (to_second < 1))
    costs = costs[rows] + to_first[rows, third] + to_second[rows, third] + unlike[2, third]
    best = costs.argsort(kind="stable")[:_COPIES]
    return np.column_stack([first[rows], second[rows], third])[best]
