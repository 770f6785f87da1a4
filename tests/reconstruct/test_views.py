from dataclasses import replace

import numpy as np
import pytest

import afmgraph
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph.reconstruct.views import VIEWS

IMAGES = np.random.default_rng(0).random((2, 5, 7))


def test_the_views_all_differ_and_the_first_is_the_scan():
    assert len({view.of_images(IMAGES).tobytes() for view in VIEWS}) == 8
    np.testing.assert_array_equal(VIEWS[0].of_images(IMAGES), IMAGES)


@pytest.mark.parametrize("view", VIEWS)
def test_points_move_as_their_pixels_do(view):
    np.testing.assert_array_equal(view.undone(view.of_images(IMAGES)), IMAGES)
    points = np.array([[1, 3, 0], [6, 2, 1]])
    seen = view.of_images(IMAGES)
    places = [np.argwhere(seen == IMAGES[z, y, x])[0, ::-1] for x, y, z in points]
    np.testing.assert_array_equal(np.diff(view.of_points(points), axis=0), np.diff(places, axis=0))


def test_a_thorough_answer_turns_with_the_scan():
    scan, model = afmgraph.read_scan(DEMO_SCAN), afmgraph.load_model()
    scan = replace(scan, df=scan.df[:, :128, :128])
    graph = model.predict(scan).seen()
    mirrored = model.predict(replace(scan, df=scan.df[..., ::-1])).seen()
    expected = graph.positions * (-1, 1, 1) + (127 * scan.pixel_size, 0, 0)
    distances = np.linalg.norm(mirrored.positions[:, None] - expected, axis=2)
    assert distances.shape[0] == distances.shape[1] > 6
    assert distances.min(axis=0).max() < 0.02


def test_predict_is_thorough_and_predict_many_is_fast_by_default():
    scan, model = afmgraph.read_scan(DEMO_SCAN), afmgraph.load_model()
    fast, thorough = (afmgraph.load_model(thorough=each).predict(scan) for each in (False, True))
    assert model.predict(scan).to_dict() == thorough.to_dict() != fast.to_dict()
    assert model.predict_many([scan])[0].to_dict() == fast.to_dict()
