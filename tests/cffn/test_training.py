"""From a set through `afmgraph train` and `afmgraph export` to ONNX Runtime."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import afmgraph
from afmgraph.cli import app
from afmgraph.errors import BundleError, InputError
from afmgraph.formats.chemical_files import from_rdkit
from afmgraph.properties.inputs import INPUTS, network_inputs
from afmgraph.properties.intervals import difficulty_of, half_widths
from afmgraph.properties.manifest import read_property_bundle
from afmgraph.properties.network import PropertyNetwork
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE
from afmgraph_training.checkpoint import SHIPPED_PROPERTY_WEIGHTS, load_checkpoint
from afmgraph_training.config import PropertyConfig, read_config
from afmgraph_training.properties.store import PropertySet
from cffn.specimens import molecule, springs

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("format-1")
NETWORK = "[network]\nlayers = 1\nwidth = 16\nchannels = 4\nedge_channels = 4"


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result.output


def config(folder, dataset, samples, more=NETWORK):
    dataset.save(folder / "set.npz")
    (folder / "config.toml").write_text(
        f"architecture = 'cffn'\noutput = '{folder / 'run'}'\ndataset = '{folder / 'set.npz'}'\n"
        f"device = 'cpu'\n{more}\n[[stages]]\ntrain = 'joint'\nminutes = 10\n"
        f"samples = {samples}\nbatch_size = 12\nlearning_rate = 2e-2\n"
    )
    return folder / "config.toml"


def test_a_paused_run_resumes_learns_forces_and_gives_them_without_torch(tmp_path):
    dataset = springs(forces=True)
    path, weights = (
        config(tmp_path, dataset, 960, f"{NETWORK}\npair_potential = true"),
        tmp_path / "run/weights.safetensors",
    )
    assert "Paused" in run("train", path, "--minutes", 0)
    assert load_checkpoint(weights).networks.card.force_error is None
    assert "Finished" in run("train", path)
    run("export", weights, "-o", tmp_path / "model")

    network = PropertyNetwork(read_property_bundle(tmp_path / "model"))
    assert (network.manifest.samples_seen, network.manifest.test_molecules) == (960, 12)
    tests = dataset.select("test")  # of two sizes
    misses = [
        network.run(dataset.inputs(index))["forces"] - dataset.padded(index[None])["forces"][0]
        for index in tests
    ]
    error = np.abs(np.concatenate(misses)).mean()
    assert error == pytest.approx(network.manifest.force_error, rel=0.02)
    assert error < 0.5 * np.abs(dataset.forces).mean()
    with pytest.raises(InputError, match="at most 6 atoms"):
        network.run(network_inputs(molecule("CC")))


def test_fine_tuning_keeps_the_trunk_and_takes_the_new_targets(tmp_path):
    run("train", config(tmp_path, springs(), 12, "start_from = 'qm9'"))
    before = load_checkpoint(SHIPPED_PROPERTY_WEIGHTS["qm9"])
    after = load_checkpoint(tmp_path / "run/checkpoint.safetensors")
    assert after.samples_seen == before.samples_seen + 12
    old, new = (each.networks.trunk.embed.weight for each in (before, after))
    assert 0 < (new - old).abs().max() < 0.01
    (energy,) = after.networks.card.targets
    assert energy.name == "energy"
    dataset = PropertySet.load(tmp_path / "set.npz")
    batch = dataset.padded(dataset.select("test"))
    values = after.networks(*(torch.from_numpy(batch[key]) for key in INPUTS)).detach().numpy()
    assert energy.test_error == pytest.approx(np.abs(values - batch["values"]).mean(), rel=0.01)


def test_a_set_with_enough_validation_molecules_gives_intervals_that_hold(tmp_path):
    dataset = springs(count=600)
    splits = np.repeat(["train", "validation", "test"], [100, 300, 200])
    run("train", config(tmp_path, replace(dataset, splits=splits), 48))
    run("export", tmp_path / "run/weights.safetensors", "-o", tmp_path / "model")
    network, held = PropertyNetwork(read_property_bundle(tmp_path / "model")), []
    for index in range(400, 600):
        outputs = network.run(inputs := dataset.inputs(index))
        difficulty = difficulty_of(inputs, outputs, network.manifest.targets)
        width = half_widths(difficulty, network.manifest.intervals)["energy"]
        held.append(abs(outputs["values"][0] - dataset.values[index, 0]) <= width)
    assert np.mean(held) >= 0.9


def test_a_run_refuses_weights_and_sets_that_are_not_its_own(tmp_path):
    other_size = config(tmp_path, springs(), 24, f"start_from = 'qm9'\n{NETWORK}")
    assert "[network]" in run("train", other_size, status=2)
    run("train", config(tmp_path, springs(), 24), "--minutes", 0)
    assert "another set" in run("train", config(tmp_path, springs(forces=True), 24), status=2)
    (tmp_path / "set.npz").write_text("no archive")
    assert "set.npz" in run("train", tmp_path / "config.toml", status=2)


@pytest.mark.parametrize("name", SHIPPED_PROPERTY_WEIGHTS)
def test_a_shipped_bundle_is_its_shipped_weights_and_halves_the_linear_error(name):
    checkpoint = load_checkpoint(SHIPPED_PROPERTY_WEIGHTS[name])
    network = PropertyNetwork(read_property_bundle(name))
    assert network.manifest.targets == checkpoint.networks.card.targets
    assert all(each.test_error < each.baseline_error / 2 for each in network.manifest.targets)
    inputs = network_inputs(molecule("C[C@H](N)c1ccco1"))
    expected = checkpoint.networks(*(torch.from_numpy(inputs[key])[None] for key in INPUTS))[0]
    assert list(network(inputs).values()) == pytest.approx(expected.tolist(), rel=1e-3, abs=1e-3)
    assert network(inputs) == network(network_inputs(molecule("C[C@H](N)c1ccco1", np.negative)))


def test_a_bundle_of_format_1_gives_values_without_intervals():
    (entry,) = afmgraph.predict_properties(
        from_rdkit([molecule("CO")]), STORED / "bundle"
    ).molecules
    assert entry.models["bundle"].values["energy"].interval is None


def test_files_of_format_1_still_open_and_export_replaces_a_bundle(tmp_path):
    dataset = PropertySet.load(STORED / "set.npz")
    shutil.copytree(STORED / "bundle", tmp_path / "bundle")
    stored = PropertyNetwork(read_property_bundle(tmp_path / "bundle"))(dataset.inputs(0))
    assert stored == {"energy": pytest.approx(0.03845, abs=1e-5)}
    run("export", STORED / "weights.safetensors", "-o", tmp_path / "bundle")
    exported = PropertyNetwork(read_property_bundle(tmp_path / "bundle"))(dataset.inputs(0))
    assert exported == pytest.approx(stored, abs=1e-4)


def test_each_kind_of_bundle_is_refused_as_the_other_and_when_damaged(tmp_path):
    with pytest.raises(BundleError, match="model of properties, not graphs"):
        afmgraph.load_model(STORED / "bundle")
    with pytest.raises(BundleError, match="model of graphs, not properties"):
        read_property_bundle(SHIPPED_BUNDLE)
    shutil.copytree(STORED / "bundle", tmp_path / "bundle")
    (tmp_path / "bundle/properties.onnx").write_bytes(b"")
    with pytest.raises(BundleError, match="damaged"):
        read_property_bundle(tmp_path / "bundle")


def test_the_supplied_configs_are_valid():
    paths = list((Path(__file__).parents[2] / "training/configs").glob("cffn-*.toml"))
    assert len(paths) == 3
    assert all(isinstance(read_config(path), PropertyConfig) for path in paths)
