import numpy as np
import pytest
import torch

from afmgraph.evidence import NO_ATOM
from afmgraph.grid import EMPTY
from afmgraph.reconstruct import detect
from afmgraph.reconstruct.peaks import find_peaks
from afmgraph_training.data.batch import Batch
from afmgraph_training.networks import create_networks
from afmgraph_training.networks.compact.points import find_points, sample_features
from afmgraph_training.networks.compact.step_batch import StepBatch

# O-C-H, and a deep carbon on its own.
POSITIONS = torch.tensor([[2.03, 3.1, 0], [3.3, 3.47, -0.23], [3.9, 4.4, -0.4], [6.5, 1.2, -1.4]])


@pytest.fixture
def batch():
    partners = torch.full((1, 4, 6), -1)
    partners[0, :3, :2] = torch.tensor([[1, -1], [0, 2], [1, -1]])
    torch.manual_seed(0)
    return Batch(
        images=torch.randn(1, 10, 48, 64),
        positions=POSITIONS[None],
        elements=torch.tensor([[5, 1, 0, 1]]),
        partners=partners,
        hydrogens=torch.tensor([[0, 1, 0, 0]]),
        degrees=torch.tensor([[1, 2, 1, 0]]),
        hidden=torch.tensor([[False, False, False, True]]),
    )


def test_training_finds_the_points_and_features_that_prediction_finds(batch):
    grid = batch.position_grid(~batch.hidden)
    points, found = find_points(grid)
    points = points[found][points[found][:, 0].argsort()]
    expected = find_peaks(grid[0].numpy())
    np.testing.assert_allclose(points, expected[expected[:, 0].argsort()], atol=0.01)
    np.testing.assert_allclose(points, POSITIONS[:3], atol=0.02)

    feature_map = torch.randn(1, 5, 24, 32)
    np.testing.assert_allclose(
        sample_features(feature_map, points[None], batch.images)[0],
        detect.sample_features(feature_map[0].numpy(), points.numpy(), (48, 64)),
        atol=1e-4,
    )


def test_step_batches_label_jittered_doubled_and_false_points(batch):
    false, double = torch.tensor([[7.0, 5, 0]]), POSITIONS[1:2] + 0.2
    points = torch.cat([false, POSITIONS[[2, 1]] + 0.05, double, POSITIONS[:1]])[None]
    found = torch.tensor([[True, True, True, True, False]])
    guesses = torch.zeros(1, 5, dtype=torch.long)
    step_batch = StepBatch.from_points(batch, points, found, torch.zeros(1, 5, 64), guesses)
    assert step_batch.labels.tolist() == [NO_ATOM, 0, 1, NO_ATOM]
    pairs = {(i, int(step_batch.neighbours[i, k])) for i, k in step_batch.bonds.nonzero().tolist()}
    assert pairs == {(1, 2), (2, 1)}
    assert step_batch.present.sum(dim=1).tolist() == [1, 3, 2, 2]


def test_a_step_ignores_its_place_in_the_frame_and_empty_slots():
    step = create_networks("compact", ["y"]).steps["y"]
    position, around = torch.randn(2, 3), torch.randn(2, 6, 3)
    features, others = torch.randn(2, 64), torch.randn(2, 6, 64)
    states = torch.tensor([[0, 1, 5, 4, EMPTY, EMPTY]] * 2, dtype=torch.int32)
    elements, bonds = step(position, features, around, others, states, torch.zeros(2, 6, 6))
    move = torch.tensor([40.0, -7, 0])
    moved_elements, moved_bonds = step(
        position + move, features, around[:, :4] + move, others[:, :4], states[:, :4],
        torch.zeros(2, 4, 4),
    )  # fmt: skip
    torch.testing.assert_close(moved_elements, elements, atol=1e-4, rtol=0)
    torch.testing.assert_close(moved_bonds, bonds[:, :4], atol=1e-4, rtol=0)


def test_a_peak_at_a_hidden_atom_is_not_punished(batch, monkeypatch):
    networks = create_networks("compact", ["y"])

    def grid_loss(drawn):
        logits = batch.position_grid(torch.tensor([drawn])).logit(1e-7)
        monkeypatch.setattr(
            networks.detector, "logits", lambda _: (logits, torch.zeros(1, 64, 2, 2))
        )
        return float(networks.losses(batch, "detector")["grid"])

    missing_one = grid_loss([True, True, False, False])
    assert grid_loss([True, True, True, False]) < 0.01 * missing_one
    assert grid_loss([True, True, True, True]) < 0.01 * missing_one


def test_the_grid_is_empty_where_nothing_was_measured(batch):
    batch.images[:, :, 20:] = 0
    grid, _ = create_networks("compact", ["y"]).detector(batch.images)
    assert grid[:, :, :20].all()
    assert not grid[:, :, 20:].any()
