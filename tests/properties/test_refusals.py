"""A molecule that no model can vouch for gets the reason, and no number."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdDepictor

from afmgraph import InputError, MoleculeGraph, predict_properties
from afmgraph.calibration import Calibration
from afmgraph.formats.chemical_files import from_rdkit
from afmgraph.graph import Assessment, Molecule
from afmgraph.properties.domain import why_no_molecule, why_outside
from afmgraph.properties.manifest import Domain
from properties.specimens import PHENOL, embedded, scanned, written


def reason(source):
    """The one that all models give."""
    (molecule,) = predict_properties(source).molecules
    assert [each.values for each in molecule.models.values()] == [{}, {}]
    (text,) = {each.reason for each in molecule.models.values()}
    return text


def is_answered(source):
    (molecule,) = predict_properties(source, "xtb").molecules
    return bool(molecule.models["xtb"].values)


def without(molecule, atom):
    edited = Chem.RWMol(molecule)
    Chem.Kekulize(edited, clearAromaticFlags=True)
    edited.RemoveAtom(atom)
    edited.UpdatePropertyCache()  # which fills the gap with an implicit hydrogen
    return edited.GetMol()


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ("CCHHH", None),
        ("CCCHHHHH", None),
        ("CCSHH", "It holds S, and the model knows only H, C."),
        ("CCBHH", "It holds B, and the model knows only H, C."),
        ("CC*HH", "It holds a metal, and the model knows only H, C."),
        ("CCCCH", "It is too large: the model knows 2 to 3 heavy atoms, not 4."),
        ("CHHHH", "It is too small: the model knows 2 to 3 heavy atoms, not 1."),
        ("CCCHHHHHH", "It is too large: the model knows 5 to 8 atoms, not 9."),
    ],
)
def test_a_domain_has_elements_and_sizes(elements, expected):
    domain = Domain(elements=("H", "C"), atoms=(5, 8), heavy_atoms=(2, 3))
    assert why_outside(elements, domain) == expected


def test_one_model_answers_and_the_other_says_why_not():
    (molecule,) = predict_properties(scanned("Brc1ccc2ccccc2c1")).molecules
    assert {"dipole", "gap"} <= set(molecule.models["xtb"].values)
    assert not molecule.models["qm9"].values
    assert "holds Br" in molecule.models["qm9"].reason
    assert "9 heavy atoms, not 11" in molecule.models["qm9"].reason


@pytest.mark.parametrize("suffix", [".xyz", ".sdf"])
@pytest.mark.parametrize(
    ("smiles", "words"),
    [
        ("[c]1ccccc1", "radical"),
        ("[O]c1ccccc1", "radical"),
        ("O=O", "triplet"),
        ("[N]=O", "radical"),
        ("[CH2]c1cccc([CH2])c1", "radical"),
        ("[O-]c1ccccc1", "an ion"),
        ("c1cc[nH+]cc1", "an ion"),
        ("[NH3+]CCC(=O)[O-]", "zwitterion"),
    ],
)
def test_radicals_and_ions(tmp_path, suffix, smiles, words):
    assert words in reason(written(tmp_path / f"a{suffix}", embedded(smiles)))


@pytest.mark.parametrize("smiles", ["[c]1ccccc1", "[CH2]c1cccc([CH2])c1", "C[C]C", "C[S]", "[OH]"])
def test_a_radical_is_refused_even_if_it_has_a_smiles(smiles):
    part = from_rdkit([embedded(smiles)])
    named = Molecule(tuple(range(len(part.elements))), "", 1.0, smiles)
    assert "only closed shells" in why_no_molecule(named, part)


def test_a_nitro_group_is_no_zwitterion():
    assert is_answered(scanned("O=[N+]([O-])c1ccccc1"))


@pytest.mark.parametrize("suffix", [".xyz", ".sdf"])
def test_a_file_whose_bromine_was_deleted_is_not_benzene(tmp_path, suffix):
    phenyl = without(embedded("Brc1ccccc1"), 0)
    assert "radical" in reason(written(tmp_path / f"a{suffix}", phenyl))


@pytest.mark.parametrize("suffix", [".json", ".xyz", ".sdf"])
def test_a_scan_that_shows_a_bare_carbon_is_not_benzene(tmp_path, suffix):
    completed = scanned("c1ccccc1", noise=0, inferred=np.arange(12) == 11)
    completed.save(tmp_path / f"a{suffix}")
    assert "may be a radical" in reason(tmp_path / f"a{suffix}")


def test_hydrogens_that_a_scan_cannot_show_are_no_sign_of_a_radical():
    whole = scanned("Cc1ccccc1", noise=0)
    assert is_answered(replace(whole, inferred=whole.positions[:, 2] < -0.5))


@pytest.mark.parametrize("suffix", [".json", ".sdf"])
def test_a_fragment(tmp_path, suffix):
    problem = "may go on beyond the measured area"
    fragment = scanned(PHENOL, problems=(problem,) * 13, bond_orders=np.zeros(0))
    fragment.save(tmp_path / f"a{suffix}")
    assert problem in reason(tmp_path / f"a{suffix}")


def test_hydrogens_may_be_left_out_only_where_bond_orders_give_them(tmp_path):
    skeleton = Chem.RemoveHs(embedded(PHENOL))
    assert "incomplete" in reason(written(tmp_path / "a.xyz", skeleton))
    assert is_answered(written(tmp_path / "a.sdf", skeleton))


def test_a_graph_without_chemistry():
    assert "interpret" in reason(scanned(PHENOL, bond_orders=np.zeros(0)))
    assert predict_properties(MoleculeGraph([[0, 0, 0]], ("Br",), [1], [], [])).molecules == ()


def test_a_scan_is_calibrated_before_its_geometry_is_judged():
    true, calibration = scanned(PHENOL), Calibration(0.5, 1.02, 0.05, size_assumed=True)
    stated = replace(true, positions=calibration.undone(true.positions), calibration=calibration)
    assert is_answered(stated)
    assert "distorted" in reason(replace(stated, calibration=None))


def test_a_giant_is_refused_without_a_look_at_its_chemistry():
    ring, ones = np.column_stack([np.arange(400), np.roll(np.arange(400), 1)]), np.ones(400)
    giant = MoleculeGraph(np.zeros((400, 3)), "S" * 400, ones, ring, ones, bond_orders=ones)
    assert "too large" in reason(giant)
    assessed = replace(
        giant, model="random", assessments=(Assessment(0, giant.molecules[0].smiles, 0.7),)
    )
    (entry,) = predict_properties(assessed).molecules
    assert (entry.smiles, entry.confidence) == (None, 0.7)


def test_an_element_that_afmgraph_does_not_know_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.xyz.* holds Se\b"):
        predict_properties(written(tmp_path / "a.xyz", embedded("C[Se]c1ccccc1")))


def test_a_drawing_as_xyz_has_no_shape():
    molecule = embedded("CC(O)CCC=O")
    rdDepictor.Compute2DCoords(molecule, bondLength=1.3)
    assert "drawing" in reason(from_rdkit([molecule]))


@pytest.mark.parametrize(("scale", "words"), [(1.89, "Å long"), (0.1, "within 0.5 Å")])
def test_another_unit_is_a_distortion(scale, words):
    graph = from_rdkit([embedded(PHENOL)])
    assert words in reason(replace(graph, positions=scale * graph.positions))


def test_a_relaxation_that_turns_a_centre_over_is_not_used(monkeypatch):
    def mirror(molecule):
        image = Chem.Mol(molecule)
        image.GetConformer().SetPositions(-molecule.GetConformer().GetPositions())
        return image

    monkeypatch.setattr("afmgraph.properties.relax.relax", mirror)
    assert "stereoisomer" in reason(from_rdkit([embedded("C[C@H](O)CCC=O")]))


@given(st.floats(0, 1), st.integers(0, 1000), st.sampled_from(["", "random"]))
def test_any_distortion_gives_the_right_number_or_none(noise, seed, model):
    """Pyridine has one conformer, so there is one right number."""
    found, right = (
        predict_properties(scanned("c1ccncc1", each, seed, model=model), "qm9").molecules[0]
        for each in (noise**2, 0)
    )
    assert bool(found.models["qm9"].values) != bool(found.models["qm9"].reason)
    for name, value in found.models["qm9"].values.items():
        assert value.value == pytest.approx(right.models["qm9"].values[name].value, abs=0.01)
