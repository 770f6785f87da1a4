import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT
from afmgraph.evidence import FAR, NO_ATOM
from afmgraph.grid import EMPTY, WAITING
from afmgraph.reconstruct.build import MAX_STEP_BATCH, build, find_neighbours, find_turns
from afmgraph.reconstruct.bundle import Manifest, Neighbours
from afmgraph.reconstruct.detect import Detection
from reconstruct.drawing import ring_molecule

NEAREST = Neighbours(count=12, radius=3.2)
WEIGHTS = np.random.default_rng(0).normal(size=(7, NO_ATOM + 1))


def detected(points, features):
    return Detection(points, features, np.full(len(points), FAR))


def manifest(rule=NEAREST):
    return Manifest.model_construct(neighbours=rule)


def touchy_step(inputs):
    """A network whose answers turn on every input, but not on where the molecule lies."""
    states, bonds = inputs["neighbour_states"], inputs["neighbour_bonds"]
    distances = np.linalg.norm(inputs["neighbour_positions"] - inputs["position"][:, None], axis=2)
    messages = bonds @ (states + distances)[:, :, None] + inputs["neighbour_features"][:, :, :1]
    terms = np.sin(WEIGHTS[states] * distances[:, :, None] + messages)
    element_logits = (terms * (states != EMPTY)[:, :, None]).sum(axis=1) + inputs["features"]
    return element_logits, 2 * (2 - distances) + terms[:, :, 0]


def told_step(inputs):
    """Takes the features as element logits, and bonds what is closer than 1.6 Å."""
    distances = np.linalg.norm(inputs["neighbour_positions"] - inputs["position"][:, None], axis=2)
    return inputs["features"], np.where(distances < 1.6, np.log(9), -1000)


def told(points, *probabilities):
    table = [[p.get(name, 1e-12) for name in (*ELEMENTS, "none")] for p in probabilities]
    return detected(np.float32(points), np.log(table).astype(np.float32))


def scattered(count, seed, side=7):
    rng = np.random.default_rng(seed)
    points = rng.uniform([0, 0, -1], [side, side, 0], (count, 3))
    features = rng.normal(size=(count, NO_ATOM + 1)) + np.eye(NO_ATOM + 1)[-1] * 2
    return detected(points.astype(np.float32), features.astype(np.float32))


def one_at_a_time(detection, rule, turns):
    """The loop as the paper has it: p(element) of each point and p(bond) of each pair."""
    points, features = detection.points, detection.features
    states, bonds = np.full(len(points), WAITING), np.zeros((len(points),) * 2)
    p_elements, p_bonds = np.zeros((len(points), NO_ATOM + 1)), np.full(bonds.shape, np.nan)
    for point in turns.argsort():
        distances = np.linalg.norm(points - points[point], axis=1)
        near = distances.argsort()[1:]
        if rule:
            near = near[distances[near] < rule.radius][: rule.count]
        inputs = {
            "position": points[point],
            "features": features[point],
            "neighbour_positions": points[near],
            "neighbour_features": features[near],
            "neighbour_states": states[near],
            "neighbour_bonds": bonds[np.ix_(near, near)],
        }
        element_logits, bond_logits = touchy_step({k: v[None] for k, v in inputs.items()})
        p = p_elements[point] = softmax(element_logits[0])
        states[point] = EMPTY if p[-1] > 0.5 else np.bincount(GROUP_OF_ELEMENT, p[:-1]).argmax()
        for other, p_bond in zip(near, expit(bond_logits[0]), strict=True):
            if states[point] < WAITING and states[other] < WAITING:
                p_bonds[point, other] = p_bonds[other, point] = p_bond
                bonds[point, other] = bonds[other, point] = p_bond > 0.5
    return p_elements, p_bonds


