"""What the shipped weights must keep doing on real images. docs/measured-scans.md has the rest."""

import json

import pytest
from rdkit import Chem

import afmgraph
from afmgraph_training.evaluation.skeletons import agreement, largest_part, ring_sizes


@pytest.fixture(scope="module")
def model():
    return afmgraph.load_model()


def predicted(model, folder, name):
    settings = json.loads((folder / "experimental/series.json").read_bytes())[name]
    true = Chem.MolFromSmiles(settings.pop("smiles"))
    graph = largest_part(
        model.predict(afmgraph.read_scan(folder / "experimental" / name, **settings))
    )
    return graph, agreement(graph.to_rdkit(), true)


def test_bcb_has_its_exact_skeleton(model, shared_data):
    assert predicted(model, shared_data, "BCB")[1].exact


@pytest.mark.parametrize("name", ["BrITP_Cu111", "IBrTP_Au111"])
def test_terphenyls_show_their_halogens_and_are_unsure_unless_right(model, shared_data, name):
    graph, found = predicted(model, shared_data, name)
    assert graph.groups.count("halogen") == 2
    assert found.bonds > 0.8
    assert found.exact or graph.molecules[0].confidence < 0.5


def test_boron_nitride_is_a_lattice_of_six_rings(model, shared_data):
    scan = afmgraph.read_scan(shared_data / "instruments/sxm/hBN_series")
    sizes = ring_sizes(model.predict(scan))
    assert list(sizes) == [6]
    assert sizes[6] >= 7
