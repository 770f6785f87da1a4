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
_STIFFNESS = 15.0  # Å²: (error of a position / usual stretch)², so that noise is no stretch

_TRIANGLES = 20  # enough that some have no changed atom at a corner
# The share of the atoms that a triangle spans. Wide ones fix the angle, and small ones fit into
# what is left after a large change.
_SPANS = (0.9, 0.6, 0.35, 0.15)
_PLACES = 64  # tried for a triangle's first corner; C60 has 60 alike
_COPIES = 200  # kept of each triangle
_CROWD_RADII = (1.5, 4.0, 10.0)  # Å

_PROBES = 32  # atoms on which every first guess is tried
_FINALISTS = 96  # guesses that are refined; C60 has 60 that are alike
_ROUGH = 0.6  # Å by which a first guess may miss
# Tolerances at which an atom costs as much as a missing one. A step would let noise decide.
_FADE = 1.8

# Costs, in atoms that find no partner.
_OTHER_GROUP = 0.6
_OTHER_ELEMENT = 0.1
_TURNED_OVER = 1.1  # so it takes more than one wrong atom to turn a molecule over
_FOR_EACH_ANGSTROM = 0.02  # that a molecule travels within a frame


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


class Cloud(NamedTuple):
    """Atoms without their bonds."""

    points: np.ndarray  # (n, 3) Å
    elements: np.ndarray  # (n,) places in ELEMENTS
    parts: np.ndarray  # (n,) which connected part each belongs to; 0 is the largest

    @classmethod
    def of(cls, graph: MoleculeGraph) -> "Cloud":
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

    def take(self, which: np.ndarray) -> "Cloud":
        return Cloud(self.points[which], self.elements[which], self.parts[which])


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


class Rules(NamedTuple):
    """What the two structures allow."""

    tolerance: float  # Å between atoms that are in the same place
    stretch: bool  # one is a scan, whose scale is not exact
    on_surface: bool  # both are scans, so z points away from the surface in both
    may_turn_over: bool = True


def align(fixed: Cloud, moving: Cloud, rules: Rules, stay_near: bool = False) -> Motion:
    """The motion for `moving`. With `stay_near`, the shortest of equally good ones."""
    if not (fixed.size and moving.size):
        return STILL
    # The smaller structure is the one more likely to be found within the other.
    swapped = moving.size > fixed.size
    sample = moving.points[landmarks(moving, 8)]

    def reluctance(motions: Motion) -> np.ndarray:
        motions = motions.inverse() if swapped else motions
        travel = np.linalg.norm(motions.apply(sample) - sample, axis=-1).mean(axis=-1)
        cost = _FOR_EACH_ANGSTROM * travel if stay_near else 1e-3 * travel / (1 + travel)
        turning = _TURNED_OVER if rules.may_turn_over else moving.size
        return cost + turning * rules.on_surface * motions.turns_over

    if swapped:
        return _search(moving, fixed, rules, reluctance).inverse()
    return _search(fixed, moving, rules, reluctance)


def _search(
    fixed: Cloud, moving: Cloud, rules: Rules, reluctance: Callable[[Motion], np.ndarray]
) -> Motion:
    tree, rough = KDTree(fixed.points), max(rules.tolerance, _ROUGH)

    def meet(cloud: Cloud, motions: Motion, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Each atom's partner (k, n), or -1, and the cost (k,) of each motion."""
        gaps, partners = tree.query(motions.apply(cloud.points), distance_upper_bound=reach)
        partners[gaps > reach] = -1
        costs = (gaps / reach) ** 2
        costs += _OTHER_GROUP * (fixed.groups[partners] != cloud.groups)
        costs += _OTHER_ELEMENT * (fixed.elements[partners] != cloud.elements)
        return partners, costs.clip(max=1).sum(axis=1) + reluctance(motions)

    motions = first_guesses(fixed, moving, rough, MAX_STRETCH * rules.stretch)
    partners, costs = meet(moving.take(landmarks(moving, _PROBES)), motions, _FADE * rough)
    ranked = costs.argsort(kind="stable")
    distinct = np.unique(partners[ranked, :12], axis=0, return_index=True)[1]
    motions = motions.take(ranked[np.sort(distinct)[:_FINALISTS]])

    # Iterated closest points. An atom just beyond the tolerance still pulls, since it may be noise.
    results = [motions]
    for reach in (rough, rough, rough, rules.tolerance, rules.tolerance, rules.tolerance):
        partners, _ = meet(moving, motions, 1.2 * reach)
        found = partners >= 0
        weights = np.where(fixed.groups[partners] == moving.groups, 1, 0.05) * found + 1e-9
        targets = np.where(found[..., None], fixed.points[partners], motions.apply(moving.points))
        motions = fit(moving.points, targets, weights, rules.stretch)
    # Where most atoms have changed, a rough fit can lead away from an exact first guess.
    results.append(motions)
    motions = Motion(*map(np.concatenate, zip(*results, strict=True)))
    return motions.take(int(meet(moving, motions, _FADE * rules.tolerance)[1].argmin()))
