from dataclasses import replace

import ase
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdDepictor, rdDistGeom
from rdkit.Geometry import Point3D

from afmgraph import InputError, MoleculeGraph
from afmgraph.calibration import Calibration
from afmgraph.formats.molecules import read_molecule
from afmgraph.formats.structures import read_structure
from afmgraph.graph import Assessment
from afmgraph.knowledge import hill_formula


def embedded(smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    assert rdDistGeom.EmbedMolecule(molecule, randomSeed=1) == 0
    return molecule


def written(path, molecule):
    text = Chem.MolToXYZBlock if path.suffix == ".xyz" else Chem.MolToMolBlock
    path.write_text(text(molecule))
    return path


@pytest.mark.parametrize("suffix", [".xyz", ".sdf"])
@pytest.mark.parametrize(
    "smiles",
    [
        "Brc1ccc2ccccc2c1",
        "O=[N+]([O-])c1ccccn1",
        "[NH3+]CC(=O)[O-]",
        "CS(=O)(=O)CC#N",
        "C=C=CN=[N+]=[N-]",
        "C[N+]#[C-]",
        "C12C3C4C1C5C2C3C45",
        "COP(C)(=O)O",
        "c1cc[nH]c1",
        "O=C=O",
    ],
)
def test_a_file_gives_its_molecule(tmp_path, smiles, suffix):
    molecule = embedded(smiles)
    graph = read_molecule(written(tmp_path / f"a{suffix}", molecule))
    assert [part.smiles for part in graph.molecules] == [Chem.CanonSmiles(smiles)]
    assert graph.elements == tuple(atom.GetSymbol() for atom in molecule.GetAtoms())
    assert graph.positions == pytest.approx(molecule.GetConformer().GetPositions(), abs=1e-4)
    assert (graph.model, graph.warnings, any(graph.problems)) == ("", (), False)


@pytest.mark.parametrize("suffix", [".xyz", ".sdf"])
@pytest.mark.parametrize("smiles", ["[c]1ccccc1", "[c]1cc[c]cc1", "C[CH2]", "[CH2]N"])
def test_a_radical_is_not_completed(tmp_path, smiles, suffix):
    molecule = embedded(smiles)
    graph = read_molecule(written(tmp_path / f"a{suffix}", molecule))
    assert len(graph.elements) == molecule.GetNumAtoms()
    assert graph.molecules[0].smiles == Chem.CanonSmiles(smiles)


def test_an_xyz_without_hydrogens_is_no_molecule(tmp_path):
    graph = read_molecule(written(tmp_path / "a.xyz", Chem.RemoveHs(embedded("c1ccccc1"))))
    assert (graph.molecules[0].formula, graph.molecules[0].smiles) == ("C6", None)
    assert "no hydrogens" in graph.warnings[0]


def test_hydrogens_that_an_sdf_leaves_out_are_added_and_marked(tmp_path):
    graph = read_molecule(written(tmp_path / "a.sdf", Chem.RemoveHs(embedded("Clc1ccccc1"))))
    assert graph.molecules[0].smiles == "Clc1ccccc1"
    assert graph.inferred.tolist() == [False] * 7 + [True] * 5
    assert "5" in graph.warnings[0]


@pytest.mark.parametrize("label", ["2D", "3D"])
def test_a_drawing_gets_a_shape(tmp_path, label):
    molecule = Chem.MolFromSmiles("CC(C)(C)C")
    rdDepictor.Compute2DCoords(molecule)
    (tmp_path / "a.mol").write_text(Chem.MolToMolBlock(molecule).replace("2D", label))
    graph = read_molecule(tmp_path / "a.mol")
    assert hill_formula(graph.elements) == "C5H12"
    assert np.ptp(graph.positions[:5], axis=0).min() > 1.5
    assert "drawing" in graph.warnings[0]


@pytest.mark.parametrize("suffix", [".json", ".xyz", ".sdf"])
def test_a_result_comes_back_from_each_format(tmp_path, suffix):
    frame = Chem.CombineMols(embedded("Brc1ccccc1"), embedded("C[CH2]"), offset=Point3D(9, 0, 0))
    graph = read_molecule(written(tmp_path / "frame.xyz", frame))
    index = np.arange(len(graph.elements))
    result = replace(graph, model="random", guessed=index == 0, inferred=np.isin(index, [7, 8]))
    result.save(tmp_path / f"result{suffix}")
    read = read_molecule(tmp_path / f"result{suffix}")
    assert read.model
    assert read.molecules == result.molecules
    assert read.molecules[1].smiles == "[CH2]C"
    assert read.positions == pytest.approx(result.positions, abs=1e-4)
    assert (read.guessed == result.guessed).all()
    assert (read.inferred == result.inferred).all()
    assert read_molecule(result) is result
    graph.save(tmp_path / f"no-prediction{suffix}")
    assert read_molecule(tmp_path / f"no-prediction{suffix}").model == ""
    padded = (tmp_path / f"result{suffix}").read_text().replace("\n", " \r\n")
    (tmp_path / f"padded{suffix}").write_bytes(padded.encode())
    assert read_molecule(tmp_path / f"padded{suffix}").molecules == result.molecules


@pytest.mark.parametrize("suffix", [".xyz", ".sdf"])
@pytest.mark.parametrize(
    ("smiles", "molecules"),
    [
        ("c1ccccc1*c1ccccc1.*", ["*(c1ccccc1)c1ccccc1"]),
        ("c1ccccc1[Ag]c1ccccc1", ["c1ccccc1[Ag]c1ccccc1"]),
        ("c1ccccn1->[Cu]<-n1ccccc1", ["c1ccncc1", "c1ccncc1"]),
        ("B1c2ccccc2Bc2ccccc12", ["B1c2ccccc2Bc2ccccc12"]),
    ],
)
def test_boron_metals_and_stray_atoms_come_back(tmp_path, smiles, molecules, suffix):
    positions, numbers, _ = read_structure(smiles)
    ase.Atoms(numbers, positions).write(tmp_path / "a.xyz")
    graph = read_molecule(tmp_path / "a.xyz")
    graph.save(tmp_path / f"b{suffix}")
    read = read_molecule(tmp_path / f"b{suffix}")
    assert [each.smiles for each in read.molecules] == list(map(Chem.CanonSmiles, molecules))
    assert sorted(read.elements) == sorted(graph.elements)
    assert read.elements.count("*") == smiles.count("*")


def test_a_porphyrin_holds_its_metal_by_two_bonds(tmp_path):
    positions, numbers, _ = read_structure("C1=CC2=NC1=Cc1ccc3n1[Cu]n1c(ccc1=CC1=NC(=C3)C=C1)=C2")
    ase.Atoms(numbers, positions).write(tmp_path / "a.xyz")
    graph = read_molecule(tmp_path / "a.xyz")
    assert [(each.formula, each.problem) for each in graph.molecules] == [("C20H12CuN4", None)]
    assert (graph.bonds == graph.elements.index("Cu")).sum() == 2


@pytest.mark.parametrize("suffix", [".xyz", ".sdf"])
def test_structure_files_hold_true_lengths(tmp_path, suffix):
    true, calibration = (
        read_molecule(written(tmp_path / "a.sdf", embedded("c1ccncc1"))),
        Calibration(1.12, 1.03, 0.06),
    )
    result = replace(true, positions=calibration.undone(true.positions), calibration=calibration)
    result.save(tmp_path / f"b{suffix}")
    read = read_molecule(tmp_path / f"b{suffix}")
    assert read.positions == pytest.approx(true.positions, abs=1e-3)


def test_an_sdf_keeps_the_confidence_of_the_molecule(tmp_path):
    graph = read_molecule(written(tmp_path / "a.sdf", embedded("c1ccncc1")))
    assessed = replace(graph, model="random", assessments=(Assessment(0, "c1ccncc1", 0.4),))
    assessed.save(tmp_path / "b.sdf")
    assert read_molecule(tmp_path / "b.sdf").molecules[0].confidence == 0.4


@pytest.mark.parametrize("suffix", [".json", ".xyz"])
def test_a_result_without_atoms(tmp_path, suffix):
    MoleculeGraph([], (), [], [], [], model="random").save(tmp_path / f"a{suffix}")
    assert read_molecule(tmp_path / f"a{suffix}").elements == ()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xyz", None, "No such file"),
        ("a.json", None, "No such file"),
        ("a.npz", "", "afmgraph predict"),
        ("a.xyz", "1\n\nXe 0 0 0\n", "holds Xe. .* B and common metals"),
        ("a.xyz", "2\n\nC 0 0 0\nO 0 0 0.113\n", "in Å"),
        ("a.xyz", "1\n\nC 0 0 1e200\n", "coordinates"),
        ("a.sdf", "", "no valid molecule"),
        ("a.sdf", (Chem.MolToMolBlock(Chem.MolFromSmiles("C")) + "$$$$\n") * 2, "2 molecules"),
        ("a.json", "{}", "not an afmgraph result"),
    ],
)
def test_refusals(tmp_path, name, text, cause):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_molecule(tmp_path / name)


@given(st.integers(0, 2**32), st.integers(1, 14))
def test_any_cluster_of_atoms_is_read_as_it_is(tmp_path_factory, seed, count):
    rng = np.random.default_rng(seed)
    cells = rng.choice(27, count, replace=False)
    positions = 1.3 * np.transpose(np.unravel_index(cells, (3, 3, 3))) + 0.3 * rng.random(
        (count, 3)
    )
    elements = tuple(rng.choice(["H", "C", "C", "N", "O", "S", "P", "Cl"], count))
    rows = [f"{symbol} {x} {y} {z}" for symbol, (x, y, z) in zip(elements, positions, strict=True)]
    path = tmp_path_factory.mktemp("cluster") / "a.xyz"
    path.write_text("\n".join([str(count), "", *rows]))
    graph = read_molecule(path)
    assert graph.elements == elements
    assert graph.positions == pytest.approx(positions)
    assert all(bool(part.smiles) != bool(part.problem) for part in graph.molecules)
