"""Values, their test errors and their doubts. No test here depends on how good the weights are."""

from dataclasses import replace

import numpy as np
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdDepictor
from scipy.spatial.transform import Rotation

from afmgraph import InputError, MoleculeGraph, predict_properties
from afmgraph.formats.chemical_files import from_rdkit
from afmgraph.graph import Alternative
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import NETWORK_FILE, SHIPPED_MODELS
from afmgraph.properties.model import PropertyModel
from afmgraph.properties.relax import relax, relaxed, shift
from afmgraph.reconstruct.bundle import checksum
from properties.specimens import PHENOL, altered_model, embedded, numbers, scanned, written

CHIRAL = "C[C@H](O)/C=C/C=O"


def predicted(source, model="qm9", **options):
    (molecule,) = predict_properties(source, model, **options).molecules
    (prediction,) = molecule.models.values()
    return prediction


def optimised():
    """A stand-in for a DFT geometry: bonds 1% longer than the force field's."""
    molecule = relax(embedded(PHENOL))
    molecule.GetConformer().SetPositions(1.01 * molecule.GetConformer().GetPositions())
    return molecule


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_reconstruction_gets_the_values_of_its_relaxed_molecule(name):
    expected = PropertyModel(name).network(network_inputs(relax(embedded(PHENOL))))
    prediction = predicted(scanned(PHENOL), name)
    assert numbers(prediction) == pytest.approx(expected, abs=0.01)
    assert prediction.relaxed_with == "MMFF94s"


@pytest.mark.parametrize("model", ["", "random"])
def test_every_shipped_value_has_its_unit_theory_and_error(model):
    (molecule,) = predict_properties(scanned(PHENOL, model=model)).molecules
    assert len(molecule.models["qm9"].values) == 11
    for prediction in molecule.models.values():
        assert prediction.tested_on
        assert all(v.unit and v.theory and v.test_error > 0 for v in prediction.values.values())
        assert all(v.interval[0] < v.value < v.interval[1] for v in prediction.values.values())


@pytest.fixture
def own_model(tmp_path):
    """Its error is 0.25 on given positions."""
    return altered_model(tmp_path / "own", geometry="given")


def test_errors_and_intervals_are_given_only_for_positions_like_the_tested_ones(own_model):
    def treatment(graph, **options):
        prediction = predicted(graph, own_model, **options)
        gap = prediction.values["gap"]
        return prediction.relaxed_with, gap.test_error, gap.interval is not None

    own, untested = from_rdkit([optimised()]), ("MMFF94s", None, False)
    assert treatment(own, as_given=True) == (None, 0.25, True)
    assert treatment(own) == untested
    assert treatment(from_rdkit([relax(optimised())]), as_given=True) == untested
    assert treatment(replace(own, model="random"), as_given=True) == untested
    assert "has not been measured" in str(predict_properties(own, own_model))


def test_positions_as_given_reach_the_network_unless_they_are_distorted(own_model):
    expected = PropertyModel(own_model).network(network_inputs(optimised()))
    found = predicted(from_rdkit([optimised()]), own_model, as_given=True)
    assert numbers(found) == pytest.approx(expected, abs=0.01)
    distorted = predicted(scanned(PHENOL, model=""), own_model, as_given=True)
    assert "does not look optimised" in distorted.reason


def test_a_model_of_relaxed_geometries_always_gets_one(tmp_path):
    folder = altered_model(tmp_path / "own", geometry="relaxed")
    prediction = predicted(from_rdkit([optimised()]), folder, as_given=True)
    assert (prediction.relaxed_with, prediction.values["gap"].test_error) == ("MMFF94s", 0.25)


SPRINGS = """
<ir_version: 8, opset_import: ["" : 17]>
springs (float[1,n,a] atoms, float[1,n,n,b] bonds, float[1,n,3] positions)
    => (float[1,1] values, float[1,n,3] forces) {
    squares = ReduceSumSquare<axes = [1, 2]>(positions)
    values = Flatten(squares)
    doubled = Add(positions, positions)
    forces = Neg(doubled)
}"""


def springs(folder, readout):
    """A model that ties each atom to the molecule's centre."""
    network = onnx.parser.parse_model(SPRINGS).SerializeToString()
    target = {"name": "e", "description": "E", "unit": "eV", "theory": "Hooke", "test_error": 0.25}
    changes = {"forces": True, "geometry": "given", "checksums": {NETWORK_FILE: checksum(network)}}
    altered_model(folder, targets=[target | {"readout": readout}], intervals=None, **changes)
    (folder / NETWORK_FILE).write_bytes(network)
    return folder


