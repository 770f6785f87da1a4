"""What the shipped weights must do, on scans that another simulator made and on empty ones."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import afmgraph
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph_training.checkpoint import SHIPPED_WEIGHTS, load_checkpoint
from afmgraph_training.evaluation.folder import read_labelled
from afmgraph_training.evaluation.matching import match_atoms, same_graph
from afmgraph_training.evaluation.truth import true_graph


@pytest.fixture(scope="module")
def model():
    return afmgraph.load_model()


@pytest.mark.parametrize("order", ["random", "y", "z"])
def test_bcb_is_exactly_right(shared_data, order):
    labelled = read_labelled(shared_data / "reference/bcb.npz")
    assert same_graph(afmgraph.load_model(order).predict(labelled.scan), true_graph(labelled))


def test_the_atoms_of_flat_molecules_are_found(model, shared_data):
    true = predicted = matched = 0
    for path in (shared_data / "reference").glob("flat_*.npz"):
        labelled = read_labelled(path)
        truth, graph = true_graph(labelled).positions, model.predict(labelled.scan).positions
        true, predicted = true + len(truth), predicted + len(graph)
        matched += len(match_atoms(truth, graph)[0])
    assert matched / true >= 0.93
    assert (predicted - matched) / true <= 0.08


@pytest.mark.parametrize("shape", [(1, 128, 128), (3, 90, 200), (10, 128, 128)])
@pytest.mark.parametrize("blur", [0, 1])
def test_noise_has_no_atoms(model, shape, blur):
    df = gaussian_filter(np.random.default_rng(0).normal(size=shape), (0, blur, blur))
    graph = model.predict(afmgraph.Scan(df, 0.125, 0.1 * np.arange(len(df))))
    assert graph.elements == ()
    assert "No atoms" in graph.warnings[0]


def test_the_bundle_comes_from_the_trainable_weights():
    manifest, checkpoint = read_bundle(SHIPPED_BUNDLE).manifest, load_checkpoint(SHIPPED_WEIGHTS)
    assert manifest.samples_seen == checkpoint.samples_seen
    assert manifest.orders == tuple(checkpoint.networks.steps)
