import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from afmgraph.reconstruct.detect import detect, sample_features
from reconstruct.drawing import draw_grid


@given(cells=st.sampled_from([(1, 1), (16, 24), (8, 12), (32, 48)]), seed=st.integers(0, 2**16))
def test_features_are_sampled_as_pytorch_samples_them(cells, seed):
    rng = np.random.default_rng(seed)
    feature_map = rng.normal(size=(5, *cells))
    points = rng.uniform(-0.5, 6.5, (20, 3))
    where = (points[:, :2] / 0.125 + 0.5) / [48, 32] * 2 - 1
    expected = torch.nn.functional.grid_sample(
        torch.tensor(feature_map)[None],
        torch.tensor(where)[None, None],
        padding_mode="border",
        align_corners=False,
    )
    found = sample_features(feature_map, points, (32, 48))
    np.testing.assert_allclose(found, expected[0, :, 0].T, atol=1e-6)


def test_peaks_in_the_padding_are_no_points():
    grid = draw_grid([(1, 2, -0.3), (3.6, 1, 0)], (32, 32))
    x_of_cell = np.broadcast_to((np.arange(16) * 2 + 0.5) * 0.125, (1, 1, 16, 16))
    points, features = detect(
        np.ones((10, 32, 32)), (30, 18), lambda _: (grid[None], x_of_cell), 0.7
    )
    np.testing.assert_allclose(points, [(1, 2, -0.3)], atol=1e-4)
    np.testing.assert_allclose(features, [[1]], atol=1e-4)


def test_nothing_is_found_where_nothing_was_measured_but_a_lost_line_costs_no_atom():
    grid, images = draw_grid([(1, 1, 0), (2, 3, 0)], (32, 32)), np.ones((10, 32, 32))
    images[:, 8] = images[:, 20:] = 0
    points, _ = detect(images, (32, 32), lambda _: (grid[None], np.ones((1, 1, 1, 1))), 0.7)
    np.testing.assert_allclose(points, [(1, 1, 0)], atol=1e-4)