@given(
    counts=st.lists(st.integers(0, 25), min_size=1, max_size=3),
    rule=st.sampled_from([NEAREST, Neighbours(count=3, radius=2), None]),
    setting=st.sampled_from([("random", 1), ("random", 4), ("y", 1), ("z", 1)]),
    seed=st.integers(0, 2**16),
)
def test_stepping_together_equals_one_atom_at_a_time(counts, rule, setting, seed):
    order, average = setting
    detections = [scattered(count, seed + index) for index, count in enumerate(counts)]
    built = build(detections, touchy_step, manifest(rule), order, average=average)

    for detection, evidence in zip(detections, built, strict=True):
        all_turns = find_turns(detection.points, rule, order, average)
        runs = [one_at_a_time(detection, rule, turns) for turns in all_turns]
        p = np.mean([run[0] for run in runs], axis=0)
        p_bonds = np.ma.masked_invalid([run[1] for run in runs]).mean(axis=0).filled(0)
        found = np.zeros(p_bonds.shape)
        found[tuple(evidence.pairs.T)] = evidence.p_pairs
        np.testing.assert_array_equal(evidence.points, detection.points)
        np.testing.assert_allclose(evidence.p_elements, p, atol=1e-4)
        np.testing.assert_allclose(found + found.T, p_bonds, atol=1e-4)


def test_deep_atoms_take_part_and_rejected_points_stay_as_evidence():
    points = [(0, 9, -0.9), (1, 9, 0), (1, 8, 0), (1.5, 7.9, 0)]
    detection = told(points, {"O": 1}, {"none": 0.6, "C": 0.4}, {"C": 1}, {"H": 1})
    calls = []
    [evidence] = build([detection], lambda i: calls.append(i) or told_step(i), manifest(), "y")
    assert calls[-1]["neighbour_states"][0, :4].tolist() == [1, EMPTY, 3, EMPTY]
    assert evidence.p_heavy == pytest.approx([1, 0.4, 1, 0], abs=1e-6)
    assert evidence.pairs[evidence.p_pairs > 0.5].tolist() == [[2, 3]]


def test_a_network_that_knows_fewer_elements_gives_none_of_the_others():
    detection = detected(np.zeros((1, 3), np.float32), np.log([[0.05] * 11 + [0.45]]))
    [evidence] = build([detection], told_step, manifest(), "y")
    assert evidence.p_elements[0] == pytest.approx([0.05] * 11 + [0, 0, 0.45])


def test_no_points_give_empty_evidence():
    [evidence] = build([scattered(0, 0)], told_step, manifest(), "random", average=2)
    assert (evidence.p_elements.shape, evidence.pairs.shape) == ((0, NO_ATOM + 1), (0, 2))
    assert build([], told_step, manifest(), "random") == []


def test_fixed_orders_go_by_decreasing_coordinate():
    points = np.array([(0, 1, -0.1), (0, 3, -0.5), (0, 2, 0)])
    assert find_turns(points, NEAREST, "y", 1).tolist() == [[2, 0, 1]]
    assert find_turns(points, NEAREST, "z", 1).tolist() == [[1, 2, 0]]


def test_random_orders_are_seeded_and_differ_from_each_other():
    turns = find_turns(ring_molecule(), NEAREST, "random", 5)
    np.testing.assert_array_equal(turns, find_turns(ring_molecule(), NEAREST, "random", 5))
    assert len(set(map(tuple, turns))) == 5


@given(shift=st.tuples(st.floats(0, 60), st.floats(0, 60)), seed=st.integers(0, 2**16))
def test_the_random_order_ignores_place_company_and_the_listing_of_points(shift, seed):
    points, features = ring_molecule(), scattered(12, seed).features
    [alone] = build([detected(points, features)], touchy_step, manifest(), "random")

    company = scattered(15, seed + 1)
    points = np.concatenate(
        [points + np.array([*shift, 0]), company.points + np.array([20, -20, 0])]
    )
    features = np.concatenate([features, company.features])
    listing = np.random.default_rng(seed).permutation(len(points))
    detection = detected(points[listing], features[listing])
    [together] = build([detection], touchy_step, manifest(), "random")
    own = together.p_elements[listing.argsort()[:12]]
    np.testing.assert_allclose(own, alone.p_elements, atol=1e-6)


def test_coincident_points_are_each_others_neighbours():
    assert find_neighbours(np.zeros((2, 3)), None).tolist() == [[1], [0]]


def test_a_large_sheet_needs_few_calls_of_bounded_size_and_the_stated_types():
    calls = []
    build([scattered(2000, 0, 70)], lambda i: calls.append(i) or told_step(i), manifest(), "random")
    sizes = [len(call["position"]) for call in calls]
    assert sum(sizes) == 2000
    assert max(sizes) == MAX_STEP_BATCH
    assert len(calls) < 100
    assert [array.dtype.name for array in calls[0].values()] == 4 * ["float32"] + [
        "int32",
        "float32",
    ]
