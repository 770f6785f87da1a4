"""The readings that the network's doubtful calls allow for one cluster of points."""

import heapq
import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.chemistry.corrections import ODDS
from afmgraph.chemistry.evidence import NO_ATOM, Evidence, p_groups
from afmgraph.chemistry.solver import solve
from afmgraph.chemistry.symmetry import count_poses
from afmgraph.chemistry.verdict import AT_EDGE, TOO_DEEP
from afmgraph.elements import GROUP_OF_ELEMENT, GROUPS
from afmgraph.graph import MoleculeGraph

_TRIALS = 24
_LEAST_ODDS = 0.04  # of a call that is tried, against the network's

_HYDROGEN, _CARBON, _NITROGEN, _OXYGEN, _HALOGEN, _REMOVED = range(len(GROUPS) + 1)
# Valence puts back a hydrogen that is left out, so "hydrogen" and "no atom" are one call here.
_CALL_OF_COLUMN = np.array([_REMOVED, *GROUP_OF_ELEMENT[1:], _REMOVED])

Call = tuple[int, int]  # a point, and its place in GROUPS or _REMOVED


class Candidate(NamedTuple):
    """A reading of a cluster."""

    graph: MoleculeGraph  # of the cluster alone
    smiles: str | None  # None unless it is one whole molecule
    p_elements: np.ndarray  # (n, 12): the evidence that gives it
    log_p: float  # but for a constant


def candidates(evidence: Evidence, depth: float) -> list[Candidate]:
    """The network's own reading and each other whole molecule, likeliest first."""
    best: dict[str | None, Candidate] = {}
    for calls in islice(_likeliest_revisions(evidence), _TRIALS):
        p_elements = _forced(evidence, calls)
        graph = solve(evidence._replace(p_elements=p_elements), depth)
        smiles = graph.molecules[0].smiles if len(graph.molecules) == 1 else None
        if smiles or not calls:
            log_p = _log_p_calls(graph, evidence) + _log_prior(graph)
            if smiles not in best or log_p > best[smiles].log_p:
                best[smiles] = Candidate(graph, smiles, p_elements, log_p)
    return sorted(best.values(), key=lambda candidate: -candidate.log_p)


def _likeliest_revisions(evidence: Evidence) -> Iterator[tuple[Call, ...]]:
    """Sets of calls that differ from the network's, from the empty set to ever less likely ones."""
    p = _p_distinct_calls(evidence)
    odds = p / p.max(axis=1, keepdims=True)
    made = p_groups(evidence.p_elements).argmax(axis=1)
    odds[np.arange(len(p)), np.where(made == _HYDROGEN, _REMOVED, made)] = 0
    options = sorted(
        (-math.log(odds[point, call]), (point, call))
        for point, call in np.argwhere(odds >= _LEAST_ODDS).tolist()
    )
    yield ()
    queue: list[tuple[float, tuple[int, ...]]] = [(price, (0,)) for price, _ in options[:1]]
    while queue:
        price, chosen = heapq.heappop(queue)
        calls = tuple(options[index][1] for index in chosen)
        if len(dict(calls)) == len(calls):
            yield calls
        # Each set arises once: by adding the next option, or by swapping the last one for it.
        if (after := chosen[-1] + 1) < len(options):
            price += options[after][0]
            heapq.heappush(queue, (price, (*chosen, after)))
            heapq.heappush(queue, (price - options[after - 1][0], (*chosen[:-1], after)))


def _p_distinct_calls(evidence: Evidence) -> np.ndarray:
    """(n, 6): the probability of each call."""
    return evidence.p_elements @ np.eye(_REMOVED + 1)[_CALL_OF_COLUMN]


def _forced(evidence: Evidence, calls: tuple[Call, ...]) -> np.ndarray:
    """`p_elements` with these calls made sure, and without their atoms' hydrogens."""
    p_elements = evidence.p_elements.copy()
    is_hydrogen = p_elements.argmax(axis=1) == 0
    bonds = evidence.pairs[evidence.p_pairs > 0.5]
    for point, call in calls:
        ends = bonds[(bonds == point).any(axis=1)].ravel()
        p_elements[ends[is_hydrogen[ends]]] = np.eye(NO_ATOM + 1)[NO_ATOM]
        kept = (evidence.p_elements[point] + 1e-9) * (call == _CALL_OF_COLUMN)
        p_elements[point] = kept / kept.sum()
    return p_elements


def _log_p_calls(graph: MoleculeGraph, evidence: Evidence) -> float:
    """By the network, of what `graph` makes of each point."""
    groups = graph.group_indices
    _, points = KDTree(evidence.points).query(graph.positions[groups != _HYDROGEN])
    calls = np.full(len(evidence.points), _REMOVED)
    calls[points] = groups[groups != _HYDROGEN]
    return float(np.log(_p_distinct_calls(evidence)[np.arange(len(calls)), calls] + 1e-9).sum())


def _log_prior(graph: MoleculeGraph) -> float:
    """What atom-by-atom calls miss: each point in favour counts as evidence of ODDS to 1."""
    low, high = np.sort(graph.group_indices[graph.bonds], axis=1).T
    rare_bonds = ((low == _OXYGEN) | ((low == _NITROGEN) & (high == _HALOGEN))).sum()
    rings = len(graph.bonds) - len(graph.elements) + len(graph.molecules)
    # That a molecule runs out of view is no reason to prefer one that does not.
    is_sound = len(graph.molecules) == 1 and graph.molecules[0].problem in (None, AT_EDGE, TOO_DEEP)
    # A molecule's probability is shared among its poses on the skeleton.
    return math.log(ODDS) * float(is_sound + rings - rare_bonds) - math.log(count_poses(graph))
