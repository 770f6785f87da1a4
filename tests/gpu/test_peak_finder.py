"""The passes of trt_plugins against the Python peak finder, on the host and on a GPU."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from afmgraph import AfmgraphError, InputError
from afmgraph.plugins import plugin_library
from afmgraph.reconstruct import peaks as python
from afmgraph.reconstruct.peaks import matching_voxels
from afmgraph_training.peaks import find_peaks
from reconstruct.drawing import draw_grid

SHAPES = [(1, 1), (2, 9), (4, 7), (16, 16), (35, 9), (8, 66), (33, 31), (48, 64), (17, 130)]
ROUNDING = 3e-6  # of a score


def random_grid(rng, shape):
    high = [shape[1] * 0.125 + 0.2, shape[0] * 0.125 + 0.2, 0.6]
    atoms = rng.integers(0, 4 + np.prod(shape) // 100)
    positions = rng.uniform([-0.3, -0.3, -1.7], high, (atoms, 3))
    grid = draw_grid(positions, shape, rng.uniform(0.1, 1.3, atoms))
    return grid + rng.normal(0, rng.choice([0.001, 0.05, 0.2]), grid.shape).astype(np.float32)


def listed(grids, device, *arguments, **options):
    points, counts = find_peaks(torch.as_tensor(grids).to(device), *arguments, **options)
    assert all(not rest[count:].any() for rest, count in zip(points, counts, strict=True))
    return [own[:count].numpy() for own, count in zip(points.cpu(), counts.cpu(), strict=True)]


def expected_points(grid, threshold=0.7):
    k, j, i = python.best_voxels(grid, threshold).T
    return python.find_peaks(grid, threshold)[np.lexsort((k, i, j))]


def same(found, expected):
    return found.shape == expected.shape and np.allclose(found, expected, atol=1e-3, rtol=0)


def hinges_on_rounding(grid, threshold):
    if not same(*(expected_points(grid, threshold + sign * ROUNDING) for sign in (-1, 1))):
        return True
    voxels, scores = matching_voxels(grid, threshold)
    regions = python.label_regions(voxels, grid.shape)
    two_best = [np.sort(scores[regions == region])[:2] for region in np.unique(regions)]
    return any((np.diff(pair) < ROUNDING).any() for pair in two_best)


def test_a_thousand_random_grids(device):
    rng = np.random.default_rng(0)
    peaks = undecided = 0
    for number in range(100):
        shape = (128, 128) if number == 0 else SHAPES[number % len(SHAPES)]
        grids = np.stack([random_grid(rng, shape) for _ in range(10)])
        grids = grids.astype(np.float16 if number % 2 else np.float32)
        frames = np.tile(shape, (10, 1))
        frames[5:] = rng.integers(1, np.add(shape, 1), (5, 2))
        threshold = rng.choice([0.3, 0.7, 0.7, 0.95])
        lists = listed(grids, device, threshold, frames=torch.from_numpy(frames))
        for grid, (rows, columns), found in zip(grids, frames, lists, strict=True):
            grid = grid[:, :rows, :columns].astype(np.float32)
            peaks += len(found)
            if not same(found, expected_points(grid, threshold)):
                assert hinges_on_rounding(grid, threshold)
                undecided += 1
    assert peaks > 2000
    assert undecided <= 3


def test_peaks_that_touch_are_one_until_they_part(device):
    distances = np.arange(0.3, 1.5, 0.05)[:, None] * [0.8, 0.48, -0.36]
    first = np.array([1.03, 1.01, -0.32])
    grids = np.stack([draw_grid([first, first + d], (28, 28), [0.6, 0.5]) for d in distances])
    lists = listed(grids, device)
    assert (len(lists[0]), len(lists[-1])) == (1, 2)
    assert all(same(found, expected_points(grid)) for found, grid in zip(lists, grids, strict=True))


def test_corners_and_edges_of_a_padded_frame(device):
    corners = [(x, y, z) for x in (0, 4.875) for y in (0, 3.875) for z in (-1.5, 0.4)]
    positions = np.array([*corners, (2.4, 0, -0.5), (0, 2.4, 0.4)])
    grid = np.pad(draw_grid(positions, (32, 40)), [(0, 0), (0, 16), (0, 8)], constant_values=np.nan)
    [found] = listed(grid[None], device, frames=torch.tensor([[32, 40]]))
    assert len(found) == len(positions)
    assert cdist(positions, found).min(axis=1).max() < 0.005


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_uniform_grids_have_no_peaks(device, dtype):
    grids = np.multiply.outer([0, 1, -1, np.nan, np.inf], np.ones((20, 24, 40))).astype(dtype)
    assert [len(found) for found in listed(grids, device)] == 5 * [0]
    assert listed(grids[:0], device) == []


@pytest.mark.parametrize("capacity", [1, 7, 35, 36])
def test_an_overflow_keeps_the_first_peaks_and_the_true_count(device, capacity):
    lattice = [(0.5 + 1.5 * i, 0.5 + 1.5 * j, -0.1 * i) for j in range(6) for i in range(6)]
    grids = np.stack([draw_grid(lattice, (72, 72)), draw_grid(lattice[8], (72, 72))])
    points, counts = find_peaks(torch.from_numpy(grids).to(device), capacity=capacity)
    assert counts.tolist() == [36, 1]
    np.testing.assert_allclose(points[0].cpu(), lattice[:capacity], atol=0.005)
    np.testing.assert_allclose(points[1, 0].cpu(), lattice[8], atol=0.005)


def test_any_layout_and_float_type_gives_the_same_bits(device):
    rng = np.random.default_rng(1)
    grids = torch.from_numpy(np.stack([random_grid(rng, (40, 56)) for _ in range(4)])).to(device)
    first = find_peaks(grids)
    assert first.counts.sum() > 0
    for other in (grids, grids.double(), grids.contiguous(memory_format=torch.channels_last)):
        assert all(map(torch.equal, find_peaks(other), first))


def test_on_gpu_it_can_be_captured_so_it_neither_allocates_nor_waits(cuda):
    rng = np.random.default_rng(2)
    grids = torch.from_numpy(np.stack([random_grid(rng, (64, 64)) for _ in range(8)])).cuda()
    expected = find_peaks(grids.flip(0))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = find_peaks(grids)
    grids.copy_(grids.flip(0))
    graph.replay()
    assert all(map(torch.equal, found, expected))


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((20, 8, 8), {}, InputError, "grids must be"),
        ((1, 19, 8, 8), {}, InputError, "grids must be"),
        ((1, 20, 8, 8), {"frames": torch.ones(2)}, InputError, "frames must be"),
        ((1, 20, 8, 8), {"capacity": 0}, InputError, "capacity"),
        ((1, 20, 8, 8), {"threshold": 1}, AfmgraphError, "between 0 and 1"),
        ((1, 20, 1, 8193), {}, AfmgraphError, "8,192 pixels"),
    ],
)
def test_bad_arguments(cpu, shape, options, error, message):
    with pytest.raises(error, match=message):
        find_peaks(torch.zeros(shape), **options)


def test_a_missing_library_says_how_to_build_it(tmp_path, monkeypatch):
    monkeypatch.setenv("AFMGRAPH_PLUGINS", str(tmp_path))
    with pytest.raises(AfmgraphError, match=r"libafmgraph_peaks_cuda\.so.*Build trt_plugins"):
        plugin_library("peaks_cuda")
