from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from afmgraph import InputError, MoleculeGraph
from afmgraph.chemistry import interpret, verdict
from chemistry.drawn import above, drawn, smiles_of, without

PTCDA = "O=C1OC(=O)c2ccc3c4ccc5C(=O)OC(=O)c6ccc(c7ccc1c2c37)c4c56"
RINGS = [
    PTCDA, "Fc1cc(Cl)c(Br)cc1I", "c1ccncc1", "c1cc[nH]c1", "c1ccsc1", "c1ccpcc1", "Oc1ccccc1",
    "O=C1C=CC(=O)C=C1", "Oc1ccc(O)cc1", "O=[N+]([O-])c1ccccc1", "[O-][n+]1ccccc1", "Cc1ccccc1",
    "N#Cc1ccc(C#C)cc1", "[N-]=[N+]=Nc1ccccc1", "c1ccc2cccc2cc1", "c1ccc2c(c1)c1ccccc21",
]  # fmt: skip
OTHERS = [
    "O=c1cccc[nH]1", "Oc1ccccn1", "[C-]#[N+]c1ccccc1", "O=S1(=O)c2ccccc2-c2ccccc21", "O", "C",
    "C1=CC=C[SiH2]1", "O=C=Nc1ccccc1", "O=Nc1ccccc1", "[N-]=[N+]=C1C=CC=C1", "NC(N)=S",
]  # fmt: skip


@pytest.mark.parametrize("smiles", RINGS + OTHERS)
def test_groups_and_positions_give_the_molecule(smiles):
    graph = interpret(drawn(smiles))
    assert smiles_of(graph) == [Chem.CanonSmiles(smiles)]
    assert not graph.inferred.any()
    assert Chem.MolToSmiles(Chem.RemoveHs(graph.to_rdkit())) == Chem.CanonSmiles(smiles)


@pytest.mark.parametrize("smiles", RINGS)
def test_a_skeleton_gets_its_hydrogens_back(smiles):
    whole = drawn(smiles)
    is_hydrogen = np.array(whole.elements) == "H"
    graph = interpret(whole.subgraph(~is_hydrogen))
    assert smiles_of(graph) == [Chem.CanonSmiles(smiles)]
    assert graph.inferred.tolist() == is_hydrogen.tolist()
    if "Oc" not in smiles and "Cc" not in smiles:  # these turn freely
        distances, _ = KDTree(whole.positions[is_hydrogen]).query(graph.positions[is_hydrogen])
        assert distances.max() < 0.15


@pytest.mark.parametrize("smiles", ["Cc1ccccc1", "c1ccc2c(c1)Cc1ccccc21", "COc1ccccc1"])
def test_hydrogens_under_a_flat_molecule_are_inferred(smiles):
    whole = drawn(smiles)
    graph = interpret(above(whole, 1.25), depth=1.25)
    assert smiles_of(graph) == [Chem.CanonSmiles(smiles)]
    hidden = whole.positions[whole.positions[:, 2] < -1.25]
    np.testing.assert_allclose(graph.positions[graph.inferred], hidden, atol=0.15)
    assert smiles_of(interpret(graph, depth=1.25)) == smiles_of(graph)


def test_a_length_between_two_halogens_is_a_guess():
    graph = drawn("Fc1ccccc1")
    outwards = graph.positions[0] - graph.positions[1]
    found = []
    for length in (1.35, 1.82, 2.12):
        positions = graph.positions.copy()
        positions[0] = positions[1] + outwards * length / np.linalg.norm(outwards)
        result = interpret(replace(graph, positions=positions))
        found.append((result.elements[0], result.guessed.sum()))
    assert found == [("F", 0), ("Br", 1), ("I", 0)]


def test_no_stereochemistry_is_claimed():
    assert smiles_of(interpret(drawn("C/C=C/c1ccccc1"))) == ["CC=Cc1ccccc1"]


