from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import center_of_mass

import afmgraph
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph.evidence import FAR, NO_ATOM, Evidence
from afmgraph.prepare import padded
from afmgraph.reconstruct.views import SYMMETRIES, View, mean_evidence

SPOT = np.array([3.1, 2.3])


def view_of_a_spot():
    y, x = 0.125 * np.indices((45, 70))
    image = 1e-6 + np.exp(-6 * ((x - SPOT[0]) ** 2 + (y - SPOT[1]) ** 2))
    return View.of(padded(np.tile(image, (10, 1, 1)).astype(np.float32), ()))


def evidence_of(points, p_carbon, pairs=(), p_pairs=()):
    p = np.zeros((len(points), NO_ATOM + 1))
    p[:, 1], p[:, NO_ATOM] = p_carbon, 1 - np.array(p_carbon)
    pairs, margins = np.array(pairs, int).reshape(-1, 2), np.full(len(p), FAR)
    return Evidence(np.array(points, float), p, pairs, np.array(p_pairs), margins, -1.25, -0.8)


def test_the_symmetries_all_differ_and_the_first_is_the_scan():
    view = view_of_a_spot()
    images = [view.mapped(each).prepared.images for each in SYMMETRIES]
    assert len({each.tobytes() for each in images}) == 8
    np.testing.assert_array_equal(images[0], view.prepared.images)


@given(st.integers(0, 7), st.lists(st.floats(-0.15, 0.15), min_size=4, max_size=4))
def test_points_come_back_to_where_their_pixels_were(turn, change):
    view = view_of_a_spot().cropped(slice(3, 44), slice(5, 60))
    view = view.mapped(np.eye(2) + np.reshape(change, (2, 2))).mapped(SYMMETRIES[turn])
    y, x = 0.125 * np.array(center_of_mass(view.prepared.images[0]))
    found = view.carried(evidence_of([(x, y, 0)], [1]), np.eye(2))
    np.testing.assert_allclose(found.points[0, :2], SPOT, atol=0.02)


def test_a_view_without_a_point_votes_for_no_atom_there():
    first = evidence_of([(0, 0, 0), (1.4, 0, 0)], [1, 0.8], [(0, 1)], [0.9])
    second = evidence_of([(5, 5, 0), (0.1, 0, 0)], [0.015, 1])
    mean = mean_evidence([first, second])
    np.testing.assert_allclose(mean.points, [(0.05, 0, 0), (1.4, 0, 0)], atol=1e-4)
    np.testing.assert_allclose(mean.p_heavy, [1, 0.4], atol=0.003)
    assert (mean.pairs.tolist(), mean.p_pairs.tolist(), mean.views) == ([[0, 1]], [0.9], 2)


@pytest.mark.slow
def test_the_answer_turns_with_the_scan():
    scan, model = afmgraph.read_scan(DEMO_SCAN), afmgraph.load_model()
    scan = replace(scan, df=scan.df[:, :128, :128])
    graph = model.predict(scan).seen()
    mirrored = model.predict(replace(scan, df=scan.df[..., ::-1])).seen()
    expected = graph.positions * (-1, 1, 1) + (127 * scan.pixel_size, 0, 0)
    distances = np.linalg.norm(mirrored.positions[:, None] - expected, axis=2)
    assert distances.shape[0] == distances.shape[1] > 6
    assert distances.min(axis=0).max() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("thorough", "views"), [(None, 8), (True, 8), (False, 1)])
def test_predict_many_has_the_default_of_predict_and_fast_is_recorded(thorough, views):
    scan, model = afmgraph.read_scan(DEMO_SCAN), afmgraph.load_model(thorough=thorough)
    graph = model.predict(scan)
    assert model.predict_many([scan])[0].to_dict() == graph.to_dict()
    assert (graph.evidence.views, graph.to_dict()["fast"]) == (views, views == 1)
