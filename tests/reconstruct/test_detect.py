import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_closing, distance_transform_edt

from afmgraph.prepare import Prepared
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_manifest
from afmgraph.reconstruct.detect import detect_many, detect_with, sample_features
from afmgraph.reconstruct.tiles import LARGEST_CORE, MARGIN, tiles
from reconstruct.drawing import draw_grid

MANIFEST = read_manifest(SHIPPED_BUNDLE)
NO_FEATURES = np.ones((1, 1, 1, 1))


def detect(prepared, run_detector):
    return detect_many([prepared], run_detector, MANIFEST)[0]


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
    prepared = Prepared(np.ones((10, 32, 32)), (30, 18), ())
    found = detect(prepared, lambda _: (grid[None], x_of_cell))
    np.testing.assert_allclose(found.points, [(1, 2, -0.3)], atol=1e-4)
    np.testing.assert_allclose(found.features, [[1]], atol=1e-4)


def test_nothing_is_found_where_nothing_was_measured_but_a_lost_line_costs_no_atom():
    grid, images = draw_grid([(1, 1, 0), (2, 3, 0)], (32, 32)), np.ones((10, 32, 32))
    images[:, 8] = images[:, 20:] = 0
    found = detect(Prepared(images, (32, 32), ()), lambda _: (grid[None], NO_FEATURES))
    np.testing.assert_allclose(found.points, [(1, 1, 0)], atol=1e-4)


def test_points_near_the_frames_edge_or_unscanned_rows_have_small_margins():
    grid, images = draw_grid([(2, 3, 0), (4, 3, 0), (5.5, 4.5, 0)], (64, 64)), np.ones((10, 64, 64))
    images[:, 48:] = 0
    found = detect(Prepared(images, (64, 64), ()), lambda _: (grid[None], NO_FEATURES))
    np.testing.assert_allclose(found.margins[found.points[:, 0].argsort()], [2.125, 2.5, 1.5])


@given(rows=st.integers(1, 150), columns=st.integers(1, 150))
def test_the_cores_of_the_tiles_cover_a_frame_once(rows, columns):
    covered = np.zeros((16 * rows, 16 * columns), np.int8)
    for y, x in tiles(*covered.shape):
        covered[y.core, x.core] += 1
        assert max(covered[y.seen, x.seen].shape) <= LARGEST_CORE + 4 * MARGIN
    assert (covered == 1).all()


def test_points_on_and_around_a_seam_are_found_once():
    seam = 0.125 * next(tiles(96, 704))[1].core.stop
    points = [(seam + 0.1 * k, 6 + 1.2 * k, 0) for k in range(-4, 5)]
    sizes = []

    def echo(images):
        sizes.append(images.shape[-1])
        return images - 1, NO_FEATURES

    found = detect(Prepared(1 + draw_grid(points, (96, 704)), (96, 704), ()), echo)
    assert sizes == [432, 432]
    np.testing.assert_allclose(found.points[found.points[:, 1].argsort()], points, atol=1e-3)


@given(seed=st.integers(0, 2**16))
def test_margins_are_the_distance_transform_of_the_closed_mask(seed):
    rng, images = np.random.default_rng(seed), np.ones((10, 48, 64))
    for y, x, height, width in rng.integers(0, 40, (4, 4)):
        images[:, y : y + height, x : x + width // 3] = 0
    y, x = rng.integers(0, (48, 64), (40, 2)).T
    found = np.c_[x, y, 0 * x] / 8, np.ones((40, 1))
    [detection] = detect_with([Prepared(images, (48, 64), ())], lambda *_: [found], MANIFEST)
    closed = binary_closing(np.pad(images[0], 4), np.ones((5, 1)))
    expected = distance_transform_edt(binary_closing(closed, np.ones((1, 5))))[y + 4, x + 4] / 8
    np.testing.assert_allclose(detection.margins, expected[expected > 0].clip(max=2.5), rtol=1e-6)


def test_a_tile_in_which_nothing_was_measured_is_skipped():
    images, calls = 1 + draw_grid([(5, 6, 0)], (96, 704)), []
    images[..., 300:] = 0

    def echo(images):
        calls.append(images.shape)
        return (images - 1).clip(0), NO_FEATURES

    found = detect(Prepared(images, (96, 704), ()), echo)
    assert len(calls) == 1
    np.testing.assert_allclose(found.points, [(5, 6, 0)], atol=1e-3)
