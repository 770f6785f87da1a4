"""The rotation and shift under which two structures have most in common."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.compare.cloud import Cloud
from afmgraph.compare.guesses import first_guesses, landmarks
from afmgraph.compare.motion import MAX_STRETCH, STILL, Motion, fit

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
