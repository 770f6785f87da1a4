from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afmgraph import MoleculeGraph, Scan
from afmgraph_training.evaluation.matching import match_atoms, same_graph, skeleton
from afmgraph_training.evaluation.truth import in_view
from evaluation.molecules import chain, graph


def on_a_line(*xs):
    return np.array([(x, 0, 0) for x in xs], float).reshape(-1, 3)


def pairs(first, second):
    return set(zip(*match_atoms(first, second), strict=True))


def test_the_distance_is_measured_in_three_dimensions():
    assert pairs(on_a_line(0), np.array([[0.2, 0.2, 0.2]])) == {(0, 0)}  # 0.346 Å
    assert pairs(on_a_line(0), np.array([[0.2, 0.2, 0.21]])) == set()  # 0.352 Å


def test_the_nearer_of_two_candidates_is_matched():
    assert pairs(on_a_line(0), on_a_line(0.2, -0.1)) == {(0, 1)}


def test_more_pairs_beat_a_shorter_distance():
    assert pairs(on_a_line(0, 0.3), on_a_line(0, -0.3)) == {(0, 1), (1, 0)}


@settings(max_examples=100)
@given(st.integers(0, 4), st.integers(0, 5), st.integers(0, 2**32))
def test_no_other_pairing_is_better(n, m, seed):
    first, second = np.split(np.random.default_rng(seed).uniform(0, 0.6, (n + m, 3)), [n])
    distances = np.linalg.norm(first[:, None] - second, axis=2)

    def merit(pairing):
        near = [distances[i, j] for i, j in pairing if j < m and distances[i, j] <= 0.35]
        return len(near), -sum(near)

    best = max(merit(enumerate(partners)) for partners in permutations(range(max(n, m)), n))
    rows, columns = match_atoms(first, second)
    assert len(set(rows)) == len(set(columns)) == len(rows) == best[0]
    assert -distances[rows, columns].sum() == pytest.approx(best[1])


@given(st.permutations(range(5)), st.floats(-0.34, 0.34))
def test_a_renumbered_and_slightly_moved_graph_is_the_same(order, shift):
    original = chain("HCNOF")
    moved = replace(
        original,
        positions=original.positions[order] + (0, shift, 0),
        elements=np.take(original.elements, order),
        bonds=np.argsort(order)[original.bonds],
    )
    assert same_graph(original, moved)


def test_groups_count_and_elements_do_not():
    assert same_graph(chain(["C", "Cl"]), chain(["Si", "Br"]))
    assert not same_graph(chain("CN"), chain("CO"))


@pytest.mark.parametrize(
    "other",
    [
        chain("CC"),
        chain("CCCC"),
        replace(chain("CCC"), bonds=[(0, 1), (0, 2)]),  # isomorphic, but not atom for atom
        replace(chain("CCC"), bonds=[(0, 1)], bond_confidences=[1]),
        replace(chain("CCC"), positions=chain("CCC").positions + 0.21),
    ],
)
def test_any_other_difference_counts(other):
    assert not same_graph(chain("CCC"), other)
    assert not same_graph(other, chain("CCC"))


def test_two_empty_graphs_are_the_same():
    assert same_graph(graph([]), graph([]))


def test_a_skeleton_keeps_the_bonds_between_heavy_atoms():
    heavy = skeleton(chain("HCHNO"))
    assert heavy.elements == ("C", "N", "O")
    assert heavy.bonds.tolist() == [[1, 2]]


def test_inferred_hydrogens_are_not_scored():
    truth = MoleculeGraph([[1, 1, 0]], ("O",), [1], [], [])
    positions = [[1, 1, 0], [2, 1, 0]]
    completed = MoleculeGraph(positions, ("O", "H"), [1, 1], [[0, 1]], [1], inferred=[False, True])
    assert same_graph(truth, completed)
    assert in_view(completed, Scan(np.zeros((32, 32)), 0.125, [0])).elements == ("O",)
