"""The likeliest reading of each cluster as the answer, and the next ones as its alternatives."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from afmgraph.chemistry.candidates import Candidate, candidates
from afmgraph.chemistry.evidence import Evidence
from afmgraph.chemistry.solver import clusters, solve
from afmgraph.graph import Alternative, MoleculeGraph

_LEAST_ODDS = 0.05  # of a listed structure, against the answer
_MOST_LISTED = 4
_SIZES = range(5, 121)  # atoms; fewer are debris, and more have too many doubts to list
_BOND = 2.2  # Å, at most


def solve_and_rank(evidence: Evidence, depth: float) -> MoleculeGraph:
    """`solve`, after a search among the doubtful calls."""
    p_elements, ceilings = evidence.p_elements.copy(), np.ones(len(evidence.points))
    rankings = []
    for sketch, _ in clusters(evidence):
        if len(sketch.groups) in _SIZES:
            points = np.array(sorted(sketch.groups))
            own = evidence.of(points)
            rankings.append(ranking := candidates(own, depth))
            p_elements[points] = ranking[0].p_elements
            # A call that the answer or its runner-up revises is only as sure as the answer is.
            revised = np.any([each.p_elements != own.p_elements for each in ranking[:2]], (0, 2))
            near = KDTree(own.points[revised]).query(own.points)[0] < _BOND
            ceilings[points[near]] = 1 / sum(_odds(each, ranking[0]) for each in ranking)

    graph = solve(evidence._replace(p_elements=p_elements), depth)
    if not graph.elements:
        return graph
    ceilings = ceilings[KDTree(evidence.points).query(graph.positions)[1]]
    places = KDTree(graph.positions)
    return replace(
        graph,
        confidences=np.minimum(graph.confidences, ceilings),
        alternatives=tuple(each for ranking in rankings for each in _listed(ranking, places)),
    )


def _listed(ranking: list[Candidate], places: KDTree) -> list[Alternative]:
    """The alternatives to the first, whose atoms are among `places`."""
    answer, *others = ranking
    if not answer.graph.molecules:
        return []
    atom = int(places.query(answer.graph.positions[answer.graph.molecules[0].atoms[0]])[1])
    likely = [other for other in others if _odds(other, answer) >= _LEAST_ODDS]
    listed = [Alternative(atom, each.smiles, _odds(each, answer)) for each in likely if each.smiles]
    return listed[:_MOST_LISTED]


def _odds(candidate: Candidate, answer: Candidate) -> float:
    return math.exp(candidate.log_p - answer.log_p)
