from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from afmgraph import InputError, MoleculeGraph, compare_molecules
from afmgraph.compare import layers, pairs
from afmgraph.elements import ELEMENTS
from geometry.solids import c60, changed, graph_of, joined, molecule, tumbled, turned, without

seeds = st.integers(0, 2**32)
IRREGULAR = "CC(O)c1ccc(NC(=O)C2CCSC2)c(Br)c1F"


def found(result):
    return sorted((change.kind, change.before) for change in result.changes + result.doubtful)


def scattered(rng, count, side):
    """Atoms without bonds, at least 0.6 Å apart, many of them above each other."""
    cells = np.transpose(np.unravel_index(rng.choice(side**3, count, replace=False), [side] * 3))
    positions = cells + rng.uniform(0, 0.4, cells.shape)
    return MoleculeGraph(positions, tuple(rng.choice(ELEMENTS, count)), np.ones(count), [], [])


@given(seeds, st.integers(1, 80), st.sampled_from([0.05, 0.25, 0.7, 1.0]))
def test_the_images_give_back_every_atom(seed, count, tolerance):
    graph = scattered(np.random.default_rng(seed), count, 5)
    slicing = layers.Slicing.around(graph.positions, tolerance)
    seen = pairs.find_spots(graph, slicing)
    pixels = (graph.positions - slicing.origin) / slicing.pixel_size
    assert np.linalg.norm(seen.centres - pixels, axis=1).max() < 0.3
    assert seen.colours.tolist() == [list(layers.COLOURS[symbol]) for symbol in graph.elements]


@pytest.mark.slow
@given(seeds, st.sampled_from([0.1, 0.25, 0.7]), st.sampled_from([2.0, 30.0]))
def test_the_images_agree_with_direct_assignment(seed, tolerance, spread):
    """The wider structures take several images for a layer."""
    rng = np.random.default_rng(seed)
    before = scattered(rng, 25, 4)
    before = replace(before, positions=before.positions * (2 * spread, 2 * spread, 3))
    # Within 0.6 pixels of the threshold, the rounding of the dots may decide either way.
    lengths = tolerance * np.where(rng.random(25) < 0.6, rng.uniform(0, 0.88, 25), 1.12)
    steps = rng.normal(size=(25, 3))
    steps *= (lengths / np.linalg.norm(steps, axis=1))[:, None]
    after = replace(before, positions=(before.positions + steps)[rng.permutation(25)])
    after = without(after, 0, 1, 2)
    distances = cdist(before.positions, after.positions)
    rows, columns = linear_sum_assignment(distances.clip(max=tolerance))
    direct = np.column_stack([rows, columns])[distances[rows, columns] < tolerance]
    slicing = layers.Slicing.around(before.positions, tolerance)
    both = (pairs.find_spots(graph, slicing) for graph in (before, after))
    assert pairs.in_same_place(*both, slicing).tolist() == direct.tolist()


@pytest.mark.slow
@settings(max_examples=20)
@given(seeds)
def test_changes_are_those_of_direct_assignment_in_the_true_pose(seed):
    rng, before = np.random.default_rng(seed), molecule(IRREGULAR)
    gone, other, shifted = rng.choice(len(before.elements), 3, replace=False)
    step = rng.normal(size=3)
    edited = changed(before, other, elements="I")
    edited = changed(
        edited, shifted, positions=before.positions[shifted] + 0.55 * step / np.linalg.norm(step)
    )
    far = graph_of(["P"], [before.positions.max(axis=0) + 2])
    edited = joined(without(edited, gone), far)
    after, order = tumbled(edited, rng)

    distances = cdist(before.positions, edited.positions[order])
    pairs = np.transpose(linear_sum_assignment(distances.clip(max=0.6)))
    pairs = [(a, b) for a, b in pairs.tolist() if distances[a, b] < 0.6]
    expected = {("moved", (a,), (b,)) for a, b in pairs if distances[a, b] > 0.35}
    expected |= {
        ("substituted", (a,), (b,)) for a, b in pairs if before.elements[a] != after.elements[b]
    }
    expected |= {("lost", (gone,), ()), ("added", (), (order.argmax(),))}
    result = compare_molecules(before, after)
    assert list(map(tuple, result.pairs.tolist())) == pairs
    atoms = [change for change in result.changes if not change.kind.startswith("bond")]
    assert {(change.kind, change.before, change.after) for change in atoms} == expected


@pytest.mark.parametrize(
    "smiles", ["[H][H]", "O", "C#CC#N", "C", "c1ccccc1", "C12C3C4C1C5C2C3C45", "O.O.O", IRREGULAR]
)
@settings(max_examples=5)
@given(seeds)
def test_pose_and_order_are_no_change(smiles, seed):
    result = compare_molecules(
        molecule(smiles), tumbled(molecule(smiles), np.random.default_rng(seed))[0]
    )
    assert found(result) == []
    assert result.rmsd < 1e-3
    assert np.linalg.det(result.view.motion.linear) == pytest.approx(1)


