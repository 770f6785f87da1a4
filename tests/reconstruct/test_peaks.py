import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from afmgraph.reconstruct.peaks import best_voxels, find_peaks, label_regions, matching_voxels
from reconstruct.drawing import draw_grid, ring_molecule


def paper_scores(v):
    """Equation 2, voxel by voxel, with the paper's own constants."""
    d = np.array([7, 6, 6])  # voxels within 3σ = 0.75 Å
    z, y, x = np.mgrid[-7:8, -6:7, -6:7]
    t = np.exp(-((0.1 * z) ** 2 + (0.125 * y) ** 2 + (0.125 * x) ** 2) / (2 * 0.25**2))
    limits = [
        [(max(-half, -i), min(half, size - 1 - i)) for i in range(size)]
        for half, size in zip(d.tolist(), v.shape, strict=True)
    ]
    scores = np.empty(v.shape)
    for k, j, i in np.ndindex(v.shape):
        (rk, wk), (rj, wj), (ri, wi) = limits[0][k], limits[1][j], limits[2][i]
        patch = v[k + rk : k + wk + 1, j + rj : j + wj + 1, i + ri : i + wi + 1]
        template = t[7 + rk : 8 + wk, 6 + rj : 7 + wj, 6 + ri : 7 + wi]
        difference = patch - template
        scores[k, j, i] = np.vdot(difference, difference) / np.vdot(template, template)
    return scores


def paper_voxels(scores, threshold):
    """Equations 3 and 4."""
    labels, count = ndimage.label(scores < threshold, np.ones((3, 3, 3)))
    return set(ndimage.minimum_position(scores, labels, range(1, count + 1))) if count else set()


def assert_as_in_the_paper(grid, threshold):
    expected = paper_scores(grid)
    voxels, scores = matching_voxels(grid, threshold)
    np.testing.assert_allclose(scores, expected[tuple(voxels.T)], atol=1e-5)
    found = np.zeros(grid.shape, bool)
    found[tuple(voxels.T)] = True
    decided = np.abs(expected - threshold) > 1e-5
    np.testing.assert_array_equal(found[decided], (expected < threshold)[decided])
    assert set(map(tuple, best_voxels(grid, threshold))) == paper_voxels(expected, threshold)


@given(
    shape=st.sampled_from([(1, 1), (4, 7), (16, 16), (35, 9), (8, 66)]),
    atoms=st.integers(0, 8),
    noise=st.sampled_from([0.001, 0.05, 0.3]),
    threshold=st.sampled_from([0.2, 0.7, 0.95]),
    seed=st.integers(0, 2**16),
)
def test_peaks_are_those_of_the_papers_equations(shape, atoms, noise, threshold, seed):
    rng = np.random.default_rng(seed)
    high = [shape[1] * 0.125 + 0.2, shape[0] * 0.125 + 0.2, 0.6]
    positions = rng.uniform([-0.3, -0.3, -1.7], high, (atoms, 3))
    grid = draw_grid(positions, shape, rng.uniform(0.1, 1.3, atoms))
    assert_as_in_the_paper(grid + rng.normal(0, noise, grid.shape).astype(np.float32), threshold)


@given(share=st.floats(0.02, 0.4), seed=st.integers(0, 2**16))
def test_regions_are_26_connected(share, seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((6, 7, 9)) < share
    voxels = rng.permutation(np.argwhere(mask))
    found = label_regions(voxels, mask.shape)
    expected = ndimage.label(mask, np.ones((3, 3, 3)))[0][tuple(voxels.T)]
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_corners_edges_and_the_meeting_point_of_four_tiles():
    corners = [(x, y, z) for x in (0, 4.875) for y in (0, 4.875) for z in (-1.5, 0.4)]
    positions = np.array([*corners, (2.4, 0, -0.5), (0, 2.4, 0.4), (3.93, 3.94, -0.5)])
    grid = draw_grid(positions, (40, 40))
    assert_as_in_the_paper(grid, 0.7)
    found = find_peaks(grid)
    assert len(found) == len(positions)
    assert cdist(positions, found).min(axis=1).max() < 0.005


@pytest.mark.parametrize("z", [-1.5, -0.5])
@pytest.mark.parametrize(("height", "count"), [(0.162, 0), (0.165, 1)])
def test_the_faintest_peak_is_not_skipped(z, height, count):
    # S = (1 - height)², which is 0.7 at a height of 0.1633.
    assert len(find_peaks(draw_grid([(2, 2, z)], (32, 32), height))) == count


@given(seed=st.integers(0, 2**16), height=st.floats(0.3, 1.2))
def test_positions_are_far_finer_than_a_voxel(seed, height):
    rng = np.random.default_rng(seed)
    positions = ring_molecule(rng.uniform(0, 7)) + rng.uniform([3, 3, -1], [5, 5, 0])
    found = find_peaks(draw_grid(positions, (64, 72), height))
    assert found.shape == positions.shape
    assert cdist(positions, found).min(axis=1).max() < 0.005


def test_noise_moves_positions_little():
    positions = ring_molecule(0.3) + np.array([4.03, 4.06, -0.04])
    noise = np.random.default_rng(0).normal(0, 0.05, (20, 64, 64)).astype(np.float32)
    found = find_peaks(draw_grid(positions, (64, 64)) + noise)
    assert found.shape == positions.shape
    assert cdist(positions, found).min(axis=1).max() < 0.02


@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_a_uniform_grid_has_no_peaks(value):
    assert find_peaks(np.full((20, 40, 48), value, np.float32)).shape == (0, 3)
