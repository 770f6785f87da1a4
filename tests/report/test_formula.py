from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdForceFieldHelpers

from afmgraph.report.formula import SKELETON, as_measured, depict, formula_drawing
from report.examples import flat, joined


def drawn(graph, index=0):
    (lines, *labels), _ = formula_drawing(graph, graph.molecules[index])
    return lines, {label.text: label.position for label in labels}


def laid_out(graph):
    heavy = np.array(graph.elements) != "H"
    bonds = np.flatnonzero(heavy[graph.bonds].all(axis=1))
    points = depict(graph, np.flatnonzero(heavy), bonds)
    return points, as_measured(graph.positions[heavy]), graph.bonds[bonds]


@given(st.floats(0, 6.3), st.booleans())
def test_formula_is_regular_and_lies_like_the_molecule(angle, mirrored):
    graph = flat("Clc1ccc(cc1)-c1cccc(c1)-c1ncccc1Br", angle=angle, mirrored=mirrored)
    noise = np.random.default_rng(0).normal(0, 0.08, graph.positions.shape)
    points, measured, bonds = laid_out(replace(graph, positions=graph.positions + noise))
    assert np.linalg.norm(points - measured, axis=1).max() < 0.4
    lengths = np.linalg.norm(points[bonds[:, 0]] - points[bonds[:, 1]], axis=1)
    np.testing.assert_allclose(lengths, 1.5, atol=0.01)


@pytest.mark.parametrize(("smiles", "distance"), [(r"Cl/C=C\Cl", 3.0), ("Cl/C=C/Cl", 3.97)])
def test_cis_and_trans_are_kept(smiles, distance):
    points, _, _ = laid_out(flat(smiles))
    assert np.linalg.norm(points[0] - points[3]) == pytest.approx(distance, abs=0.01)


@pytest.mark.parametrize("saddle", [0, 0.06])
def test_a_macrocycle_keeps_its_shape(saddle):
    porphine = "c1cc2cc3ccc(cc4ccc(cc5ccc(cc1n2)[nH]5)n4)[nH]3"
    molecule = Chem.AddHs(Chem.MolFromSmiles(porphine))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    rdForceFieldHelpers.UFFOptimizeMolecule(molecule)
    positions = molecule.GetConformer().GetPositions()
    positions -= positions.mean(axis=0)
    x, y, _ = np.linalg.svd(positions)[2] @ positions.T
    graph = replace(flat(porphine), positions=np.column_stack([x, y, saddle * (x**2 - y**2)]))
    points, measured, _ = laid_out(graph)
    assert np.linalg.norm(points - measured, axis=1).max() < 0.5


@pytest.mark.parametrize(
    ("smiles", "lines", "labels"),
    [
        ("c1ccccc1", 9, [set()]),
        ("O", 0, [{"H₂O"}]),
        ("C", 0, [{"CH₄"}]),
        ("[H][H]", 1, [{"H"}]),
        ("CC#N", 4, [{"N"}]),
        ("C=C=O", 4, [{"C", "O"}]),
        ("CN", 1, [{"NH₂"}, {"H₂N"}]),
        ("C[N+](=O)[O-]", 4, [{"N⁺", "O", "O⁻"}]),
    ],
)
def test_lines_and_labels(smiles, lines, labels):
    bonds, texts = drawn(flat(smiles))
    assert len(bonds.segments) == lines
    assert set(texts) in labels


def test_double_bonds_lie_inside_their_ring():
    lines, _ = drawn(flat("Cc1c(C)c(C)c(C)c(C)c1C"))
    middles = np.sort(np.linalg.norm(lines.segments.mean(axis=1), axis=1))
    assert middles[2] < 1.1 < middles[3] == pytest.approx(middles[8], abs=0.01)


def test_a_guess_has_a_question_mark_and_hydrogen_points_away(graph):
    _, labels = drawn(graph)
    assert set(labels) == {"Br?", "HO"}
    assert labels["HO"][0] < labels["Br?"][0]


def test_a_fragment_gets_no_double_bond_or_hydrogen_from_the_drawing():
    phenol = flat("Oc1ccccc1", centre=(20, 8))
    graph = joined([flat("c1ccc2ccccc2c1"), replace(phenol, bond_orders=[])])
    lines, labels = drawn(graph, 1)
    assert (len(lines.segments), lines.colour, set(labels)) == (7, SKELETON, {"O"})