@pytest.mark.parametrize(
    ("graph", "depth", "problem"),
    [
        (above(drawn("C"), 1.25), 1.25, verdict.TOO_DEEP),
        (without(drawn("c1ccccc1"), 0, 6), 1.25, verdict.BROKEN),
        (without(drawn("c1ccccc1"), 0, 1, 6, 7), np.inf, verdict.BROKEN),
        (without(drawn("c1ccc2ccccc2c1"), 0, 1, 10, 11), 1.25, verdict.BROKEN),
        (without(drawn("c1ccc2c(c1)[nH]c1ccccc12"), 0, 13), 1.25, verdict.BROKEN),
    ],
    ids=["top", "ring-1", "ring-2", "fused-2", "fused-1"],
)
def test_a_fragment_stays_as_it_is(graph, depth, problem):
    result = interpret(graph, depth=depth)
    assert [(each.smiles, each.problem) for each in result.molecules] == [(None, problem)]
    assert result.groups == graph.groups
    assert not result.bond_orders.any()


def test_a_radical_has_a_smiles_and_an_adatom_is_no_molecule():
    phenalenyl = "[CH]1C=Cc2cccc3cccc1c23"
    assert smiles_of(interpret(drawn(phenalenyl))) == [phenalenyl]
    adatom = interpret(without(drawn("Brc1ccccc1"), *range(1, 12)))
    assert (adatom.groups, adatom.molecules) == (("halogen",), [])


def test_the_low_side_of_a_tilted_ring_could_hold_anything():
    graph = drawn("Brc1ccccc1")
    x, y, _ = (graph.positions[0] - graph.positions[1]) / 1.9
    positions = Rotation.from_rotvec(0.15 * np.array([-y, x, 0])).apply(graph.positions)
    graph = above(replace(graph, positions=positions - [0, 0, positions[:, 2].max()]), 0.8)
    assert graph.molecules[0].formula == "C6H5"
    assert smiles_of(interpret(graph, depth=0.8)) == [None]


def test_a_hydroxyl_is_water_only_beside_water():
    positions = [[0, 0, -0.3], [0.96, 0, -0.3], [-0.24, 0.88, 0], [2.75, 0, -0.3], [3.2, 0.8, 0]]
    pair = MoleculeGraph(positions, "OHHOH", np.ones(5), [[0, 1], [0, 2], [3, 4]], np.ones(3))
    assert smiles_of(interpret(pair, depth=0.8)) == ["O", "O"]
    assert smiles_of(interpret(without(pair, 0, 1, 2), depth=0.8)) == [None]


def honeycomb(columns, rows):
    cells = np.mgrid[:columns, :rows].reshape(2, -1).T @ [[2.46, 0, 0], [1.23, 2.13, 0]]
    positions = np.concatenate([cells, cells + np.array([1.23, 0.71, 0])])[1:-1]
    bonds = KDTree(positions).query_pairs(1.5, output_type="ndarray")
    count = len(positions)
    return MoleculeGraph(positions, "C" * count, np.ones(count), bonds, np.ones(len(bonds)))


@pytest.mark.slow
def test_a_flake_has_a_smiles_and_an_endless_sheet_has_none():
    [flake] = interpret(honeycomb(12, 12)).molecules
    assert (flake.formula, Chem.MolFromSmiles(flake.smiles).GetNumAtoms()) == ("C286H46", 286)
    assert interpret(honeycomb(40, 40)).molecules[0].problem == verdict.TOO_LARGE


@settings(max_examples=25, deadline=None)
@given(st.sampled_from(RINGS), st.integers(0, 2**16))
def test_numbering_turning_and_mirroring_change_nothing(smiles, seed):
    graph, rng = drawn(smiles), np.random.default_rng(seed)
    order = rng.permutation(len(graph.elements))
    positions = Rotation.from_euler("z", rng.uniform(0, 7)).apply(graph.positions) * [1, -1, 1]
    elements, bonds = np.array(graph.elements)[order], order.argsort()[graph.bonds]
    moved = replace(graph, positions=positions[order], elements=elements, bonds=bonds)
    assert smiles_of(interpret(moved)) == [Chem.CanonSmiles(smiles)]


def test_bad_arguments_are_refused():
    water = drawn("O")
    for graph, options, cause in [
        (replace(water, positions=np.full((3, 3), np.nan)), {}, "NaN"),
        (water, {"depth": -0.8}, "positive"),
        (water, {"at_edge": [True]}, "each atom"),
    ]:
        with pytest.raises(InputError, match=cause):
            interpret(graph, **options)
