"""What the shipped model must keep doing on real images. docs/figures-of-merit.md has the rest."""

import json
from collections import Counter

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

import afmgraph


@pytest.fixture(scope="module")
def model():
    return afmgraph.load_model()


def measured(folder, name):
    """The scan, and its true molecule."""
    if (path := folder / f"measured/{name}.npz").exists():
        with np.load(path) as file:
            return afmgraph.read_scan(path), Chem.MolFromSmiles(str(file["smiles"]))
    settings = json.loads((folder / "experimental/series.json").read_bytes())[name]
    true = Chem.MolFromSmiles(settings.pop("smiles"))
    return afmgraph.read_scan(folder / "experimental" / name, **settings), true


@pytest.mark.parametrize("name", ["bcb", "ptcda", "BrITP_Cu111", "IBrTP_Au111"])
def test_the_formula_names_the_molecule_and_no_wrong_answer_is_sure(model, shared_data, name):
    scan, true = measured(shared_data, name)
    graph, smiles = model.predict(scan), Chem.MolToSmiles(true)
    assert all(each.confidence < 0.8 for each in graph.molecules if each.smiles != smiles)
    assert graph.with_knowledge(formula=CalcMolFormula(true)).molecules[0].smiles == smiles
    for wrong in ({"formula": "C16H10"}, {"candidates": ["c1ccc2ncccc2c1"]}, {"elements": "C,S"}):
        assert all(each.confidence < 0.8 for each in graph.with_knowledge(**wrong).molecules)


def test_most_molecules_of_a_network_are_the_one_species(model, shared_data):
    scan = afmgraph.read_scan(shared_data / "measured/dicyanoanthracene_network.sxm")
    graph = model.predict(scan, formula="C16H8N2")
    species = Counter(each.smiles for each in graph.molecules if each.smiles)
    assert species["N#Cc1c2ccccc2c(C#N)c2ccccc12"] > max(species.total() / 2, 9)


@pytest.mark.parametrize(
    ("name", "width"),
    [("instruments/sxm/01514.sxm", None), ("faults/Cu111.png", 16), ("faults/stm4.png", 16)],
)
def test_a_frame_without_bonds_says_so_and_has_no_sure_atom(model, shared_data, name, width):
    graph = model.predict(afmgraph.read_scan(shared_data / name, width=width))
    assert "resolves no bonds" in graph.warnings[0]
    assert graph.confidences.max(initial=0) <= 0.5
    assert not any(each.smiles for each in graph.molecules)


def test_boron_nitride_is_a_lattice_of_six_rings(model, shared_data):
    graph = model.predict(afmgraph.read_scan(shared_data / "instruments/sxm/hBN_series"))
    sizes = Counter(map(len, Chem.GetSSSR(graph.to_rdkit())))
    assert list(sizes) == [6]
    assert sizes[6] >= 5
