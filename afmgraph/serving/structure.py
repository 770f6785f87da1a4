"""Whether two results, or a result and the user's true structure, show the same molecules.

They do if their atoms, hydrogens included, have the same element groups and the same bonds.
Positions, bond orders, charges and stereochemistry do not count.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from rdkit import Chem, rdBase

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT
from afmgraph.errors import InputError

MAX_TRUTH = 2000  # characters

_GROUP_OF_SYMBOL = dict(zip(ELEMENTS, GROUP_OF_ELEMENT.tolist(), strict=True))


class Structure(NamedTuple):
    groups: list[int]  # for each atom
    bonds: list[tuple[int, int]]


def from_result(result: Mapping[str, Any]) -> Structure:
    groups = [_GROUP_OF_SYMBOL[atom["element"]] for atom in result["atoms"]]
    return Structure(groups, [tuple(bond["atoms"]) for bond in result["bonds"]])


def from_smiles(smiles: str) -> Structure:
    smiles = smiles.lstrip("\ufeff").strip()
    if len(smiles) > MAX_TRUTH:
        raise InputError(f"truth has {len(smiles):,} characters; the limit is {MAX_TRUTH:,}.")
    # RDKit would stop at a space or an accent, and return the part before it.
    whole = all("!" <= character <= "~" for character in smiles)
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles) if smiles and whole else None
    if molecule is None:
        raise InputError(
            f"truth {smiles[:80]!r} is not a valid SMILES. Give all molecules of the frame, "
            "with '.' between them."
        )
    molecule = Chem.AddHs(molecule)
    symbols = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    if unknown := set(symbols) - set(ELEMENTS):
        raise InputError(
            f"truth holds {', '.join(sorted(unknown))}, which no model can name. "
            "Send the scan without it."
        )
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
    return Structure([_GROUP_OF_SYMBOL[symbol] for symbol in symbols], bonds)


def same(first: Structure, second: Structure) -> bool:
    if Counter(first.groups) != Counter(second.groups) or len(first.bonds) != len(second.bonds):
        return False
    return _canonical(first) == _canonical(second)


def _canonical(structure: Structure) -> str:
    # Dummy atoms have no valence to break, and their isotope carries the group.
    molecule = Chem.RWMol()
    for group in structure.groups:
        atom = Chem.Atom(0)
        atom.SetIsotope(1 + group)
        molecule.AddAtom(atom)
    for ends in structure.bonds:
        molecule.AddBond(*ends, Chem.BondType.SINGLE)
    return Chem.MolToSmiles(molecule)
