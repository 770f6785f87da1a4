"""The library's molecules, relaxed as a user's are, with GFN2-xTB's dipoles and gaps."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import chain

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdDistGeom
from scipy.constants import angstrom, c, e, physical_constants
from tblite.exceptions import TBLiteRuntimeError
from tblite.interface import Calculator

from afmgraph.errors import InputError
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import Target
from afmgraph.properties.relax import relax, relaxed
from afmgraph_training.library import Library, Molecule
from afmgraph_training.library.store import split_of
from afmgraph_training.properties.sources import small, unusual
from afmgraph_training.properties.sources.molecules import HARTREE, place
from afmgraph_training.properties.store import (
    UNUSUAL_TEST,
    UNUSUAL_VALIDATION,
    Example,
    PropertySet,
)

_BOHR = physical_constants["Bohr radius"][0] / angstrom
_DEBYE = 1e-21 / c / (e * angstrom)  # e Å
_ODDS = {"flat": 1.0, "twisted": 1.0, "3D": 0.15}  # of being drawn: people image flat molecules
# For each of these many entries: a small molecule, and a member of each unusual family.
_PER_SMALL, _PER_UNUSUAL = 4, 50
_MOST_UNUSUAL = 72
_REPEATS = 54  # of a molecule of one heavy atom, which has no analogues to be learnt from
_SMALL_SPLITS = {
    "train": "train",
    "test": f"{UNUSUAL_VALIDATION}/small",  # the larger share
    "validation": f"{UNUSUAL_TEST}/small",
}

TARGETS = (
    Target(
        name="dipole", description="Dipole moment", unit="D", theory="GFN2-xTB", readout="dipole"
    ),
    Target(name="gap", description="HOMO-LUMO gap", unit="eV", theory="GFN2-xTB", readout="gap"),
    *(
        Target(
            name=name,
            description=f"{name.upper()} energy, on xTB's own scale",
            unit="eV",
            theory="GFN2-xTB",
            readout="orbital",
        )
        for name in ("homo", "lumo")
    ),
)


def xtb_set(count: int, library: Library) -> PropertySet:
    """Labels for `count` entries, less those that fail. They keep the library's splits.

    Small and unusual molecules are added in proportion.
    """
    count = min(count, len(library))
    examples = chain(
        xtb_examples(count, library),
        small_examples(count // _PER_SMALL),
        unusual_examples(min(count // _PER_UNUSUAL, _MOST_UNUSUAL)),
    )
    return PropertySet.gather(examples, "afmgraph's molecule library", "relaxed", TARGETS)


def xtb_examples(count: int, library: Library) -> Iterator[Example]:
    entries = np.flatnonzero(np.isin(library.kinds, list(_ODDS)))
    odds = np.array([_ODDS[kind] for kind in library.kinds[entries]])
    turns = np.random.default_rng(0).exponential(1 / odds)
    for index in entries[np.argsort(turns)[:count]]:
        yield from _labelled(partial(_relaxed_entry, library[index]), str(library.splits[index]))


def small_examples(count: int) -> Iterator[Example]:
    rng = np.random.default_rng(0)
    for smiles in small.small_molecules()[:count]:
        if small.is_everyday(smiles):
            repeats = _REPEATS // max(1, small.heavy_atoms(smiles)) ** 2
            for example in _labelled(partial(embedded, smiles), "train"):
                yield from (_jittered(example, rng) for _ in range(repeats))
        else:
            yield from _labelled(partial(embedded, smiles), _SMALL_SPLITS[split_of(smiles)])


def unusual_examples(count: int) -> Iterator[Example]:
    """Up to `count` of each family."""
    sides = {UNUSUAL_VALIDATION: unusual.FITTED_FAMILIES, UNUSUAL_TEST: unusual.CHECKED_FAMILIES}
    for split, families in sides.items():
        for name, templates in families.items():
            for smiles in unusual.unusual_molecules(templates, count):
                yield from _labelled(partial(embedded, smiles), f"{split}/{name}")


def embedded(smiles: str) -> Chem.Mol:
    """One conformer, relaxed as a user's is."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    with rdBase.BlockLogs():
        if rdDistGeom.EmbedMolecule(molecule, maxAttempts=3, randomSeed=1, useRandomCoords=True):
            raise InputError(f"RDKit finds no shape for {smiles}.")
    return relaxed(molecule)


def _jittered(example: Example, rng: np.random.Generator) -> Example:
    """The example with noise of 1e-6 to 3e-3 Å, which breaks exact symmetry and no label."""
    jittered = copy(example)
    jittered.positions = rng.normal(example.positions, 10 ** rng.uniform(-6, -2.5))
    return jittered


def _relaxed_entry(entry: Molecule) -> Chem.Mol:
    return relax(library_molecule(entry))


def _labelled(make: Callable[[], Chem.Mol], split: str) -> list[Example]:
    """The labelled example, or none if xTB fails or the molecule is charged or a radical."""
    try:
        molecule = make()
        if Descriptors.NumRadicalElectrons(molecule) or Chem.GetFormalCharge(molecule):
            return []
        inputs = network_inputs(molecule)
        values, dipole = xtb_labels(molecule)
    except (InputError, TBLiteRuntimeError):
        return []
    return [Example(inputs, values, split, dipole=dipole)]


def library_molecule(entry: Molecule) -> Chem.Mol:
    """An entry with the bond orders and formal charges of its SMILES."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(entry.name))
    skeleton = Chem.RWMol()
    for number in entry.numbers.tolist():
        skeleton.AddAtom(Chem.Atom(number))
    for pair in entry.bonds.tolist():
        skeleton.AddBond(*pair)  # of unspecified order, which matches any
    order = molecule.GetSubstructMatch(skeleton)
    if len(order) != molecule.GetNumAtoms():
        raise InputError(f"The atoms of {entry.name} are not those of its name.")
    molecule = Chem.RenumberAtoms(molecule, order)
    place(molecule, entry.positions)
    return molecule


def xtb_labels(molecule: Chem.Mol) -> tuple[list[float], np.ndarray]:
    """The values of TARGETS, and the dipole (3,) in D."""
    numbers = np.array([atom.GetAtomicNum() for atom in molecule.GetAtoms()])
    calculator = Calculator("GFN2-xTB", numbers, molecule.GetConformer().GetPositions() / _BOHR)
    calculator.set("verbosity", 0)
    calculator.set("accuracy", 30)
    calculator.set("max-iter", 50)
    result = calculator.singlepoint()
    filled = round(result.get("orbital-occupations").sum() / 2)
    homo, lumo = result.get("orbital-energies")[filled - 1 : filled + 1] * HARTREE
    dipole = result.get("dipole") * _BOHR / _DEBYE
    return [float(np.linalg.norm(dipole)), lumo - homo, homo, lumo], dipole