@pytest.mark.slow
@settings(max_examples=6)
@given(seeds)
def test_c60_is_aligned_on_its_one_odd_atom(seed):
    rng = np.random.default_rng(seed)
    first, second, gone = rng.choice(60, 3, replace=False)
    before = changed(c60(), first, elements="N")
    after = without(changed(before, second, elements="Si"), gone)
    after = replace(after, positions=after.positions + rng.normal(0, 0.03, (59, 3)))
    result = compare_molecules(before, tumbled(after, rng)[0])
    assert [kind for kind, _ in found(result)] == ["bond broken"] * 3 + ["lost", "substituted"]
    assert found(result)[-2:] == [("lost", (gone,)), ("substituted", (second,))]


def test_500_atoms():
    rng = np.random.default_rng(0)
    before = scattered(rng, 500, 9)
    before = replace(before, positions=1.5 * before.positions, elements=("C",) * 500)
    result = compare_molecules(before, tumbled(without(before, 7, 300), rng)[0])
    assert found(result) == [("lost", (7,)), ("lost", (300,))]


def test_noise_at_a_layer_boundary_is_no_change():
    ring = molecule("c1ccccc1")
    before, after = (
        changed(ring, 6, positions=ring.positions[6] + (0, 0, 0.35 + dz)) for dz in (-0.08, 0.08)
    )
    result = compare_molecules(replace(before, model="a"), after)
    old, new = (result.slicing.layers(g.positions) for g in (result.view.before, result.view.after))
    assert (old[result.pairs[:, 0]] != new[result.pairs[:, 1]]).any()
    assert found(result) == []


def test_a_move_along_z_within_one_layer_is_a_change():
    ring = molecule("Cc1ccccc1O")
    after = changed(ring, 7, positions=ring.positions[7] + (0, 0, 0.3))
    assert found(compare_molecules(ring, after, tolerance=0.1)) == [("moved", (7,))]


@pytest.mark.parametrize("smiles", ["F[C@H](Cl)Br", "C[C@H](N)C(=O)O", IRREGULAR])
def test_a_mirror_image_is_no_match(smiles):
    before = molecule(smiles)
    mirrored = replace(before, positions=before.positions * (1, -1, 1))
    result = compare_molecules(before, tumbled(mirrored, np.random.default_rng(0))[0])
    assert result.changed
    assert result.mirror_image
    assert "mirror images" in str(result)


def test_the_mirror_image_of_a_free_flat_molecule_is_itself():
    before = molecule("Brc1ccc2ccccc2c1")
    assert found(compare_molecules(before, replace(before, positions=-before.positions))) == []


@pytest.mark.parametrize("product", ["Clc1ccncc1C", "c1ccncc1C", "Ic1ccncc1C"])
def test_a_substituent_with_another_bond_length_is_substituted(product):
    after = tumbled(molecule(product), np.random.default_rng(0))[0]
    result = compare_molecules(molecule("Brc1ccncc1C"), after)
    assert ("substituted", (0,)) in found(result)
    assert {kind for kind, _ in found(result)} <= {"substituted", "moved"}


def test_a_turned_group_has_moved_and_keeps_its_bonds():
    before = molecule("OC(=O)c1cc2ccccc2s1")
    hydroxyl = next(b for a, b in before.bonds.tolist() if a == 0 and before.elements[b] == "H")
    after = changed(before, hydroxyl, positions=before.positions[0] + (0, 0, 0.97))
    assert found(compare_molecules(before, after)) == [("moved", (hydroxyl,))]


def test_two_radicals_that_join_make_one_bond():
    dimer = molecule("Clc1ccc(cc1)C#CC#Cc1ccccc1F")
    cut = replace(
        dimer,
        bonds=[bond for bond in dimer.bonds.tolist() if bond != [8, 9]],
        bond_confidences=dimer.bond_confidences[1:],
        bond_orders=[],
    )
    right = np.isin(np.arange(len(cut.elements)), cut.molecules[0].atoms)
    apart = joined(cut.subgraph(right), turned(cut.subgraph(~right), 70, (3, 15, 0)))
    assert [kind for kind, _ in found(compare_molecules(apart, dimer))] == [
        "bond made",
        "molecule moved",
    ]
    assert [kind for kind, _ in found(compare_molecules(dimer, apart))] == [
        "bond broken",
        "molecule moved",
    ]


def test_the_smallest_inputs():
    nothing, carbon = MoleculeGraph([], (), [], [], []), graph_of("C", [[1, 2, 3]])
    assert found(compare_molecules(nothing, nothing)) == []
    assert found(compare_molecules(carbon, nothing)) == [("lost", (0,))]
    assert found(compare_molecules(nothing, carbon)) == [("added", ())]
    assert found(compare_molecules(carbon, graph_of("N", [[9, 9, 9]]))) == [("substituted", (0,))]


def test_unrelated_structures_get_a_warning():
    result = compare_molecules(molecule("c1ccc2ccccc2c1"), molecule("CSSCCSSC"))
    assert "Fewer than half" in result.warnings[0]


def test_refusals():
    water = molecule("O")
    for tolerance in (0, 5, float("nan")):
        with pytest.raises(InputError, match="tolerance"):
            compare_molecules(water, water, tolerance)
    with pytest.raises(InputError, match="limit is 2,000"):
        compare_molecules(water, scattered(np.random.default_rng(0), 2001, 14))
    with pytest.raises(InputError, match="NaN"):
        compare_molecules(water, changed(water, 0, positions=[np.nan] * 3))
