"""Comparing predictions, which have errors, guesses and inferred hydrogens."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from afmgraph import compare_molecules
from afmgraph.calibration import Calibration
from afmgraph.compare.changes import (
    BARE_SITE,
    GUESSED,
    INFERRED,
    NOISE,
    SAME_LENGTH,
    TOO_DEEP,
    UNSURE,
)
from geometry.solids import changed, graph_of, joined, molecule, rescanned, turned, without

seeds = st.integers(0, 2**32)
PROCHIRAL = "Brc1ccc2ccccc2c1"
LONG = "Brc1ccc(cc1)C#Cc1ccc(cc1)C#Cc1ccc(cc1)C#Cc1ccncc1"  # 27 Å, so 3% of it is a bond's length


def measured(result):
    return [(change.kind, change.before) for change in result.changes]


def doubted(result):
    return [(c.kind, c.doubt) for c in result.doubtful if not c.kind.startswith("bond")]


def scan(smiles):
    return molecule(smiles, "random")


@pytest.mark.slow
@pytest.mark.parametrize("smiles", [PROCHIRAL, LONG, "c1ccccc1"])
@settings(max_examples=5)
@given(seeds)
def test_two_scans_of_one_molecule_show_no_change(smiles, seed):
    rng = np.random.default_rng(seed)
    result = compare_molecules(rescanned(scan(smiles), rng), rescanned(scan(smiles), rng))
    assert result.changes + result.doubtful == ()
    assert "no change" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize("smiles", [PROCHIRAL, LONG])
@settings(max_examples=5)
@example(seed=404)  # the fit shears z along the molecule, which must not make the bromine deep
@given(seed=seeds)
def test_a_lost_bromine(smiles, seed):
    rng = np.random.default_rng(seed)
    result = compare_molecules(
        rescanned(scan(smiles), rng), rescanned(without(scan(smiles), 0), rng)
    )
    assert measured(result) == [("lost", (0,)), ("bond broken", (0, 1))]


@pytest.mark.slow
def test_large_errors_do_not_turn_a_molecule_end_for_end():
    rng = np.random.default_rng(1)
    for _ in range(12):
        result = compare_molecules(*(rescanned(scan(PROCHIRAL), rng, 0.2) for _ in range(2)))
        assert result.pairs[:2].tolist() == [[0, 0], [1, 1]]


def test_a_move_must_stand_out_from_the_scatter():
    rng, true = np.random.default_rng(0), scan("c1cc2ccc3cccc4ccc(c1)c2c34")
    for scatter, doubt in ((0.1, None), (0.45, NOISE)):
        angles = rng.uniform(0, 2 * np.pi, 26)
        steps = scatter * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        steps[20] = (0, 0, 1)
        result = compare_molecules(true, replace(true, positions=true.positions + steps))
        assert [(c.kind, c.doubt) for c in result.changes + result.doubtful] == [("moved", doubt)]


def test_only_scans_may_be_stretched():
    before = molecule(LONG)
    after = replace(before, positions=before.positions * 1.06)
    assert compare_molecules(before, after, 0.3).changed
    assert not compare_molecules(before, replace(after, model="random"), 0.3).changed


@pytest.mark.parametrize(("inferred", "doubt"), [(True, INFERRED), (False, BARE_SITE)])
def test_a_hydrogen_in_the_bromines_place_is_not_measured(inferred, doubt):
    before = scan(PROCHIRAL)
    site = 0.57 * before.positions[0] + 0.43 * before.positions[1]
    after = changed(before, 0, elements="H", positions=site, inferred=inferred)
    result = compare_molecules(before, turned(after, 100))
    assert measured(result) == [("lost", (0,)), ("bond broken", (0, 1))]
    assert doubted(result) == [("added", doubt)]


def test_a_bare_carbon_that_is_taken_for_nitrogen_is_not_measured():
    result = compare_molecules(
        scan(PROCHIRAL), without(changed(scan(PROCHIRAL), 1, elements="N"), 0)
    )
    assert measured(result) == [("lost", (0,)), ("bond broken", (0, 1))]
    assert doubted(result) == [("substituted", BARE_SITE)]


def test_a_bromine_that_lies_nearby_has_moved():
    before = scan(PROCHIRAL)
    after = changed(before, 0, positions=1.8 * before.positions[0] - 0.8 * before.positions[1])
    result = compare_molecules(before, graph_of(after.elements, after.positions, "random"))
    assert measured(result) == [("moved", (0,)), ("bond broken", (0, 1))]


@pytest.mark.parametrize(
    ("fields", "doubt"),
    [
        ({"elements": "Cl", "guessed": True}, GUESSED),
        ({"elements": "S", "confidences": 0.6}, UNSURE),
        ({"elements": "Cl"}, None),
        ({"elements": "S", "guessed": True}, None),
    ],
)
def test_a_changed_guess_is_not_measured(fields, doubt):
    result = compare_molecules(scan(PROCHIRAL), changed(scan(PROCHIRAL), 0, **fields))
    assert [(c.kind, c.doubt) for c in result.changes + result.doubtful] == [("substituted", doubt)]
    assert result.changed == (doubt is None)


def test_where_an_inferred_hydrogen_stands_is_no_change():
    before = scan("Oc1ccccc1")
    after = changed(before, 7, positions=before.positions[0] + (0, 0, -1), inferred=True)
    result = compare_molecules(before, after)
    assert result.changes + result.doubtful == ()


def test_what_a_scan_cannot_see_is_not_lost():
    flat = scan("Cc1ccc2ccccc2c1")
    deep = changed(flat, 0, positions=flat.positions[0] - (0, 0, 0.9))
    deep = without(deep, 11, 12, 13)
    result = compare_molecules(replace(deep, model=""), without(deep, 0))
    assert (result.changes, doubted(result)) == ((), [("lost", TOO_DEEP)])


def test_a_bond_that_one_scan_missed_is_not_broken():
    before = scan(PROCHIRAL)
    after = replace(
        before, bonds=before.bonds[1:], bond_confidences=before.bond_confidences[1:], bond_orders=[]
    )
    result = compare_molecules(before, after)
    assert [(c.kind, c.doubt) for c in result.doubtful] == [("bond broken", SAME_LENGTH)]
    assert not result.changed


@pytest.mark.parametrize(("smiles", "kinds"), [(PROCHIRAL, ["flipped"]), ("Brc1ccncc1", [])])
def test_only_a_prochiral_molecule_has_two_faces(smiles, kinds):
    rng = np.random.default_rng(0)
    over = turned(scan(smiles), 180, axis="x")
    result = compare_molecules(rescanned(scan(smiles), rng), rescanned(over, rng))
    assert [change.kind for change in result.changes + result.doubtful] == kinds


def test_doubtful_calls_prove_no_flip():
    true = scan("Fc1cc(Br)cc(F)c1")
    before, after = (
        changed(changed(true, o, elements="O", confidences=0.5), f, confidences=0.5)
        for o, f in ((0, 7), (7, 0))
    )
    assert not compare_molecules(before, after).changed


@pytest.mark.slow
@settings(max_examples=5)
@given(seeds)
def test_one_molecule_of_a_frame_reacts_and_is_pushed(seed):
    rng = np.random.default_rng(seed)
    target, bystander = scan(PROCHIRAL), scan("c1cc2ccc3cccc4ccc(c1)c2c34")
    others = turned(bystander, 10, (14, 0, 0)), turned(target, 50, (0, 14, 0))
    before = joined(target, *others)
    after = joined(turned(without(target, 0), rng.uniform(0, 360), (-4, -3, 0)), *others)
    result = compare_molecules(rescanned(before, rng, 0.07), rescanned(after, rng, 0.07))
    assert measured(result)[:2] == [("lost", (0,)), ("bond broken", (0, 1))]
    assert measured(result)[2:] == [("molecule moved", tuple(range(1, 18)))]


def test_scans_are_compared_at_their_true_size():
    true, calibration = scan(LONG), Calibration(0.7, 1.04, 0.08)
    stated = replace(true, positions=calibration.undone(true.positions), calibration=calibration)
    result = compare_molecules(true, stated)
    assert (result.changes + result.doubtful, result.rmsd) == ((), pytest.approx(0, abs=0.01))


@pytest.mark.parametrize(("metal", "kinds"), [("Cu", []), ("*", []), ("Ag", ["substituted"])])
def test_only_a_named_metal_differs_from_another(metal, kinds):
    before = scan("c1ccccc1[Cu]c1ccc(B)cc1")
    after = replace(before, elements=[symbol.replace("Cu", metal) for symbol in before.elements])
    assert [change.kind for change in compare_molecules(before, after).changes] == kinds


def test_an_atom_added_beside_a_stray_one():
    before = joined(scan(PROCHIRAL), graph_of(["Br"], [(12, 0, 0)]))
    after = joined(before, graph_of(["O"], [(12, 2.8, 0)]))
    assert [change.kind for change in compare_molecules(before, after).changes] == ["added"]
