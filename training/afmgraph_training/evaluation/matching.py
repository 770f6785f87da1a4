"""Which atom of one graph is which atom of another."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from afmgraph.graph import MoleculeGraph

MATCH_DISTANCE = 0.35  # Å; under half the shortest bond, so a point is near one true atom at most

Matches = tuple[np.ndarray, np.ndarray]  # the paired atoms, as indices into either side


def match_atoms(first: np.ndarray, second: np.ndarray) -> Matches:
    """Match positions (n, 3) and (m, 3) within 0.35 Å: the most pairs, then the least distance."""
    near = KDTree(first).sparse_distance_matrix(
        KDTree(second), MATCH_DISTANCE, output_type="ndarray"
    )
    i, j = near["i"], near["j"]
    # Nearly all atoms have one candidate at most. Only the others need the quadratic solver.
    alone = (np.bincount(i)[i] == 1) & (np.bincount(j)[j] == 1)
    rows, columns = np.unique(i[~alone]), np.unique(j[~alone])
    won_rows, won_columns = _assign(cdist(first[rows], second[columns]))
    return np.append(i[alone], rows[won_rows]), np.append(j[alone], columns[won_columns])


def _assign(distances: np.ndarray) -> Matches:
    near = distances <= MATCH_DISTANCE
    # One pair that is too far apart costs more than all the near ones together.
    too_far = MATCH_DISTANCE * (len(distances) + 1)
    rows, columns = linear_sum_assignment(np.where(near, distances, too_far))
    paired = near[rows, columns]
    return rows[paired], columns[paired]


def same_graph(first: MoleculeGraph, second: MoleculeGraph) -> bool:
    """Whether all seen atoms pair up within 0.35 Å, with equal groups and the same bonds."""
    first, second = first.seen(), second.seen()
    ours, theirs = match_atoms(first.positions, second.positions)
    return (
        len(ours) == len(first.elements) == len(second.elements)
        and np.array_equal(first.group_indices[ours], second.group_indices[theirs])
        and bonds_among(first, ours) == bonds_among(second, theirs)
    )


def renumbered_bonds(graph: MoleculeGraph, atoms: np.ndarray) -> list[tuple[int, int]]:
    """Each bond as a sorted pair of places in `atoms`, where -1 is an atom that is not there."""
    place = np.full(len(graph.elements), -1)
    place[atoms] = np.arange(len(atoms))
    return [(i, j) for i, j in np.sort(place[graph.bonds], axis=1).tolist()]


def bonds_among(graph: MoleculeGraph, atoms: np.ndarray) -> set[tuple[int, int]]:
    """The bonds that have both ends in `atoms`, as sorted pairs of places in it."""
    return {(i, j) for i, j in renumbered_bonds(graph, atoms) if i >= 0}


def is_heavy(graph: MoleculeGraph) -> np.ndarray:
    """Whether each atom is other than hydrogen."""
    return np.array(graph.elements, dtype=str) != "H"


def skeleton(graph: MoleculeGraph) -> MoleculeGraph:
    """The graph without its hydrogens."""
    return graph.subgraph(is_heavy(graph))
