"""Atom correspondence: K-means on the layers' images, then along the bonds for what moved."""

import math
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from afmgraph.chemistry.parts import neighbours_of
from afmgraph.compare.layers import SIDE, THICKNESS, THRESHOLD, Slicing, snapshots
from afmgraph.elements import METAL, METALS
from afmgraph.graph import MoleculeGraph

_ITERATIONS = 3  # from the dots' brightest pixels, K-means settles in the first

_SUBSTITUTE_WITHIN = 1.3  # Å; C–I is 1.0 Å longer than C–H
_STRAY_WITHIN = 2.0  # Å that an atom can move and be recognised without a bond that it kept


class Spots(NamedTuple):
    """Each atom's cluster in the layers' images."""

    centres: np.ndarray  # (n, 3) pixels: x and y from the clusters, z from the table
    layers: np.ndarray  # (n,)
    colours: np.ndarray  # (n, 3) red, green and blue


def find_spots(graph: MoleculeGraph, slicing: Slicing) -> Spots:
    """Cluster each colour plane of each image, and look the clusters up in the table."""
    count = len(graph.elements)
    spots = Spots(np.zeros((count, 3)), np.zeros(count, int), np.zeros((count, 3), int))
    spots.centres[:, 2] = (graph.positions[:, 2] - slicing.origin[2]) / slicing.pixel_size
    for snapshot in snapshots(graph.positions, graph.elements, slicing):
        table = KDTree(snapshot.pixels)
        spots.layers[snapshot.atoms] = snapshot.layer
        for channel, (centres, values) in enumerate(cluster_planes(snapshot.image)):
            atoms = snapshot.atoms[table.query(centres)[1]]
            spots.centres[atoms, :2] += (centres + snapshot.corner) / 3
            spots.colours[atoms, channel] = values
    return spots


def cluster_planes(image: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For red, green and blue: the centres (k, 2) of the lit pixels, and the peak values (k,)."""
    places, channels = np.divmod(np.flatnonzero(image != 0), 3)
    planes = []
    for channel in range(3):
        plane, (y, x) = image[..., channel], np.divmod(places[channels == channel], SIDE)
        around = [plane[y - 1, x], plane[y + 1, x], plane[y, x - 1], plane[y, x + 1]]
        is_peak = plane[y, x] > np.max(around, axis=0)
        lit = np.column_stack([x, y]).astype(float)
        centres, _ = kmeans2(lit, lit[is_peak], _ITERATIONS, minit="matrix")
        planes.append((centres, plane[y, x][is_peak]))
    return planes


def in_same_place(before: Spots, after: Spots, slicing: Slicing) -> np.ndarray:
    """(k, 2): the pairs of atoms whose centres are within the threshold.

    Neighbouring layers are searched too, so that an atom at a boundary may lie on either side.
    """
    distances = cdist(before.centres, after.centres) / THRESHOLD
    reach = math.ceil(THRESHOLD * slicing.pixel_size / THICKNESS)
    is_near = (np.abs(before.layers[:, None] - after.layers) <= reach) & (distances <= 1)
    other_colour = cdist(before.colours, after.colours) > 0
    return min_cost_matching(np.where(is_near, distances + other_colour, np.inf))


def min_cost_matching(costs: np.ndarray) -> np.ndarray:
    """(k, 2): the maximum matching of least cost. An infinite cost forbids a pair."""
    allowed = np.isfinite(costs)
    rows, columns = np.flatnonzero(allowed.any(axis=1)), np.flatnonzero(allowed.any(axis=0))
    forbidden = 1 + costs[allowed].sum()
    i, j = linear_sum_assignment(costs[np.ix_(rows, columns)].clip(max=forbidden))
    return np.column_stack([rows[i], columns[j]])[allowed[rows[i], columns[j]]]


class Pairs(NamedTuple):
    """The atoms that both structures have."""

    atoms: np.ndarray  # (k, 2): before and after
    in_place: np.ndarray  # (k,) bool: the images show them in the same place
    same_colour: np.ndarray  # (k,) bool
    distances: np.ndarray  # (k,) Å

    @property
    def rmsd(self) -> float | None:
        """The RMSD in Å of the atoms that stayed in place."""
        squares = self.distances[self.in_place] ** 2
        return float(np.sqrt(squares.mean())) if len(squares) else None


def pair_atoms(before: MoleculeGraph, after: MoleculeGraph, slicing: Slicing) -> Pairs:
    """Match the atoms that stayed by the images, then the rest by following bonds from those."""
    seen_before, seen_after = np.flatnonzero(~before.inferred), np.flatnonzero(~after.inferred)
    old, new = find_spots(before.seen(), slicing), find_spots(after.seen(), slicing)
    # A scan does not tell a hydrogen from an empty site, so none of its hydrogens replaces an atom.
    old_h, new_h = (np.array(graph.elements, str) == "H" for graph in (before, after))
    may_pair = ~np.outer(old_h & (before.inferred | bool(before.model)), ~new_h)
    may_pair &= ~np.outer(~old_h, new_h & (after.inferred | bool(after.model)))
    found = in_same_place(old, new, slicing)
    i, j = found[may_pair[seen_before[found[:, 0]], seen_after[found[:, 1]]]].T
    stayed = np.column_stack([seen_before[i], seen_after[j]])
    others = _follow(before, after, stayed, may_pair)
    atoms = np.concatenate([stayed, others])
    same_colour = np.array(
        [_may_be_same(before.elements[a], after.elements[b]) for a, b in atoms], bool
    )
    same_colour[: len(stayed)] &= (old.colours[i] == new.colours[j]).all(axis=1)
    distances = np.linalg.norm(before.positions[atoms[:, 0]] - after.positions[atoms[:, 1]], axis=1)
    return Pairs(atoms, np.arange(len(atoms)) < len(stayed), same_colour, distances)


def _may_be_same(one: str, other: str) -> bool:
    """Whether the elements can be equal. A metal without a name may be any metal."""
    return one == other or (METAL in (one, other) and (one in METALS or other in METALS))


def _follow(
    before: MoleculeGraph, after: MoleculeGraph, stayed: np.ndarray, may_pair: np.ndarray
) -> np.ndarray:
    """(k, 2): further pairs, breadth first from `stayed`. `may_pair` (n, m) rules some out."""
    distances = cdist(before.positions, after.positions)
    alike = np.array(before.groups, str)[:, None] == np.array(after.groups, str)
    seen = ~before.inferred[:, None] & ~after.inferred
    on_same_atom = alike | (may_pair & (distances <= _SUBSTITUTE_WITHIN))
    strays = alike & seen & (distances <= _STRAY_WITHIN)
    costs = distances + _SUBSTITUTE_WITHIN * ~alike
    old, new = (neighbours_of(range(len(g.elements)), g.bonds.tolist()) for g in (before, after))

    free_before, free_after = np.ones(len(old), bool), np.ones(len(new), bool)
    rounds = [stayed]
    while True:
        free_before[rounds[-1][:, 0]] = free_after[rounds[-1][:, 1]] = False
        possible = np.zeros_like(alike)
        for a, b in rounds[-1].tolist():
            possible[np.ix_(old[a], new[b])] = True
        free = free_before[:, None] & free_after
        possible &= on_same_atom & free
        if not possible.any():
            possible = strays & free
        if not possible.any():
            return np.concatenate(rounds)[len(stayed) :]
        rounds.append(min_cost_matching(np.where(possible, costs, np.inf)))
