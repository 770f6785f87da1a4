import numpy as np
import pytest
from afmgraph.chemistry.solver import solve
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from scipy.spatial import KDTree

from afmgraph import MoleculeGraph
from chemistry.drawn import above, drawn, evidence, smiles_of, without

BENZENE = drawn("c1ccccc1")


def solved(graph, atoms=None, bonds=None):
    return solve(evidence(graph, atoms, bonds), -0.8)


def test_a_doubtful_group_gives_way_and_stays_doubtful():
    graph = solved(BENZENE, {0: {"O": 0.6, "C": 0.4}})
    assert smiles_of(graph) == ["c1ccccc1"]
    assert graph.confidences[0] == pytest.approx(1.6 / 2.2)


def test_a_doubtful_bond_is_made_or_broken():
    made = solved(BENZENE, bonds={(0, 1): 0.4})
    assert smiles_of(made) == smiles_of(solved(BENZENE, bonds={(0, 2): 0.6})) == ["c1ccccc1"]
    assert made.bond_confidences[0] == pytest.approx(1.6 / 2.2)


def test_a_doubtful_atom_too_many_is_removed():
    positions = [*BENZENE.positions, BENZENE.positions[6] * 1.4]
    elements, bonds = (*BENZENE.elements, "H"), [*BENZENE.bonds, (6, 12)]
    extra = MoleculeGraph(positions, elements, np.ones(13), bonds, np.ones(13))
    graph = solved(extra, {12: {"H": 0.6, "none": 0.4}})
    assert (smiles_of(graph), len(graph.elements)) == (["c1ccccc1"], 12)


@pytest.mark.parametrize(
    "calls",
    [{"atoms": {0: {"O": 0.81, "C": 0.19}}}, {"bonds": {(0, 1): 0.19}}, {"bonds": {(0, 2): 0.81}}],
)
def test_a_confident_call_stands(calls):
    assert smiles_of(solved(BENZENE, **calls)) == [None]


def test_a_doubtful_call_stands_if_it_breaks_no_rule_or_if_no_change_gives_a_molecule():
    assert smiles_of(solved(drawn("Fc1ccccc1"), {0: {"F": 0.51, "H": 0.49}})) == ["Fc1ccccc1"]
    graph = solved(BENZENE, {0: {"O": 0.6, "C": 0.4}, 3: {"F": 1}})
    assert (graph.groups[0], graph.confidences[0]) == ("O/S", 0.6)


def test_a_hydrogen_in_plain_view_is_added_only_to_a_confident_atom():
    graph = without(BENZENE, 6)
    assert smiles_of(solved(graph, {0: {"C": 0.95, "N": 0.05}})) == ["c1ccccc1"]
    assert smiles_of(solved(graph, {0: {"C": 0.6, "N": 0.4}})) == [None]


def test_the_network_decides_between_elements_that_lengths_cannot():
    graph = drawn("Brc1ccccc1")
    assert solved(graph, {0: {"Cl": 0.97, "Br": 0.03}}).elements[0] == "Cl"
    assert solved(graph, {0: {"Cl": 0.6, "Br": 0.4}}).elements[0] == "Br"


def test_deep_atoms_are_kept_only_if_they_surely_make_a_molecule():
    fluorene = above(drawn("c1ccc2c(c1)Cc1ccccc21"), 1.25)
    graph = solved(fluorene)
    assert graph.molecules[0].formula == "C13H10"
    assert graph.seen().molecules[0].formula == "C13H"
    assert solved(fluorene, {0: {"C": 0.6, "N": 0.4}}).elements == ("H",)


@settings(max_examples=150, deadline=None)
@given(
    st.sampled_from(["O=[N+]([O-])c1ccsc1", "Cc1ccc(C#N)[nH]1", "O.O", "CS(C)=O"]),
    st.integers(0, 2**16),
)
def test_any_evidence_gives_molecules_that_rdkit_accepts_or_says_why_not(smiles, seed):
    rng = np.random.default_rng(seed)
    clean = evidence(drawn(smiles))
    count, doubt = len(clean.points), rng.random() ** 2
    points = (clean.points + rng.normal(0, doubt / 2, (count, 3))).round(rng.choice([0, 3, 3, 3]))
    mixed = rng.random((count, 1)) * (rng.random((count, 1)) < 2 * doubt)
    p_elements = (1 - mixed) * clean.p_elements + mixed * rng.dirichlet(np.full(12, 0.1), count)
    pairs = KDTree(points).query_pairs(2.4, output_type="ndarray")
    lengths = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    p_pairs = (3.75 - 2 * lengths + rng.normal(0, doubt, len(pairs))).clip(0, 1)
    noisy = clean._replace(points=points, p_elements=p_elements, pairs=pairs, p_pairs=p_pairs)
    graph = solve(noisy, -0.8)

    assert np.isfinite(graph.positions).all()
    assert ((graph.confidences > 0) & (graph.confidences <= 1)).all()
    for molecule in graph.molecules:
        assert bool(molecule.smiles) != bool(molecule.problem)
        if molecule.smiles:
            whole = Chem.AddHs(Chem.MolFromSmiles(molecule.smiles))
            assert (whole.GetNumAtoms(), Chem.GetFormalCharge(whole)) == (len(molecule.atoms), 0)
        else:
            assert not graph.inferred[list(molecule.atoms)].any()
