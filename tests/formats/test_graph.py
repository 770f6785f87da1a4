import json
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from PIL import Image

from afmgraph import InputError, MoleculeGraph, Scan
from afmgraph.elements import ELEMENTS
from afmgraph.formats.results import write_results
from afmgraph.graph import hill_formula
from afmgraph.report.overlay import COLOURS, draw_graph
from afmgraph.report.summary import summarise

VERSION_1 = Path(__file__).parent / "data" / "result-1.json"
EMPTY = MoleculeGraph([], (), [], [], [], "random", ("No atoms were found.",))
GRAPH = MoleculeGraph(
    positions=[[8, 2, 0], [2, 5, 0], [3.2, 5, -0.1], [1, 5, 0]],
    elements=("Br", "C", "N", "H"),
    confidences=[0.5, 0.99, 0.9, 0.95],
    bonds=[[1, 2], [1, 3]],
    bond_confidences=[0.97, 0.8],
    model="random",
)


@st.composite
def graphs(draw):
    elements = draw(st.lists(st.sampled_from(ELEMENTS), max_size=12))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    count = len(elements)
    bonds = np.argwhere(np.triu(rng.random((count, count)) < 0.2, 1))
    positions = rng.normal(scale=10, size=(count, 3)).astype(np.float32)
    return MoleculeGraph(positions, elements, rng.random(count), bonds, rng.random(len(bonds)))


def test_version_1_is_what_is_written_and_still_opens():
    stored = json.loads(VERSION_1.read_text())
    assert GRAPH.to_dict() == stored
    assert MoleculeGraph.from_dict(stored | {"added_later": 1}).to_dict() == stored


def test_molecules_are_connected_parts_as_sure_as_their_weakest_member():
    parts = [(part.atoms, part.formula, part.confidence) for part in GRAPH.molecules]
    assert parts == [((1, 2, 3), "CHN", 0.8), ((0,), "Br", 0.5)]
    assert GRAPH.groups == ("halogen", "C/Si", "N/P", "H")


@pytest.mark.parametrize(
    ("elements", "formula"), [("Cl H Br C C Cl", "C2HBrCl2"), ("O H H", "H2O"), ("H Br", "BrH")]
)
def test_hill_formula(elements, formula):
    assert hill_formula(elements.split()) == formula


@given(graphs())
def test_any_graph_survives_json_and_conversion(graph):
    result = json.loads(json.dumps(graph.to_dict()))
    assert MoleculeGraph.from_dict(result).to_dict() == result
    members = [atom for molecule in result["molecules"] for atom in molecule["atoms"]]
    assert sorted(members) == list(range(len(graph.elements)))

    atoms, molecule = graph.to_ase(), graph.to_rdkit()
    assert tuple(atoms.symbols) == graph.elements
    np.testing.assert_array_equal(atoms.positions, graph.positions)
    assert tuple(atom.GetSymbol() for atom in molecule.GetAtoms()) == graph.elements
    assert not any(atom.GetTotalNumHs() for atom in molecule.GetAtoms())
    np.testing.assert_array_equal(molecule.GetConformer().GetPositions(), graph.positions)
    bonds = [[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] for bond in molecule.GetBonds()]
    assert bonds == graph.bonds.tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"atoms": [{}]}, "'position' is missing"),
        ({"atoms": [{"position": [0, 0, 0], "element": "Cu", "confidence": 1}]}, "Cu"),
        ({"bonds": [{"atoms": [0, 4], "confidence": 1}]}, "two different atoms"),
        ({"bonds": None}, "not an afmgraph result"),
    ],
)
def test_bad_result_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        MoleculeGraph.from_dict(GRAPH.to_dict() | change)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("graph", [GRAPH, EMPTY], ids=["atoms", "empty"])
def test_saved_files_are_valid(tmp_path, graph):
    for name in ("a.json", "a.XYZ", "a.png"):
        graph.save(tmp_path / name)
    assert json.loads((tmp_path / "a.json").read_text()) == graph.to_dict()
    atoms = ase.io.read(tmp_path / "a.XYZ")
    assert tuple(atoms.symbols) == graph.elements
    np.testing.assert_allclose(atoms.positions, graph.positions)
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.format == "PNG"


def test_failure_leaves_every_output_as_it_was(tmp_path):
    (tmp_path / "a.xyz").write_text("earlier")
    broken = replace(GRAPH, positions=np.full((4, 3), np.nan))
    with pytest.raises(ValueError, match="JSON"):
        write_results([tmp_path / "a.xyz", tmp_path / "a.json"], broken, None)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.xyz", "earlier")]


def test_picture_puts_atoms_and_the_closest_image_in_one_frame():
    df = np.zeros((2, 56, 80))
    df[1, 12:21, 60:69] = 1  # a bright spot under the bromine
    figure = draw_graph(GRAPH, Scan(df, 0.125, [0.1, 0]))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255

    def colour(axes, x, y):
        column, row = axes.transData.transform((x, y)).astype(int)
        return to_hex(pixels[row, column])

    image, overlay = figure.axes
    assert (colour(image, 8, 2), colour(image, 8, 5)) == ("#ffffff", "#000000")
    assert (colour(overlay, 8, 2), colour(overlay, 3.2, 5)) == (COLOURS["Br"], COLOURS["N"])
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["H", "C", "N", "Br", "confidence < 0.7"]


def test_summary():
    assert summarise(GRAPH, Scan(np.zeros((56, 80)), 0.125, [0])).splitlines() == [
        "4 atoms and 2 bonds from 1 height of 10.0 × 7.0 Å (model random)",
        "  CHN              confidence 0.80",
        "  Br               confidence 0.50",
    ]
