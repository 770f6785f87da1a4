from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afmgraph import MoleculeGraph, measure_shape
from afmgraph.calibration import Calibration
from geometry.solids import c60, changed, graph_of, joined, molecule, rescanned, tumbled, turned

seeds = st.integers(0, 2**32)
CUBE = np.array(list(product((0, 3), repeat=3)))


@pytest.mark.parametrize(
    ("corners", "area", "volume"),
    [
        (CUBE, 54, 27),
        ([*CUBE, (1.5, 1.5, 1.5), (1.5, 1.5, 0)], 54, 27),
        (CUBE[[0, 3, 5, 6]], 18 * 3**0.5, 9),
        ([*2 * np.eye(3), *-2 * np.eye(3)], 16 * 3**0.5, 32 / 3),
    ],
)
def test_exact_solids(corners, area, volume):
    graph, _ = tumbled(graph_of("C" * len(corners), corners), np.random.default_rng(0))
    hull = measure_shape(graph).whole
    assert (hull.form, hull.area, hull.volume) == (
        "solid",
        pytest.approx(area),
        pytest.approx(volume),
    )


def test_c60():
    hull = measure_shape(c60(1.43)).whole
    area = 3 * (10 * 3**0.5 + (25 + 10 * 5**0.5) ** 0.5) * 1.43**2
    volume = (125 + 43 * 5**0.5) / 4 * 1.43**3
    assert (hull.area, hull.volume, hull.mass) == pytest.approx((area, volume, 720.66))
    assert hull.specific_area == pytest.approx(6022.14 * area / 720.66)
    assert hull.density == pytest.approx(1.660539 * 720.66 / volume)
    assert hull.notes == ()


@given(seeds)
def test_a_plane_has_two_faces_and_no_density_in_any_pose(seed):
    square, _ = tumbled(graph_of("CCCC", CUBE[:4]), np.random.default_rng(seed))
    hull = measure_shape(replace(square, positions=square.positions.round(4))).whole
    assert (hull.form, hull.volume, hull.density) == ("flat", 0, None)
    assert hull.area == pytest.approx(18, abs=0.01)


@pytest.mark.parametrize(
    ("elements", "form"), [("C", "point"), ("CO", "linear"), ("OCO", "linear")]
)
def test_lines_and_points(elements, form):
    graph = graph_of(elements, np.outer(range(len(elements)), (0.6, 0.7, 0.7)))
    hull = measure_shape(graph).whole
    assert (hull.form, hull.area, hull.volume, hull.density) == (form, 0, 0, None)


def test_a_slight_pucker_has_a_volume_but_no_density():
    ring = molecule("c1ccccc1")
    hull = measure_shape(changed(ring, 0, positions=ring.positions[0] + (0, 0, 0.05))).whole
    assert 0 < hull.volume < 0.5
    assert hull.density is None


@given(seeds)
def test_a_flat_prediction_gets_no_volume_from_its_errors(seed):
    true = molecule("c1cc2ccc3cccc4ccc(c1)c2c34")
    hull = measure_shape(rescanned(true, np.random.default_rng(seed))).whole
    assert (hull.form, hull.volume, hull.density) == ("flat", None, None)
    assert hull.area == pytest.approx(measure_shape(true).whole.area, rel=0.15)


def test_a_prediction_says_what_its_numbers_rest_on():
    graph = changed(changed(molecule("Cc1ccccc1Br", "random"), 7, guessed=True), 8, inferred=True)
    hull = measure_shape(graph).whole
    assert hull.density == pytest.approx(measure_shape(molecule("Cc1ccccc1Br")).whole.density)
    assert hull.notes == (
        "Mass and hull include 1 inferred H.",
        "The mass rests on guessed elements: Br.",
    )
    fragment = measure_shape(replace(graph, problems=("may go on",) * 15)).whole
    assert fragment.density is None
    assert "may go on" in fragment.notes[1]


def test_each_molecule_of_a_frame_has_its_own_hull():
    frame = joined(molecule("C"), turned(molecule("c1ccccc1"), shift=(9, 0, 0)))
    shape = measure_shape(frame)
    assert [hull.formula for hull in shape.molecules] == ["C6H6", "CH4"]
    assert shape.molecules[1].volume == pytest.approx(measure_shape(molecule("C")).whole.volume)
    assert shape.whole.formula == "C7H10"
    assert measure_shape(replace(frame, model="random")).whole is None


def test_no_atoms():
    shape = measure_shape(MoleculeGraph([], (), [], [], []))
    assert (shape.whole, shape.molecules, str(shape)) == (None, (), "No atoms, so no shape.")


@given(st.floats(0.3, 3), st.floats(0.9, 1.1), st.floats(-0.1, 0.1))
def test_the_hull_is_that_of_the_calibrated_atoms(scale, stretch, shear):
    true, calibration = molecule("c1ccncc1", "random"), Calibration(scale, stretch, shear)
    stated = replace(true, positions=calibration.undone(true.positions), calibration=calibration)
    assert measure_shape(stated).whole.area == pytest.approx(measure_shape(true).whole.area)


def test_a_metal_has_a_mass_only_with_its_name():
    named = molecule("c1ccccc1[Cu]c1ccccc1", "random")
    assert measure_shape(named).whole.mass == pytest.approx(217.76, abs=0.01)
    unnamed = replace(named, elements=[symbol.replace("Cu", "*") for symbol in named.elements])
    hull = measure_shape(unnamed).to_dict()["whole"]
    assert (hull["mass"], hull["specific_area"], hull["density"]) == (None, None, None)
    assert hull["area"] > 0


def test_a_scans_stray_atom_is_no_part_of_the_shape():
    ring = molecule("c1ccccc1", "random")
    shape = measure_shape(joined(ring, graph_of(["Br"], [(9, 0, 0)])))
    assert [each.formula for each in shape.molecules] == [shape.whole.formula] == ["C6H6"]
