import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from afmgraph.elements import ELEMENTS
from afmgraph.prepare.channels import channel_weights, mix_channels, to_channels
from afmgraph.simulate import Tip, simulate
from afmgraph.simulate.model import LEVEL_SPACING
from afmgraph_training.data import imaging, placement
from afmgraph_training.data.labels import stack_labels
from afmgraph_training.data.ranges import SIMULATED_LEVELS, Ranges
from afmgraph_training.data.recordings import paper_recording, wide_recording
from afmgraph_training.data.sampler import MoleculeSampler
from afmgraph_training.data.scenes import Scene, paper_scene, wide_scene
from afmgraph_training.data.stream import DataConfig, batches
from afmgraph_training.data.test_sets import held_out_scans
from afmgraph_training.library import Library, Molecule

LIBRARY = Library.load()
SAMPLER = MoleculeSampler(LIBRARY, "train")
generators = st.integers(0, 10**6).map(np.random.default_rng)


def own_library(tmp_path, numbers, positions):
    molecule = Molecule(
        "own", "flat", np.array(numbers), np.array(positions, "f"), np.zeros(len(numbers)),
        np.array([[0, 1]]), np.ones(1),
    )  # fmt: skip
    Library.from_molecules([molecule]).save(tmp_path / "own.npz")
    return tmp_path / "own.npz"


@given(generators, st.sampled_from(["flat", "3D", "water", "twisted"]))
def test_turning_and_tilting_are_rigid(rng, kind):
    molecule = SAMPLER.draw(rng, kind)
    turned = placement.tilted(rng, placement.turned(rng, molecule))
    np.testing.assert_allclose(pdist(turned.positions), pdist(molecule.positions), atol=1e-4)


@given(generators)
def test_neighbours_never_overlap(rng):
    first, second = (SAMPLER.draw(rng, "flat") for _ in range(2))
    placed = placement.beside(rng, second, first.positions[:, :2], np.zeros(2))
    assert cdist(placed.positions[:, :2], first.positions[:, :2]).min() >= 2.29


@given(generators)
def test_wide_scenes_keep_their_bonds(rng):
    scene = wide_scene(rng, SAMPLER, 16.0, Ranges())
    lengths = np.linalg.norm(np.subtract(*scene.positions[scene.bonds.T]), axis=1)
    assert ((lengths > 0.7) & (lengths < 2.9)).all()
    assert np.isfinite(scene.sites).all()


@given(generators, st.integers(1, 15))
def test_every_oscillation_lies_within_the_simulated_levels(rng, count):
    recording = wide_recording(rng, 128, Ranges(heights=(count, count), amplitude=(0.2, 2)))
    assert len(recording.heights) == count
    # A constant force shifts no frequency, unless part of the sweep is missing.
    np.testing.assert_allclose(recording.weights.sum(axis=1), 0, atol=0.01)


def test_a_paper_sample_without_its_flaws_is_what_the_simulator_gives():
    rng = np.random.default_rng(1)
    scene, recording = paper_scene(rng, SAMPLER, 12.0, "flat"), paper_recording(rng, 96)
    recording.paper_noise, recording.cutouts[:], recording.drift[:] = 0.0, 0, 0
    recording.drift[9] = 3, -2
    forces = imaging.simulate_forces(imaging.stack_scenes([scene]), 96)
    images, _ = imaging.record(forces, imaging.stack_recordings([recording]), torch.Generator())

    closest = scene.tip[6] - (SIMULATED_LEVELS - 5.5) * LEVEL_SPACING
    scan = simulate(
        scene.positions, scene.numbers, scene.sites[:, 5], shape=(96, 96),
        heights=closest + recording.heights, tip=Tip(tilt=tuple(scene.tip[2:4])),
        potential="lennard-jones",
    )  # fmt: skip
    scan.df[9] = np.roll(scan.df[9], (-2, 3), axis=(0, 1))
    for ours, expected in zip(images[0, :, 4:-4, 4:-4], scan.df[:, 4:-4, 4:-4], strict=True):
        assert np.corrcoef(ours.ravel(), expected.ravel())[0, 1] > 0.999


def test_labels_follow_the_images_through_turns_and_mirrors(tmp_path):
    iodide = own_library(tmp_path, [53, 1], [[-2, 0, 0], [2, 0, 0]])
    config = DataConfig(own_molecules=iodide, own_share=1, paper_share=1, frames=[64], reuse=8)
    for batch in itertools.islice(batches(config, 1, [0], torch.device("cpu")), 15):
        smooth = torch.nn.functional.avg_pool2d(batch.images[:, :1], 5, 1, 2)
        row, column = divmod(int(smooth.argmax()), 64)
        assert batch.elements[0].tolist() == [ELEMENTS.index("I"), 0]
        assert (batch.positions[0, 0, :2] - 0.125 * torch.tensor([column, row])).norm() < 1.2


def test_deep_and_covered_atoms_are_hidden_but_those_near_the_cut_off_are_not():
    positions = [[4, 4, 0], [4.3, 4, -1], [6, 4, -0.9], [7, 4, -1.4], [7, 5, -3], [30, 4, 0]]
    bonds = np.array([[0, 1], [1, 2], [2, 3], [3, 4]])
    scene = Scene("", "3D", np.array(positions), np.array([8, 6, 6, 6, 1, 6]), bonds, None, None)
    labels = {name: value[0].tolist() for name, value in stack_labels([scene], 16.0).items()}
    assert labels["hidden"] == [False, True, False, True]
    assert labels["hydrogens"] == [0, 0, 0, 1]
    assert [sorted(set(row) - {-1}) for row in labels["partners"]] == [[1], [0, 2], [1, 3], [2]]


@settings(max_examples=10)
@given(generators, st.integers(1, 15))
def test_training_mixes_channels_as_prediction_does(rng, count):
    df, heights = rng.normal(5, 2, (count, 8, 8)).astype("f"), rng.uniform(0, 1.4, count)
    df[0, :3] = np.nan
    tensors = map(torch.tensor, (np.nan_to_num(df), 1 - np.isnan(df).astype("f")))
    mixed = mix_channels(*tensors, torch.tensor(channel_weights(heights)))
    np.testing.assert_allclose(mixed, to_channels(df, heights), atol=1e-4)


def test_held_out_scans_are_seeded_and_of_test_molecules():
    first, again = (list(held_out_scans("paper", count)) for count in (4, 2))
    assert [each.kind for each in first] == ["flat", "3D"] * 2
    np.testing.assert_array_equal(first[1].scan.df, again[1].scan.df)
    assert not {each.name for each in first} & set(LIBRARY.names[LIBRARY.select("train")])


@pytest.mark.parametrize("count", [1, 3])
def test_the_flat_sets_have_their_number_of_heights(count):
    for labelled in held_out_scans(f"wide-flat-{count}", 3, "validation"):
        assert (labelled.kind, len(labelled.scan.df)) == ("flat", count)
