"""Real molecules: the PubChem records that come with the `chemicals` package."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import numpy as np
from rdkit import Chem, rdBase

from afmgraph.elements import ATOMIC_NUMBERS, ELEMENTS

_TABLES = ("chemical identifiers pubchem small.tsv", "chemical identifiers pubchem large.tsv")
_SMILES_COLUMN = 4

_USUAL = ATOMIC_NUMBERS[: ELEMENTS.index("B")]
_FOREIGN = Chem.MolFromSmarts("[" + ";".join(f"!#{number}" for number in _USUAL) + ",!0]")
_CANNOT_LIE_FLAT = Chem.MolFromSmarts("[X4&H0,X4&H1,X5,X6,S&X3,P&D3,N&D3&^3]")
_SATURATED = Chem.MolFromSmarts("[X4]")
_BIARYL = Chem.MolFromSmarts("a-!@a")

# How much likelier a record with one of these elements is to be drawn.
_ELEMENT_WEIGHTS = {"Si": 5.0, "P": 5.0, "I": 6.0, "Br": 3.5, "F": 2.5, "S": 1.5}


def flat_records(rng: np.random.Generator) -> Iterator[Chem.Mol]:
    """Conjugated molecules, with at most two methyl or methylene groups."""
    return (molecule for molecule in _records(rng, 5, 28) if can_lie_flat(molecule))


def biaryl_records(rng: np.random.Generator) -> Iterator[Chem.Mol]:
    """Conjugated molecules in which two aromatic rings share a single bond."""
    return (molecule for molecule in flat_records(rng) if molecule.HasSubstructMatch(_BIARYL))


def flat_ring_records() -> dict[str, Chem.Mol]:
    """All conjugated molecules with a ring, by the SMILES that a library names them with."""
    with rdBase.BlockLogs():
        return {
            Chem.MolToSmiles(molecule, isomericSmiles=False): molecule
            for molecule in _records(np.random.default_rng(0), 5, 60)
            if molecule.GetRingInfo().NumRings() and can_lie_flat(molecule)
        }


def solid_records(rng: np.random.Generator) -> Iterator[Chem.Mol]:
    """Small molecules that no surface would flatten."""
    return (molecule for molecule in _records(rng, 4, 18) if not can_lie_flat(molecule))


def can_lie_flat(molecule: Chem.Mol) -> bool:
    """Whether it is conjugated throughout, but for a methyl or methylene group or two."""
    saturated = len(molecule.GetSubstructMatches(_SATURATED))
    allowed = min(2, molecule.GetNumHeavyAtoms() // 6)
    return saturated <= allowed and not molecule.HasSubstructMatch(_CANNOT_LIE_FLAT)


def is_ordinary(molecule: Chem.Mol) -> bool:
    """Whether it is neutral and closed-shell, without boron, metals, rare elements or isotopes."""
    return (
        not molecule.HasSubstructMatch(_FOREIGN)
        and Chem.GetFormalCharge(molecule) == 0
        and not any(atom.GetNumRadicalElectrons() for atom in molecule.GetAtoms())
    )


def _records(rng: np.random.Generator, fewest: int, most: int) -> Iterator[Chem.Mol]:
    """Ordinary molecules of so many heavy atoms, shuffled, those with rare elements early."""
    table = _all_smiles()
    weights = [
        max((f for e, f in _ELEMENT_WEIGHTS.items() if e in smiles), default=1) for smiles in table
    ]
    for index in np.argsort(rng.exponential(size=len(table)) / weights):
        molecule = Chem.MolFromSmiles(table[index])
        if molecule and fewest <= molecule.GetNumHeavyAtoms() <= most and is_ordinary(molecule):
            yield molecule


@cache
def _all_smiles() -> list[str]:
    """Every record of one fragment."""
    folder = files("chemicals") / "Identifiers"
    smiles = {
        line.split("\t")[_SMILES_COLUMN]
        for table in _TABLES
        for line in (folder / table).read_text(encoding="utf-8").rstrip("\n").split("\n")
    }
    return sorted(text for text in smiles if "." not in text)