def test_a_model_of_forces_is_asked_about_the_very_positions(tmp_path):
    graph = scanned(PHENOL, model="")
    result = predict_properties(graph, springs(tmp_path / "own", "sum"))
    centred = graph.positions - graph.positions.mean(axis=0)
    assert np.array(result.molecules[0].models["own"].forces) == pytest.approx(
        -2 * centred, abs=1e-3
    )
    assert "The largest force" in str(result)


def test_a_share_of_wrong_signs_is_not_passed_off_as_an_error(tmp_path):
    value = predicted(scanned(PHENOL, model=""), springs(tmp_path / "own", "handed")).values["e"]
    assert (value.description, value.test_error) == ("E (wrong sign in 25% of tests)", None)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([1, -1]))
def test_the_frame_the_order_of_atoms_and_a_mirror_change_nothing(seed, mirror):
    molecule = embedded(CHIRAL)
    order = np.random.default_rng(seed).permutation(molecule.GetNumAtoms()).tolist()
    graph = from_rdkit([Chem.RenumberAtoms(molecule, order)])
    moved = mirror * Rotation.random(random_state=seed).apply(graph.positions) + seed
    expected = numbers(predicted(from_rdkit([molecule])))
    assert numbers(predicted(replace(graph, positions=moved))) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_relaxing_keeps_handedness_and_conformation(seed):
    true = relax(embedded(CHIRAL))
    noisy = Chem.Mol(true)
    noise = np.random.default_rng(seed).normal(0, 0.1, (true.GetNumAtoms(), 3))
    noisy.GetConformer().SetPositions(true.GetConformer().GetPositions() + noise)
    assert shift(true, relaxed(noisy)) < 0.01 < shift(true, noisy)


def test_a_drawing_gets_the_values_of_its_molecule(tmp_path):
    drawing = Chem.MolFromSmiles("c1ccncc1")
    rdDepictor.Compute2DCoords(drawing)
    result = predict_properties(written(tmp_path / "a.mol", drawing), "qm9", as_given=True)
    expected = predicted(from_rdkit([embedded("c1ccncc1")]))
    assert numbers(result.molecules[0].models["qm9"]) == pytest.approx(numbers(expected), abs=0.01)
    assert "drawing" in result.warnings[0]


def doubts(source):
    return " ".join(predict_properties(source, "xtb").molecules[0].doubts)


@pytest.mark.parametrize("suffix", [".json", ".xyz", ".sdf"])
def test_a_reconstruction_keeps_its_doubts_in_every_file(tmp_path, suffix):
    graph = scanned("Brc1ccc(O)cc1", 0.02, confidences=np.full(13, 0.4))
    on_oxygen = graph.bonds[graph.bonds[:, 0] == graph.elements.index("O")].max()
    graph = replace(graph, guessed=np.arange(13) == 0, inferred=np.arange(13) == on_oxygen)
    graph.save(path := tmp_path / f"a{suffix}")
    result = predict_properties(path)
    assert result.molecules[0].confidence == (None if suffix == ".xyz" else 0.4)
    for words in "confidence", "1 Br guessed", "Hydrogen on O was inferred":
        assert words in doubts(path)
    assert "radical" in result.warnings[-1]


def test_another_reading_of_the_scan_is_a_doubt():
    graph = scanned(PHENOL, alternatives=(Alternative(3, "Oc1ccncc1", 0.5),))
    assert doubts(graph) == "The scan also allows Oc1ccncc1."


def test_only_a_change_of_shape_is_a_doubt_of_a_sure_molecule():
    assert doubts(scanned(PHENOL)) == doubts(from_rdkit([embedded(PHENOL)])) == ""
    assert "Relaxing moved" in doubts(scanned("c1ccccc1-c1ccccc1"))


def test_each_record_of_an_sdf_file_has_its_entry_in_order(tmp_path):
    names = ["c1ccncc1", "[c]1ccccc1", "CCc1ccccc1"]
    result = predict_properties(written(tmp_path / "a.sdf", *map(embedded, names)), "qm9")
    first, radical, last = (each.models["qm9"] for each in result.molecules)
    assert [each.formula for each in result.molecules] == ["C5H5N", "C6H5", "C8H10"]
    for found, name in (first, names[0]), (last, names[2]):
        assert found == predicted(written(tmp_path / "one.sdf", embedded(name)))
    assert "radical" in radical.reason


def test_a_bad_record_is_named(tmp_path):
    path = written(tmp_path / "a.sdf", embedded(PHENOL), embedded("C[Se]C"))
    with pytest.raises(InputError, match=r"a\.sdf: record 2: .* holds Se\b"):
        predict_properties(path)


def test_an_empty_frame_has_no_entry():
    result = predict_properties(MoleculeGraph([], (), [], [], [], model="random"))
    assert (result.molecules, str(result)) == ((), "There is no molecule.")
