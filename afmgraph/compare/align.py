"""Rigid registration of two structures: initial poses from congruent triangles, then ICP."""

from collections.abc import Callable, Iterator
from itertools import combinations, cycle
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from afmgraph.chemistry.molecules import split
from afmgraph.elements import GROUP_OF_ELEMENT, symbol_indices
from afmgraph.graph import MoleculeGraph

MAX_STRETCH = 0.08  # between two scans, each of which may be off by a few per cent
_STIFFNESS = 15.0  # Å², the ridge on the stretch: (position error / usual stretch)²

_TRIANGLES = 20  # enough that some have no changed atom at a corner
# The share of the atoms that a triangle spans. Wide ones fix the angle, and small ones fit into
# what is left after a large change.
_SPANS = (0.9, 0.6, 0.35, 0.15)
_ANCHORS = 64  # tried for a triangle's first corner; C60 has 60 alike
_MATCHES_PER_TRIANGLE = 200  # kept of each triangle
_DENSITY_RADII = (1.5, 4.0, 10.0)  # Å

_SAMPLE_ATOMS = 32  # on which every initial pose is scored
_REFINED = 96  # poses that ICP refines; C60 has 60 equivalent ones
_COARSE_TOLERANCE = 0.6  # Å, for the initial poses
# The cost of a pair is quadratic in its distance, and is truncated at this many tolerances.
_COST_CUTOFF = 1.8

# Penalties, in units of one unmatched atom.
_OTHER_GROUP = 0.6
_OTHER_ELEMENT = 0.1
_TURNED_OVER = 1.1  # so it takes more than one wrong atom to turn a molecule over
_PER_ANGSTROM = 0.02  # that a molecule travels within a frame


class Transform(NamedTuple):
    """The affine map x → linear · x + shift. Leading axes hold a batch of transforms."""

    linear: np.ndarray  # (..., 3, 3): a rotation, perhaps with a stretch; never a reflection
    shift: np.ndarray  # (..., 3) Å

    def apply(self, points: np.ndarray) -> np.ndarray:
        """(..., n, 3) for points (n, 3)."""
        return points @ self.linear.swapaxes(-1, -2) + self.shift[..., None, :]

    def inverse(self) -> "Transform":
        linear = np.linalg.inv(self.linear)
        return Transform(linear, -(linear @ self.shift[..., None])[..., 0])

    def take(self, which: np.ndarray | int) -> "Transform":
        return Transform(self.linear[which], self.shift[which])

    @property
    def turns_over(self) -> np.ndarray:
        """(...,) bool: whether the z axis ends up pointing down."""
        return self.linear[..., 2, 2] < 0


IDENTITY = Transform(np.eye(3), np.zeros(3))


def kabsch(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, stretch: bool
) -> Transform:
    """Weighted Kabsch superposition of points on targets (..., n, 3), with weights (..., n).

    With `stretch`, a ridge regression around the rotation adds a small anisotropic scale.
    """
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
    return Transform(linear, end - (linear @ start[..., None])[..., 0])


class PointCloud(NamedTuple):
    """Atoms without their bonds."""

    points: np.ndarray  # (n, 3) Å
    elements: np.ndarray  # (n,) places in ELEMENTS
    parts: np.ndarray  # (n,) which connected part each belongs to; 0 is the largest

    @classmethod
    def of(cls, graph: MoleculeGraph) -> "PointCloud":
        parts = np.zeros(len(graph.elements), int)
        for index, (atoms, _) in enumerate(split(graph)):
            parts[atoms] = index
        return cls(graph.positions, symbol_indices(graph.elements), parts)

    @property
    def groups(self) -> np.ndarray:
        return GROUP_OF_ELEMENT[self.elements]

    @property
    def size(self) -> int:
        return len(self.elements)

    def take(self, which: np.ndarray) -> "PointCloud":
        return PointCloud(self.points[which], self.elements[which], self.parts[which])


