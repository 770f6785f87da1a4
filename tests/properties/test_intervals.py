"""The shipped intervals, against GFN2-xTB itself."""

from contextlib import suppress

import numpy as np
import pytest

from afmgraph import InputError, predict_properties
from afmgraph.formats.chemical_files import from_rdkit
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.intervals import pi_systems
from afmgraph.properties.result import Properties
from afmgraph_training.properties.sources import unusual
from afmgraph_training.properties.sources.xtb import embedded, xtb_labels


def answer(molecule, model="xtb"):
    return predict_properties(from_rdkit([molecule]), model).molecules[0].models[model]


def held(molecule):
    """Whether each interval holds its true value; empty if there are no values."""
    pairs = zip(answer(molecule).values.values(), xtb_labels(molecule)[0], strict=False)
    return [each.interval[0] <= label <= each.interval[1] for each, label in pairs]


@pytest.mark.parametrize(
    "smiles",
    [
        *["O", "C", "N", "O=C=O", "[C-]#[O+]", "N#N", "[H][H]", "S"],
        "CN(C)/C=C/C=C/C=C/C=C(C#N)C#N",
        "[N-]=[N+]=Nc1ccc([N+](=O)[O-])cc1",
    ],
)
def test_small_and_polar_molecules_get_values_that_hold(smiles):
    assert held(embedded(smiles)) == [True] * 4


def test_intervals_hold_on_families_that_were_neither_learnt_nor_fitted():
    assert not unusual.CHECKED_FAMILIES.keys() & unusual.FITTED_FAMILIES.keys()
    families = unusual.CHECKED_FAMILIES.values()
    names = [name for family in families for name in unusual.unusual_molecules(family, 2)]
    found = []
    for name in names:
        with suppress(InputError):  # RDKit cannot shape every strained ring
            found += held(embedded(name))
    assert len(found) >= 0.8 * 4 * len(names)
    assert np.mean(found) >= 0.9


def test_an_unfamiliar_molecule_gets_a_wider_interval():
    plain, odd = (answer(embedded(name)).values["gap"] for name in ("Oc1ccccc1", "C=C=C=C=C=O"))
    assert np.ptp(odd.interval) > 2 * np.ptp(plain.interval)


@pytest.mark.parametrize("model", ["xtb", "qm9"])
@pytest.mark.parametrize("smiles", ["C1=CC=C1", "CC1=CC=C1", "C1=CC=CC=CC=C1"])
def test_degenerate_frontier_orbitals_get_no_value(smiles, model):
    assert "antiaromatic" in answer(embedded(smiles), model).reason


def test_an_atom_unlike_all_in_training_gets_no_value():
    assert "too unlike" in answer(embedded("O=C=C=C=C=C=O"), "qm9").reason


@pytest.mark.parametrize(
    ("smiles", "gap", "size"),
    [("c1ccccc1", 2, 6), ("C=CC=C", 5**0.5 - 1, 4), ("C1=CC=C1", 0, 4), ("CC", np.inf, 0)],
)
def test_huckel_theory_gives_the_textbook_gaps(smiles, gap, size):
    assert pi_systems(network_inputs(embedded(smiles))) == pytest.approx((gap, 0, size), abs=1e-4)


def test_lone_pairs_count_and_cumulated_groups_do_not():
    for smiles in "c1cc2cc3sccc3cc2s1", "[N-]=[N+]=Nc1ccc(N=[N+]=[N-])cc1":
        assert pi_systems(network_inputs(embedded(smiles))).gap > 1


def test_the_summary_and_the_json_give_the_interval():
    result = predict_properties(from_rdkit([embedded("Oc1ccccc1")]), "xtb")
    gap = result.molecules[0].models["xtb"].values["gap"]
    assert f"± {gap.interval[1] - gap.value:.2f}" in str(result)
    assert "90% interval" in str(result)
    assert Properties.from_dict(result.to_dict()) == result
