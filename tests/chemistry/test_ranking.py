from dataclasses import replace

import numpy as np
import pytest
from afmgraph.chemistry.ranking import solve_and_rank
from afmgraph.chemistry.solver import solve
from afmgraph.chemistry.symmetry import count_poses

from afmgraph import InputError, MoleculeGraph, Scan
from afmgraph.report.summary import summarise
from chemistry.drawn import drawn, evidence, smiles_of

CHLOROBENZENE = drawn("Clc1ccccc1")
DOUBTS = {0: {"Cl": 0.6, "S": 0.1, "none": 0.3}}


def ranked(graph, atoms=None):
    return solve_and_rank(evidence(graph, atoms), -0.8)


def listed(molecule):
    return [(other.smiles, round(other.odds, 3)) for other in molecule.alternatives]


def side_by_side(first, second):
    count = len(first.elements)
    positions = [*first.positions, *(second.positions + np.array([20, 0, 0]))]
    bonds = [*first.bonds, *(second.bonds + count)]
    elements = first.elements + second.elements
    return MoleculeGraph(positions, elements, np.ones(len(elements)), bonds, np.ones(len(bonds)))


def test_a_sure_molecule_has_no_alternatives():
    sure = evidence(drawn("c1ccncc1"))
    assert solve_and_rank(sure, -0.8).to_dict() == solve(sure, -0.8).to_dict()


def test_other_structures_are_listed_with_their_odds_likeliest_first():
    (molecule,) = ranked(CHLOROBENZENE, DOUBTS).molecules
    assert (molecule.smiles, molecule.confidence) == ("Clc1ccccc1", pytest.approx(0.6))
    assert listed(molecule) == [("c1ccccc1", 0.5), ("Sc1ccccc1", 0.167)]


def test_a_ring_atom_that_may_be_nitrogen_then_loses_its_hydrogen():
    (molecule,) = ranked(drawn("c1ccccc1"), {0: {"C": 0.7, "N": 0.3}}).molecules
    assert listed(molecule) == [("c1ccncc1", round(0.3 / 0.7 / 6, 3))]  # one of its six poses


@pytest.mark.parametrize(
    ("smiles", "poses"),
    [("c1ccccc1", 1), ("c1ccncc1", 6), ("c1cnccn1", 3), ("Clc1ccccc1", 1), ("Oc1ccc(Cl)cc1", 2)],
)
def test_poses_are_the_distinct_ways_to_lie_on_the_skeleton(smiles, poses):
    assert count_poses(drawn(smiles)) == poses


def test_a_molecule_is_no_surer_than_its_share_among_the_structures():
    doubts = {0: {"Cl": 0.6, "S": 0.4}, 2: {"C": 0.6, "N": 0.4}}
    (molecule,) = ranked(CHLOROBENZENE, doubts).molecules
    assert molecule.smiles == "Clc1ccccc1"
    total = 1 + sum(other.odds for other in molecule.alternatives)
    assert molecule.confidence == pytest.approx(1 / total)
    assert molecule.confidence < 0.5


def test_a_rare_bond_gives_way_and_the_answer_stays_doubtful():
    peroxide = drawn("C1=COOC=C1")
    doubts = {2: {"O": 0.55, "N": 0.45}, 3: {"O": 1}}
    assert smiles_of(solve(evidence(peroxide, doubts), -0.8)) == ["C1=COOC=C1"]
    (molecule,) = ranked(peroxide, doubts).molecules
    odds = 2 * 0.55 / 4 / 0.45  # the oxazine has twice the poses
    assert molecule.smiles == "C1=CNOC=C1"
    assert listed(molecule) == [("C1=COOC=C1", round(odds, 3))]
    assert molecule.confidence == pytest.approx(1 / (1 + odds))


def test_each_molecule_keeps_its_own_through_files_and_subgraphs():
    graph = ranked(side_by_side(drawn("c1ccc2ccccc2c1"), CHLOROBENZENE), {18: DOUBTS[0]})
    expected = listed(ranked(CHLOROBENZENE, DOUBTS).molecules[0])
    loaded = MoleculeGraph.from_dict(graph.to_dict())
    assert [listed(molecule) for molecule in loaded.molecules] == [[], expected]
    assert loaded.to_dict() == graph.to_dict()
    right = graph.positions[:, 0] > 10
    assert listed(graph.subgraph(right).molecules[0]) == expected
    assert graph.subgraph(~right).alternatives == ()


def test_a_result_without_the_key_opens_and_a_damaged_one_is_refused():
    graph = ranked(CHLOROBENZENE, DOUBTS)
    result = graph.to_dict()
    result["molecules"][0]["alternatives"][0]["odds"] = None
    with pytest.raises(InputError, match="not an afmgraph result"):
        MoleculeGraph.from_dict(result)
    del result["molecules"][0]["alternatives"]
    assert MoleculeGraph.from_dict(result).to_dict() == replace(graph, alternatives=()).to_dict()


def test_the_summary_lists_them_under_their_molecule():
    lines = summarise(ranked(CHLOROBENZENE, DOUBTS), Scan(np.eye(32), 0.1, [0])).splitlines()
    assert lines[2:] == ["    or c1ccccc1  (odds 0.50)", "    or Sc1ccccc1  (odds 0.17)"]
