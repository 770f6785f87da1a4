"""Symmetries of a heavy-atom skeleton as a graph, whatever its shape on the surface."""

import numpy as np

from afmgraph.graph import MoleculeGraph

_MOST_SYMMETRIES = 64  # that are counted


def count_poses(graph: MoleculeGraph) -> float:
    """The distinct ways to lay the graph's groups on its skeleton: benzene has 1, pyridine 6."""
    heavy = graph.subgraph(graph.group_indices > 0)
    groups, bonds = heavy.group_indices, heavy.bonds
    return _count_symmetries(np.ones_like(groups), bonds) / _count_symmetries(groups, bonds)


def _count_symmetries(groups: np.ndarray, bonds: np.ndarray) -> int:
    """The ways to renumber the atoms that keep every group and bond."""
    from rdkit import Chem

    skeleton = Chem.RWMol()
    for group in groups.tolist():
        skeleton.AddAtom(Chem.Atom(group))  # a group stands in for an atomic number
    for first, second in bonds.tolist():
        skeleton.AddBond(first, second, Chem.BondType.SINGLE)
    matches = skeleton.GetSubstructMatches(skeleton, uniquify=False, maxMatches=_MOST_SYMMETRIES)
    return max(len(matches), 1)
