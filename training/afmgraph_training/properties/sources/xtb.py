"""The library's molecules, relaxed as a user's are, with GFN2-xTB's dipoles and gaps."""

from collections.abc import Iterator

import numpy as np
from rdkit import Chem
from scipy.constants import angstrom, c, e, physical_constants
from tblite.exceptions import TBLiteRuntimeError
from tblite.interface import Calculator

from afmgraph.errors import InputError
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import Target
from afmgraph.properties.relax import relax
from afmgraph_training.library import Library, Molecule
from afmgraph_training.properties.sources.molecules import HARTREE, place
from afmgraph_training.properties.store import Example, PropertySet

_BOHR = physical_constants["Bohr radius"][0] / angstrom
_DEBYE = 1e-21 / c / (e * angstrom)  # e Å
_ODDS = {"flat": 1.0, "twisted": 1.0, "3D": 0.15}  # of being drawn: people image flat molecules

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
    """Labels for `count` entries, less those that fail. They keep the library's splits."""
    data = "afmgraph's molecule library"
    return PropertySet.gather(xtb_examples(count, library), data, "relaxed", TARGETS)


def xtb_examples(count: int, library: Library) -> Iterator[Example]:
    entries = np.flatnonzero(np.isin(library.kinds, list(_ODDS)))
    odds = np.array([_ODDS[kind] for kind in library.kinds[entries]])
    turns = np.random.default_rng(0).exponential(1 / odds)
    for index in entries[np.argsort(turns)[:count]]:
        try:
            molecule = relax(library_molecule(library[index]))
            values, dipole = xtb_labels(molecule)
        except (InputError, TBLiteRuntimeError):
            continue
        yield Example(network_inputs(molecule), values, str(library.splits[index]), dipole=dipole)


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
