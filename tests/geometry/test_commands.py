import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rdkit import Chem
from typer.testing import CliRunner

from afmgraph import MoleculeGraph, compare_molecules, measure_shape
from afmgraph.cli import app
from geometry.solids import c60, changed, graph_of, joined, molecule, turned, without


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = molecule("Brc1ccc2ccccc2c1", "random")
    for suffix in (".json", ".xyz", ".sdf"):
        before.save(f"a{suffix}")
        turned(without(before, 0), 140, (3, 1, 0)).save(f"b{suffix}")


def run(command, status=0):
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == status, result.output
    return result


def has_colour(path, colour):
    return (np.asarray(Image.open(path).convert("RGB")) == colour).all(axis=2).any()


@pytest.mark.parametrize("files", ["a.json b.json", "a.xyz b.sdf", "a.sdf b.xyz"])
def test_compare_prints_the_changes(files):
    result = run(f"compare {files}")
    assert ("no confidences" in result.stderr) == ("xyz" in files)
    lines = result.stdout.splitlines()
    assert lines[0] == "C10H7Br to C10H7: 2 changes"
    assert lines[1].split()[:2] == ["lost", "Br1"]
    assert lines[2].split() == ["bond", "broken", "Br1-C2", "in", "A"]


def test_compare_writes_json_and_a_picture():
    result = json.loads(run("compare a.json b.json --json -o c.json -o c.png").stdout)
    assert result == json.loads(Path("c.json").read_bytes())
    before, after = MoleculeGraph.load("a.json"), MoleculeGraph.load("b.json")
    bromine = {"index": 0, "element": "Br", "position": before.positions[0].tolist()}
    lost = {"kind": "lost", "before": [bromine], "after": [], "distance": None, "doubt": None}
    assert (result["format_version"], result["changed"], result["changes"][0]) == (1, True, lost)
    old, new = np.transpose(result["pairs"])
    matrix, shift = map(np.array, result["alignment"].values())
    assert after.positions[new] @ matrix.T + shift == pytest.approx(before.positions[old], abs=0.01)
    assert has_colour("c.png", (0xF0, 0x38, 0x38))  # the ring of a lost atom
    assert has_colour("c.png", (142, 67, 30))  # the bromine's dot in its layer


def test_shape_prints_values_with_units_and_writes_a_picture():
    Path("c60.xyz").write_text(Chem.MolToXYZBlock(c60().to_rdkit()))
    text = run("shape c60.xyz -o c60.svg").stdout
    for value in ("720.66 g/mol", "148.47 Å²", "161.67 Å³", "1241 m²/g", "7.40 g/cm³"):
        assert value in text
        assert value in Path("c60.svg").read_text(encoding="utf-8")
    flat = json.loads(run("shape a.json --json").stdout)
    assert (flat["whole"]["density"], flat["units"]["density"]) == (None, "g/cm³")


def test_a_drawing_is_measured_with_its_hydrogens_and_says_so():
    Path("benzene.mol").write_text(Chem.MolToMolBlock(Chem.MolFromSmiles("c1ccccc1")))
    result = run("shape benzene.mol")
    assert "78.11 g/mol" in result.stdout
    assert "2D drawing" in result.stderr


def test_odd_structures_have_pictures():
    nothing, atom = MoleculeGraph([], (), [], [], []), graph_of("C", [[0, 0, 0]])
    several = joined(molecule("O"), turned(molecule("O=C=O"), shift=(200, 0, 0)))
    for graph, views in ((nothing, 0), (atom, 3), (several, 9)):
        assert (
            sum("hull" in axes.get_label() for axes in measure_shape(graph).figure().axes) == views
        )
        assert len(compare_molecules(graph, nothing).figure().axes) >= 2
    figure = compare_molecules(c60(), changed(c60(), 0, elements="N")).figure()
    assert sum(len(axes.images) for axes in figure.axes) >= 14


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("shape missing.xyz", "missing.xyz: No such file"),
        ("shape a.json -o a.json", "overwrite an input"),
        ("compare a.json b.json -o b.json", "overwrite an input"),
        ("compare a.json b.json -o c.txt", "must end in"),
        ("compare a.json b.json --tolerance 5", "tolerance"),
    ],
)
def test_bad_input(command, cause):
    assert cause in run(command, status=2).stderr


@pytest.mark.slow
def test_from_two_scans_to_the_lost_bromine():
    """The use that `compare` serves, with the simulator and the shipped model."""
    before = molecule("Brc1cc(Cl)cc(Cl)c1")
    for name, graph in {"one": before, "two": turned(without(before, 0), 75)}.items():
        graph.save(f"{name}.xyz")
        run(f"simulate {name}.xyz -o {name}.npz")
        run(f"predict {name}.npz -o {name}.json")
    result = compare_molecules("one.json", "two.json")
    lost = [change.before[0] for change in result.changes if change.kind == "lost"]
    assert [result.before.groups[atom] for atom in lost] == ["halogen"]
