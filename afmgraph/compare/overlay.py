"""Two structures brought into one frame, as a whole and then molecule by molecule."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.compare.align import IDENTITY, AlignOptions, PointCloud, Transform, align
from afmgraph.graph import MoleculeGraph
from afmgraph.shape.hull import principal_axes

_MATCHED_SHARE = 0.8  # a molecule with this share of its atoms matched claims their partners
_MIN_SHARE_IF_MOVED = 0.6  # of its atoms, that must match after a transform of its own


class Displacement(NamedTuple):
    """A molecule that is matched only after a transform of its own."""

    side: int  # 0 for the structure before, 1 for the one after
    atoms: np.ndarray
    steps: np.ndarray  # (k, 3) Å, for each of them
    turned_over: bool


class Overlay(NamedTuple):
    """Both structures, with z along the direction of view."""

    before: MoleculeGraph
    after: MoleculeGraph
    ups: tuple[
        np.ndarray, np.ndarray
    ]  # (3,) each: the gradient of its own z, which is its surface's normal
    motion: Transform  # from the coordinates after to those before
    displacements: list[Displacement]


def overlay(before: MoleculeGraph, after: MoleculeGraph, options: AlignOptions) -> Overlay:
    """Align on the seen atoms. A scan is viewed from the tip, a file along its thinnest axis."""
    clouds, seen = (
        [PointCloud.of(before), PointCloud.of(after)],
        [~before.inferred, ~after.inferred],
    )
    motion = align(clouds[0].take(seen[0]), clouds[1].take(seen[1]), options)
    if before.model or not before.elements:
        view = IDENTITY
    elif after.model:
        view = motion.inverse()
    else:
        view = Transform(principal_axes(before.positions), np.zeros(3))
    clouds[0] = clouds[0]._replace(points=view.apply(before.positions))
    clouds[1] = clouds[1]._replace(points=view.apply(motion.apply(after.positions)))

    displacements = []
    # Moving the later parts follows a dissociation; moving the earlier ones, a coupling.
    for side in (1, 0):
        cloud, other = clouds[side], clouds[1 - side].take(seen[1 - side])
        parts = np.flatnonzero(np.bincount(cloud.parts[seen[side]]) >= 3)
        for part in parts if len(parts) > 1 else ():
            if own := _part_transform(other, cloud.take(seen[side]), part, options):
                atoms = np.flatnonzero(cloud.parts == part)
                steps = own.apply(cloud.points[atoms]) - cloud.points[atoms]
                cloud.points[atoms] += steps
                displacements.append(Displacement(side, atoms, steps, bool(own.turns_over)))
    return Overlay(
        replace(before, positions=clouds[0].points),
        replace(after, positions=clouds[1].points),
        # With a stretch, the image of the z axis is not the normal: that is a row of the inverse.
        (np.linalg.inv(view.linear)[2], np.linalg.inv(view.linear @ motion.linear)[2]),
        motion,
        displacements,
    )


def _part_transform(
    fixed: PointCloud, moving: PointCloud, part: int, options: AlignOptions
) -> Transform | None:
    """The transform of one part, if it matches clearly more of its atoms to unclaimed ones."""
    partners, is_own = _partners(fixed, moving, options), moving.parts == part
    found, molecule = partners >= 0, moving.take(is_own)
    missing = (is_own & ~found).sum()
    if missing < 2 or not fixed.size:
        return None
    shares = np.bincount(moving.parts, found) / np.bincount(moving.parts).clip(min=1)
    is_free = np.ones(fixed.size, bool)
    is_free[partners[found & ~is_own & (shares[moving.parts] >= _MATCHED_SHARE)]] = False
    free = fixed.take(is_free)
    motion = align(free, molecule, options, stay_near=True)
    moved = molecule._replace(points=motion.apply(molecule.points))
    still_missing = (_partners(free, moved, options) < 0).sum()
    is_better = missing - still_missing >= 2
    return (
        motion if is_better and still_missing <= (1 - _MIN_SHARE_IF_MOVED) * molecule.size else None
    )


def _partners(fixed: PointCloud, moving: PointCloud, options: AlignOptions) -> np.ndarray:
    """(n,): for each of `moving`, the coinciding atom of the same group in `fixed`, or -1."""
    if not fixed.size:
        return np.full(moving.size, -1)
    gaps, nearest = KDTree(fixed.points).query(moving.points)
    return np.where(
        (gaps <= options.tolerance) & (fixed.groups[nearest] == moving.groups), nearest, -1
    )
