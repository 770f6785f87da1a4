"""Two structures brought into one frame, as a whole and then molecule by molecule."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.compare.align import STILL, Cloud, Motion, Rules, align
from afmgraph.graph import MoleculeGraph
from afmgraph.shape.hull import principal_axes

_SETTLED = 0.8  # the share of a molecule's atoms with a partner, from which it keeps them
_RECOGNISED = 0.6  # the share that must find one if it is moved on its own


class Journey(NamedTuple):
    """A molecule that fits only if it is moved on its own."""

    side: int  # 0 for the structure before, 1 for the one after
    atoms: np.ndarray
    steps: np.ndarray  # (k, 3) Å, for each of them
    turned_over: bool


class Overlay(NamedTuple):
    """Both structures, with z along the direction of view."""

    before: MoleculeGraph
    after: MoleculeGraph
    ups: tuple[np.ndarray, np.ndarray]  # (3,) each: where its own z axis now points
    motion: Motion  # from the coordinates after to those before
    journeys: list[Journey]


def overlay(before: MoleculeGraph, after: MoleculeGraph, rules: Rules) -> Overlay:
    """Align on the atoms that were seen. A scan is viewed as by the tip, a file flat side on."""
    clouds, seen = [Cloud.of(before), Cloud.of(after)], [~before.inferred, ~after.inferred]
    motion = align(clouds[0].take(seen[0]), clouds[1].take(seen[1]), rules)
    if before.model or not before.elements:
        view = STILL
    elif after.model:
        view = motion.inverse()
    else:
        view = Motion(principal_axes(before.positions), np.zeros(3))
    clouds[0] = clouds[0]._replace(points=view.apply(before.positions))
    clouds[1] = clouds[1]._replace(points=view.apply(motion.apply(after.positions)))

    journeys = []
    # Moving the parts after follows a molecule that split; those before, two that joined.
    for side in (1, 0):
        cloud, other = clouds[side], clouds[1 - side].take(seen[1 - side])
        parts = np.flatnonzero(np.bincount(cloud.parts[seen[side]]) >= 3)
        for part in parts if len(parts) > 1 else ():
            if own := _own_motion(other, cloud.take(seen[side]), part, rules):
                atoms = np.flatnonzero(cloud.parts == part)
                steps = own.apply(cloud.points[atoms]) - cloud.points[atoms]
                cloud.points[atoms] += steps
                journeys.append(Journey(side, atoms, steps, bool(own.turns_over)))
    return Overlay(
        replace(before, positions=clouds[0].points),
        replace(after, positions=clouds[1].points),
        (view.linear[:, 2], view.linear @ motion.linear[:, 2]),
        motion,
        journeys,
    )


def _own_motion(fixed: Cloud, moving: Cloud, part: int, rules: Rules) -> Motion | None:
    """The motion of one part, if clearly more of its atoms then find a partner that is free."""
    partners, is_own = _partners(fixed, moving, rules), moving.parts == part
    found, molecule = partners >= 0, moving.take(is_own)
    missing = (is_own & ~found).sum()
    if missing < 2 or not fixed.size:
        return None
    shares = np.bincount(moving.parts, found) / np.bincount(moving.parts).clip(min=1)
    is_free = np.ones(fixed.size, bool)
    is_free[partners[found & ~is_own & (shares[moving.parts] >= _SETTLED)]] = False
    free = fixed.take(is_free)
    motion = align(free, molecule, rules, stay_near=True)
    moved = molecule._replace(points=motion.apply(molecule.points))
    still_missing = (_partners(free, moved, rules) < 0).sum()
    is_better = missing - still_missing >= 2
    return motion if is_better and still_missing <= (1 - _RECOGNISED) * molecule.size else None


def _partners(fixed: Cloud, moving: Cloud, rules: Rules) -> np.ndarray:
    """(n,): the atom of the same group in the place of each of `moving`, or -1."""
    if not fixed.size:
        return np.full(moving.size, -1)
    gaps, nearest = KDTree(fixed.points).query(moving.points)
    return np.where(
        (gaps <= rules.tolerance) & (fixed.groups[nearest] == moving.groups), nearest, -1
    )
