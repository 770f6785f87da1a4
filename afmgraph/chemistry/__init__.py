"""From a graph of element groups to molecules: elements, bond orders, hydrogens and SMILES."""

import math
from dataclasses import replace

import numpy as np

from afmgraph.chemistry.evidence import Evidence
from afmgraph.chemistry.solver import solve
from afmgraph.elements import GROUP_OF_ELEMENT
from afmgraph.errors import InputError
from afmgraph.graph import MoleculeGraph

__all__ = ["interpret"]

# Roughly each element's share of its group among organic molecules.
_PRIORS = np.array([1, 0.995, 0.005, 0.95, 0.05, 0.8, 0.2, 0.25, 0.25, 0.25, 0.25])


def interpret(
    graph: MoleculeGraph, *, depth: float = math.inf, at_edge: np.ndarray | None = None
) -> MoleculeGraph:
    """The chemistry of a graph from elsewhere. Its groups and bonds are taken as they are.

    Args:
        graph: Any element stands for its group. Inferred hydrogens are inferred anew.
        depth: Å below z = 0 at which the graph was cut off, if it was.
        at_edge: (n,) bool, the atoms that may have a neighbour outside the measured area.
    """
    seen = graph.seen()
    if not np.isfinite(seen.positions).all():
        raise InputError("The graph's positions hold NaN or infinity. Give them in Å.")
    if not depth > 0:
        raise InputError(f"depth is {depth}. Give a positive distance below z = 0, such as 0.8.")
    at_edge = np.zeros(len(graph.elements), bool) if at_edge is None else np.asarray(at_edge, bool)
    if at_edge.shape != graph.inferred.shape:
        raise InputError(f"at_edge has shape {at_edge.shape}. Give one value for each atom.")
    in_group = seen.group_indices[:, None] == GROUP_OF_ELEMENT
    p_elements = np.pad(in_group * _PRIORS, ((0, 0), (0, 1)))
    floor = min(-depth, seen.positions[:, 2].min(initial=0))
    order = np.lexsort(seen.bonds.T[::-1])
    certain = np.ones(len(order))
    evidence = Evidence(
        seen.positions, p_elements, seen.bonds[order], certain, at_edge[~graph.inferred], floor
    )
    solved = solve(evidence, floor)
    of_parents = seen.confidences[solved.bonds[len(order) :, 0]]
    return replace(
        solved,
        confidences=np.concatenate([seen.confidences, of_parents]),
        bond_confidences=np.concatenate([seen.bond_confidences[order], of_parents]),
        model=graph.model,
        warnings=graph.warnings,
        placement=graph.placement,
    )
