import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from afmgraph.elements import ELEMENTS
from afmgraph.errors import InputError
from afmgraph_training.library import Library, Molecule
from afmgraph_training.library.store import split_of

FORMAT_1 = Path(__file__).with_name("library-format-1.npz")

CYANIDE = Molecule(
    name="N#CI",
    kind="flat",
    numbers=np.array([7, 6, 53]),
    positions=np.array([[-1.44, 0, 0], [-0.28, 0, 0], [1.72, 0, 0]]),
    charges=np.array([-0.2, 0.05, 0.15]),
    bonds=np.array([[0, 1], [1, 2]]),
    bond_orders=np.array([3.0, 1.0]),
)
WATER = Molecule(
    name="Wasser à 5 K",
    kind="water",
    numbers=np.array([8, 1, 1]),
    positions=np.array([[0, 0, 0.4], [0, 0.76, -0.2], [0, -0.76, -0.2]]),
    charges=np.array([-0.56, 0.28, 0.28]),
    bonds=np.array([[0, 1], [0, 2]]),
    bond_orders=np.array([1.0, 1.5]),
)


def assert_same(found, expected):
    assert (found.name, found.kind) == (expected.name, expected.kind)
    np.testing.assert_array_equal(found.numbers, expected.numbers)
    np.testing.assert_array_equal(found.bonds, expected.bonds)
    np.testing.assert_array_equal(found.bond_orders, expected.bond_orders)
    np.testing.assert_allclose(found.positions, expected.positions, atol=0.0051, rtol=0)
    np.testing.assert_allclose(found.charges, expected.charges, atol=0.00051, rtol=0)


@given(
    positions=arrays(float, (3, 3), elements=st.floats(-300, 300)),
    charges=arrays(float, 3, elements=st.floats(-3, 3)),
)
def test_saving_rounds_by_half_a_step_at_most(tmp_path_factory, positions, charges):
    path = tmp_path_factory.mktemp("library") / "molecules.npz"
    molecules = [replace(CYANIDE, positions=positions, charges=charges), WATER]
    Library.from_molecules(molecules).save(path)
    for found, expected in zip(Library.load(path), molecules, strict=True):
        assert_same(found, expected)
        assert found.positions.dtype == np.float32


@pytest.mark.parametrize("value", [400.0, np.nan])
def test_positions_that_cannot_be_stored_are_refused(tmp_path, value):
    library = Library.from_molecules([replace(WATER, positions=np.full((3, 3), value))])
    with pytest.raises(InputError, match="positions"):
        library.save(tmp_path / "molecules.npz")
    assert not list(tmp_path.iterdir())


def test_format_1_opens():
    library = Library.load(FORMAT_1)
    assert_same(library[0], CYANIDE)
    assert_same(library[-1], WATER)


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "later.npz", format_version=2)
    with pytest.raises(InputError, match="later release"):
        Library.load(tmp_path / "later.npz")


@pytest.mark.parametrize("content", [None, b"", b"text", FORMAT_1.read_bytes()[:900]], ids=range(4))
def test_a_missing_or_damaged_file_is_named(tmp_path, content):
    path = tmp_path / "broken.npz"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=r"broken\.npz"):
        Library.load(path)


def test_selection_and_element_counts():
    library = Library.from_molecules([CYANIDE, WATER, CYANIDE], ["b", "b", "b"])
    assert library.select(split_of("b"), "flat").tolist() == [0, 2]
    assert library.select(kind="sheet").tolist() == []
    counts = [
        {element: n for element, n in zip(ELEMENTS, row, strict=True) if n}
        for row in library.element_counts
    ]
    assert counts[:2] == [{"C": 1, "N": 1, "I": 1}, {"H": 2, "O": 1}]
    with pytest.raises(InputError, match="validation"):
        library.select("val")


def test_a_molecule_cannot_alter_its_library():
    with pytest.raises(ValueError, match="read-only"):
        Library.from_molecules([WATER])[0].positions[0] += 1


def test_splits_have_their_shares():
    shares = Counter(split_of(str(number)) for number in range(20_000))
    assert shares == pytest.approx({"train": 16_800, "validation": 800, "test": 2_400}, abs=150)


def test_reading_needs_numpy_alone():
    code = (
        "import sys; from afmgraph_training.library import Library; Library.load();"
        "assert not {'rdkit', 'tblite', 'scipy', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