def landmarks(cloud: PointCloud, count: int) -> np.ndarray:
    """Indices of `count` atoms: a few of the rarest elements, then farthest-point sampling."""
    frequency = np.bincount(cloud.elements)[cloud.elements]
    rare = np.argsort(frequency, kind="stable")[: count // 4]
    chosen = [rare[0], *rare[1:][frequency[rare[1:]] < cloud.size / 4]]
    gaps = cdist(cloud.points[chosen], cloud.points).min(axis=0)
    while len(chosen) < min(count, cloud.size):
        chosen.append(gaps.argmax())
        gaps = np.minimum(gaps, np.linalg.norm(cloud.points - cloud.points[chosen[-1]], axis=1))
    return np.array(chosen)


def initial_poses(fixed: PointCloud, moving: PointCloud, slack: float, stretch: float) -> Transform:
    """The transforms that lay a triangle of `moving` on a congruent one of `fixed`.

    Their sides may differ by `slack` Å and by the share `stretch` of their length.
    """
    own, other = cdist(moving.points, moving.points), cdist(fixed.points, fixed.points)
    own_density, other_density = _local_density(moving, own), _local_density(fixed, other)
    starts, ends = [], []
    for corners in _triangles(moving, own):
        mismatch = cdist(own_density[corners], other_density, "cityblock")  # (3, n)
        mismatch += moving.groups[corners, None] != fixed.groups
        sides = own[corners[[0, 0, 1]], corners[[1, 2, 2]]]
        copies = _congruent_triangles(sides, slack + stretch * sides, other, mismatch)
        starts.append(np.broadcast_to(moving.points[corners], (len(copies), 3, 3)))
        ends.append(fixed.points[copies])
    points, targets = np.concatenate(starts), np.concatenate(ends)
    return kabsch(points, targets, np.ones(points.shape[:2]), stretch=False)


def _local_density(cloud: PointCloud, distances: np.ndarray) -> np.ndarray:
    """(n, 3): the log Gaussian density of its molecule at each atom, which is low on the rim."""
    squares = np.where(cloud.parts[:, None] == cloud.parts, distances**2, np.inf)
    return 2 * np.log([np.exp(-squares / radius**2).sum(axis=1) for radius in _DENSITY_RADII]).T


def _triangles(cloud: PointCloud, distances: np.ndarray) -> Iterator[np.ndarray]:
    """Triangles (3,) to match. Degenerate ones, lines and a point, are the fallback."""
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


def _congruent_triangles(
    sides: np.ndarray, slack: np.ndarray, distances: np.ndarray, mismatch: np.ndarray
) -> np.ndarray:
    """(k, 3): the corners of the triangles whose sides are closest to `sides` (3,)."""

    def misfit(side: int, lengths: np.ndarray) -> np.ndarray:
        return ((lengths - sides[side]) / slack[side]) ** 2

    places = mismatch[0].argsort(kind="stable")[:_ANCHORS]
    rows, second = np.nonzero(misfit(0, distances[places]) < 1)
    first = places[rows]
    costs = misfit(0, distances[first, second]) + mismatch[0, first] + mismatch[1, second]
    best = costs.argsort(kind="stable")[: 4 * _MATCHES_PER_TRIANGLE]
    first, second, costs = first[best], second[best], costs[best]
    to_first, to_second = misfit(1, distances[first]), misfit(2, distances[second])
    rows, third = np.nonzero((to_first < 1) & (to_second < 1))
    costs = costs[rows] + to_first[rows, third] + to_second[rows, third] + mismatch[2, third]
    best = costs.argsort(kind="stable")[:_MATCHES_PER_TRIANGLE]
    return np.column_stack([first[rows], second[rows], third])[best]


class AlignOptions(NamedTuple):
    """What an alignment may assume of the two structures."""

    tolerance: float  # Å between atoms that are in the same place
    stretch: bool  # one is a scan, whose scale is not exact
    on_surface: bool  # both are scans, so z points away from the surface in both
    may_turn_over: bool = True


def align(
    fixed: PointCloud, moving: PointCloud, options: AlignOptions, stay_near: bool = False
) -> Transform:
    """The transform that lays `moving` on `fixed`. `stay_near` favours a short displacement."""
    if not (fixed.size and moving.size):
        return IDENTITY
    # The smaller structure is the one more likely to be found within the other.
    swapped = moving.size > fixed.size
    sample = moving.points[landmarks(moving, 8)]

    def penalty(transforms: Transform) -> np.ndarray:
        transforms = transforms.inverse() if swapped else transforms
        travel = np.linalg.norm(transforms.apply(sample) - sample, axis=-1).mean(axis=-1)
        cost = _PER_ANGSTROM * travel if stay_near else 1e-3 * travel / (1 + travel)
        turning = _TURNED_OVER if options.may_turn_over else moving.size
        return cost + turning * options.on_surface * transforms.turns_over

    if swapped:
        return _search(moving, fixed, options, penalty).inverse()
    return _search(fixed, moving, options, penalty)


def _search(
    fixed: PointCloud,
    moving: PointCloud,
    options: AlignOptions,
    penalty: Callable[[Transform], np.ndarray],
) -> Transform:
    tree, coarse = KDTree(fixed.points), max(options.tolerance, _COARSE_TOLERANCE)

    def correspond(
        cloud: PointCloud, transforms: Transform, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each atom's partner (k, n), or -1, and the cost (k,) of each motion."""
        gaps, partners = tree.query(transforms.apply(cloud.points), distance_upper_bound=reach)
        partners[gaps > reach] = -1
        costs = (gaps / reach) ** 2
        costs += _OTHER_GROUP * (fixed.groups[partners] != cloud.groups)
        costs += _OTHER_ELEMENT * (fixed.elements[partners] != cloud.elements)
        return partners, costs.clip(max=1).sum(axis=1) + penalty(transforms)

    transforms = initial_poses(fixed, moving, coarse, MAX_STRETCH * options.stretch)
    partners, costs = correspond(
        moving.take(landmarks(moving, _SAMPLE_ATOMS)), transforms, _COST_CUTOFF * coarse
    )
    ranked = costs.argsort(kind="stable")
    distinct = np.unique(partners[ranked, :12], axis=0, return_index=True)[1]
    transforms = transforms.take(ranked[np.sort(distinct)[:_REFINED]])

    # Iterative closest point. An atom just beyond the tolerance still pulls, since it may be noise.
    results = [transforms]
    for reach in (coarse, coarse, coarse, options.tolerance, options.tolerance, options.tolerance):
        partners, _ = correspond(moving, transforms, 1.2 * reach)
        found = partners >= 0
        weights = np.where(fixed.groups[partners] == moving.groups, 1, 0.05) * found + 1e-9
        targets = np.where(
            found[..., None], fixed.points[partners], transforms.apply(moving.points)
        )
        transforms = kabsch(moving.points, targets, weights, options.stretch)
    # Where most atoms have changed, ICP can drift away from an exact initial pose.
    results.append(transforms)
    transforms = Transform(*map(np.concatenate, zip(*results, strict=True)))
    return transforms.take(
        int(correspond(moving, transforms, _COST_CUTOFF * options.tolerance)[1].argmin())
    )
