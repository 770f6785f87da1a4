"""Structures to simulate, from a file or from SMILES."""

import io
import os
from pathlib import Path
from typing import NamedTuple

import ase
import ase.io
import numpy as np
from ase.data import chemical_symbols
from rdkit import Chem, rdBase
from scipy.spatial import KDTree

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.errors import InputError
from afmgraph.formats.charges import gasteiger_charges, molecule_from_distances
from afmgraph.formats.conformers import surface_positions
from afmgraph.formats.files import PathLike, decoding, naming
from afmgraph.formats.xyz import atom_count, parse_plain_xyz

MAX_ATOMS = 10_000
MAX_BYTES = 50_000_000
_MIN_DISTANCE = 0.5  # Å; the shortest bond, in H₂, is 0.74 Å
_MAX_CHARGE = 4.0  # e


class Structure(NamedTuple):
    """Atoms in space."""

    positions: np.ndarray  # (n, 3) Å
    numbers: np.ndarray  # (n,) atomic numbers
    charges: np.ndarray  # (n,) partial charges, e


def read_structure(source: PathLike) -> Structure:
    """Read the structure file of this name or, if there is none, build the text as SMILES."""
    text = os.fspath(source)
    # Unlike Path.is_file, this accepts a SMILES that is too long to be a file's name.
    is_file = os.path.isfile(text)  # noqa: PTH113
    with naming(text if is_file or len(text) < 200 else f"{text[:60]}..."), rdBase.BlockLogs():
        return _read_file(Path(text)) if is_file else _from_molecule(_parse_smiles(text))


def _parse_smiles(text: str) -> Chem.Mol:
    # RDKit would take "C 60.xyz" for methane with a name, and "CÅ" for methane.
    is_one_word = text.isascii() and len(text.split()) == 1
    molecule = Chem.MolFromSmiles(text.strip(), sanitize=False) if is_one_word else None
    if molecule is None:
        raise InputError(
            "There is no such file, and it is not valid SMILES. Check the path or the SMILES."
        )
    _check_count(molecule.GetNumAtoms())
    try:
        Chem.SanitizeMol(molecule)
    except Chem.MolSanitizeException as error:
        raise InputError(
            f"There is no such file, and as SMILES it is no valid molecule ({error}). Correct it."
        ) from error
    Chem.AssignStereochemistry(molecule, cleanIt=True)
    return molecule


def _read_file(path: Path) -> Structure:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"The file is larger than the limit of {MAX_BYTES // 10**6} MB. "
            "Save the one structure as XYZ."
        )
    suffix = path.suffix.lower()
    if suffix in (".sdf", ".mol"):
        return _from_molecule(_read_mol(path))
    with decoding("a structure that ASE reads"):
        if suffix in (".xyz", ".extxyz"):
            atoms = _read_xyz(path)
        else:
            # ASE takes a relative name such as "postgres..." for the address of a database.
            atoms = next(ase.io.iread(path.resolve(), -1, do_not_split_by_at_sign=True))
    return _from_atoms(atoms)


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _read_xyz(path: Path) -> ase.Atoms:
    text = _read_text(path).strip()
    lines = text.split("\n")
    _check_count(atom_count(lines))
    if len(lines) > 1 and "Properties=" in lines[1]:
        return next(ase.io.iread(io.StringIO(text), -1, format="extxyz"))
    return parse_plain_xyz(lines)


def _read_mol(path: Path) -> Chem.Mol:
    with decoding("a MOL or SDF file"):
        records = Chem.SDMolSupplier()
        records.SetData(_read_text(path).rstrip() + "\n", removeHs=False)
        if len(records) > 1:
            raise InputError(f"The file holds {len(records)} molecules. Save the one to simulate.")
        if len(records) == 0 or records[0] is None:
            raise InputError(
                "RDKit finds no valid molecule in the file. Export it again, or as XYZ."
            )
        return records[0]


def _from_molecule(molecule: Chem.Mol) -> Structure:
    has_shape = molecule.GetNumConformers() > 0 and molecule.GetConformer().Is3D()
    molecule = Chem.AddHs(molecule if has_shape else Chem.RemoveHs(molecule), addCoords=has_shape)
    atoms = list(molecule.GetAtoms())
    numbers = np.array([atom.GetAtomicNum() for atom in atoms])
    _check_elements(numbers)
    positions = molecule.GetConformer().GetPositions() if has_shape else surface_positions(molecule)
    _check_positions(positions)
    if all(atom.HasProp("PartialCharge") for atom in atoms):
        charges = np.array([atom.GetDoubleProp("PartialCharge") for atom in atoms])
        return Structure(positions, numbers, _checked_charges(charges))
    return Structure(positions, numbers, gasteiger_charges(molecule))


def _from_atoms(atoms: ase.Atoms) -> Structure:
    positions, numbers = atoms.positions, atoms.numbers
    _check_elements(numbers)
    _check_positions(positions)
    columns = {**atoms.arrays, **getattr(atoms.calc, "results", {})}
    for name in ("charges", "charge", "initial_charges"):
        if name in columns:
            return Structure(positions, numbers, _checked_charges(columns[name]))
    molecule = molecule_from_distances(positions, numbers)
    return Structure(positions, numbers, gasteiger_charges(molecule))


def _check_count(count: int) -> None:
    if not 0 < count <= MAX_ATOMS:
        raise InputError(f"The structure has {count:,} atoms. Give between 1 and {MAX_ATOMS:,}.")


def _check_elements(numbers: np.ndarray) -> None:
    _check_count(len(numbers))
    if others := sorted(set(numbers[element_indices(numbers) < 0])):
        raise InputError(
            f"The structure holds {', '.join(chemical_symbols[number] for number in others)}. "
            f"afmgraph knows only {', '.join(ELEMENTS)}: remove other atoms, such as a substrate."
        )


def _check_positions(positions: np.ndarray) -> None:
    if not np.isfinite(positions).all():
        raise InputError("Some coordinates are NaN or infinite. Export the structure again.")
    distances = KDTree(positions).query(positions, k=2)[0][:, 1]
    if distances.min() < _MIN_DISTANCE:
        raise InputError(
            f"Atom {distances.argmin() + 1} is {distances.min():.2g} Å from another. "
            "Check that no atom is repeated and that the coordinates are in Å."
        )


def _checked_charges(charges: np.ndarray) -> np.ndarray:
    if not (np.abs(charges) <= _MAX_CHARGE).all():
        raise InputError(
            f"The charges reach {np.abs(charges).max():g}, so they are no partial charges in e. "
            "Correct or remove that column."
        )
    return charges.astype(float)
