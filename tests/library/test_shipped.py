"""What the shipped library promises."""

import json

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdDetermineBonds
from scipy.spatial.distance import pdist

from afmgraph.elements import COVALENT_RADII, ELEMENTS, element_indices
from afmgraph_training.library import KINDS, SPLITS, Library
from afmgraph_training.library.identity import BENCHMARK_MOLECULES, TEST_MOLECULES, connectivity_key
from afmgraph_training.library.store import split_of


@pytest.fixture(scope="module")
def library():
    return Library.load()


@pytest.fixture(scope="module")
def identities(library):
    """By entry, for all but the sheets, which their names do not describe."""
    return {
        index: connectivity_key(
            perceive(molecule.numbers, molecule.positions)
            if molecule.kind == "water"
            else Chem.MolFromSmiles(molecule.name)
        )
        for index, molecule in enumerate(library)
        if molecule.kind != "sheet"
    }


def perceive(elements, positions):
    """The molecule that has this geometry. Elements are symbols or atomic numbers."""
    molecule = Chem.RWMol()
    for element in map(str, elements):
        molecule.AddAtom(Chem.Atom(int(element) if element.isdigit() else element))
    conformer = Chem.Conformer(len(positions))
    conformer.SetPositions(np.array(positions, float))
    molecule.AddConformer(conformer)
    rdDetermineBonds.DetermineBonds(molecule, charge=0)
    return molecule


def test_size_and_mix(library, identities):
    assert len(set(identities.values())) >= 20_000
    assert all(len(library.select(split, kind)) for split in SPLITS for kind in KINDS)
    for kind in ("flat", "3D"):
        assert len(library.select("test", kind)) >= 1_000
        holders = (library.element_counts[library.select(kind=kind)] > 0).sum(axis=0)
        assert holders[: ELEMENTS.index("B")].min() >= 200


def test_a_split_follows_from_the_identity(library, identities):
    assert [split_of(identity) for identity in identities.values()] == [
        library.splits[index] for index in identities
    ]


def test_no_test_molecule_is_in_it(library, identities):
    assert TEST_MOLECULES.isdisjoint(identities.values())
    assert BENCHMARK_MOLECULES.isdisjoint(identities[i] for i in library.select(kind="surface"))


def test_the_outside_molecules_are_all_listed(shared_data):
    series = json.loads((shared_data / "experimental" / "series.json").read_text())
    molecules = [Chem.MolFromSmiles(entry["smiles"]) for entry in series.values()]
    for path in (shared_data / "reference").glob("*.npz"):
        with np.load(path) as stack:
            molecules.append(perceive(stack["numbers"], stack["positions"]))
    for path in (shared_data / "published").glob("*.xyz"):
        table = np.loadtxt(path, str, skiprows=2)
        molecules.append(perceive(table[:, 0], table[:, 1:4]))
    assert {connectivity_key(molecule) for molecule in molecules} == TEST_MOLECULES


def test_entries_are_neutral_and_centred_and_only_those_on_surfaces_are_radicals(library):
    def totals(values):
        return np.add.reduceat(values, library.atom_starts[:-1])

    assert (element_indices(library.numbers) >= 0).all()
    assert set(library.kinds[totals(library.numbers) % 2 == 1]) == {"surface"}
    assert abs(totals(library.charges)).max() < 0.1
    assert abs(totals(library.positions).T / np.diff(library.atom_starts)).max() < 0.006


def test_bonds_join_exactly_the_atoms_that_touch(library):
    for index in range(0, len(library), 7):
        molecule = library[index]
        radii = COVALENT_RADII[element_indices(molecule.numbers)]
        pairs = np.transpose(np.triu_indices(len(radii), 1))
        touching = pdist(molecule.positions) < 1.14 * radii[pairs].sum(axis=1)
        # Across a four-ring, large atoms touch without a bond.
        assert len(molecule.bonds) <= touching.sum() <= len(molecule.bonds) + 1, molecule.name
        assert set(map(tuple, molecule.bonds)) <= set(map(tuple, pairs[touching])), molecule.name


@pytest.mark.parametrize(("kind", "limit"), [("flat", 0.51), ("twisted", 2.21), ("sheet", 0.01)])
def test_molecules_on_a_surface_lie_in_the_xy_plane(library, kind, limit):
    molecules = (library[index] for index in library.select(kind=kind))
    assert max(np.ptp(each.positions[each.numbers > 1, 2]) for each in molecules) <= limit
