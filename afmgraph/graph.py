"""The result of a prediction: atoms and bonds, each with a confidence."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT, GROUPS
from afmgraph.errors import InputError

if TYPE_CHECKING:
    import ase
    from rdkit import Chem

    from afmgraph.scan import Placement, Scan

FORMAT_VERSION = 1
_DECIMALS = 4


@dataclass(frozen=True)
class Molecule:
    """A connected part of a graph."""

    atoms: tuple[int, ...]  # indices into the graph
    formula: str
    confidence: float  # that of its least certain atom or bond


@dataclass(frozen=True)
class Match:
    """How well a simulation of the graph reproduces its scan, and with which tip."""

    score: float  # up to 1
    height: float  # Å; the tip's fitted height in the closest image
    stiffness: float  # N/m


@dataclass(frozen=True, eq=False)
class MoleculeGraph:
    """The atoms seen in a scan and the bonds between them. Bonds have no order."""

    positions: np.ndarray  # (n, 3) Å, in the frame of the closest image
    elements: tuple[str, ...]  # (n,) symbols from ELEMENTS
    confidences: np.ndarray  # (n,) 0 to 1
    bonds: np.ndarray  # (m, 2) atom indices, i < j
    bond_confidences: np.ndarray  # (m,) 0 to 1
    model: str = ""
    warnings: tuple[str, ...] = ()
    placement: Placement | None = None  # the scan's
    match: Match | None = None  # set by `verify`

    def __post_init__(self) -> None:
        count, bond_count = len(self.elements), len(self.bonds)
        fields = {
            "positions": np.asarray(self.positions, float).reshape(count, 3),
            "elements": tuple(map(str, self.elements)),
            "confidences": np.asarray(self.confidences, float).reshape(count),
            "bonds": np.sort(np.asarray(self.bonds, np.int64).reshape(bond_count, 2), axis=1),
            "bond_confidences": np.asarray(self.bond_confidences, float).reshape(bond_count),
            "warnings": tuple(self.warnings),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)
        if unknown := set(self.elements) - set(ELEMENTS):
            raise ValueError(f"unknown elements {', '.join(sorted(unknown))}")
        first, second = self.bonds.T
        if ((first < 0) | (first == second) | (second >= count)).any():
            raise ValueError("a bond must join two different atoms of the graph")

    @property
    def groups(self) -> tuple[str, ...]:
        """The name of each atom's element group."""
        return tuple(GROUPS[GROUP_OF_ELEMENT[ELEMENTS.index(symbol)]] for symbol in self.elements)

    @property
    def molecules(self) -> list[Molecule]:
        """The connected parts, largest first."""
        from scipy.cluster.hierarchy import DisjointSet

        parts = DisjointSet(range(len(self.elements)))
        for first, second in self.bonds.tolist():
            parts.merge(first, second)
        weakest = self.confidences.copy()
        np.minimum.at(weakest, self.bonds[:, 0], self.bond_confidences)
        members = sorted(map(sorted, parts.subsets()), key=len, reverse=True)
        return [
            Molecule(
                tuple(atoms),
                hill_formula(self.elements[atom] for atom in atoms),
                float(weakest[atoms].min()),
            )
            for atoms in members
        ]

    def to_dict(self) -> dict[str, Any]:
        """The result in its JSON form, as described in docs/conventions.md."""
        atoms = zip(
            _rounded(self.positions),
            self.groups,
            self.elements,
            _rounded(self.confidences),
            strict=True,
        )
        bonds = zip(self.bonds.tolist(), _rounded(self.bond_confidences), strict=True)
        return {
            "format_version": FORMAT_VERSION,
            "model": self.model,
            "atoms": [
                {"position": position, "group": group, "element": element, "confidence": confidence}
                for position, group, element, confidence in atoms
            ],
            "bonds": [
                {"atoms": pair, "order": None, "confidence": confidence}
                for pair, confidence in bonds
            ],
            "molecules": [
                {
                    "atoms": list(molecule.atoms),
                    "smiles": None,
                    "formula": molecule.formula,
                    "confidence": _rounded(molecule.confidence),
                }
                for molecule in self.molecules
            ],
            "warnings": list(self.warnings),
        }

    @classmethod
    def from_dict(cls, result: Mapping[str, Any]) -> MoleculeGraph:
        """The inverse of `to_dict`. Keys that this release does not know are ignored."""
        try:
            version = result["format_version"]
            if version <= FORMAT_VERSION:
                atoms, bonds = result["atoms"], result["bonds"]
                return cls(
                    np.array([atom["position"] for atom in atoms]),
                    tuple(atom["element"] for atom in atoms),
                    np.array([atom["confidence"] for atom in atoms]),
                    np.array([bond["atoms"] for bond in bonds]),
                    np.array([bond["confidence"] for bond in bonds]),
                    result["model"],
                    result["warnings"],
                )
        except KeyError as error:
            raise InputError(f"This is not an afmgraph result: {error} is missing.") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"This is not an afmgraph result: {error}.") from error
        raise InputError(
            f"The result has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade afmgraph."
        )

    def to_ase(self) -> ase.Atoms:
        """The atoms, with their confidences in `arrays["confidence"]`."""
        import ase

        atoms = ase.Atoms(self.elements, self.positions)
        atoms.new_array("confidence", self.confidences)
        return atoms

    def to_rdkit(self) -> Chem.Mol:
        """Connectivity and one conformer: bonds of unspecified type, and no implicit hydrogens."""
        from rdkit import Chem

        molecule = Chem.RWMol()
        conformer = Chem.Conformer(len(self.elements))
        for symbol, position in zip(self.elements, self.positions.tolist(), strict=True):
            atom = Chem.Atom(symbol)
            atom.SetNoImplicit(True)
            conformer.SetAtomPosition(molecule.AddAtom(atom), position)
        for first, second in self.bonds.tolist():
            molecule.AddBond(first, second, Chem.BondType.UNSPECIFIED)
        molecule.AddConformer(conformer)
        molecule.UpdatePropertyCache(strict=False)
        Chem.GetSymmSSSR(molecule)
        return molecule.GetMol()

    def save(self, path: str | os.PathLike[str], scan: Scan | None = None) -> None:
        """Write .json, .xyz or .png, by the suffix. A picture has `scan` as its background."""
        from afmgraph.formats.results import write_results

        write_results([path], self, scan)


def hill_formula(elements: Iterable[str]) -> str:
    """Carbon, hydrogen, then the rest by alphabet; without carbon, all by alphabet."""
    counts = Counter(elements)
    leading = ("C", "H") if "C" in counts else ()
    symbols = sorted(counts, key=lambda symbol: (symbol not in leading, symbol))
    return "".join(f"{symbol}{counts[symbol] if counts[symbol] > 1 else ''}" for symbol in symbols)


def _rounded(values: np.ndarray | float) -> Any:
    return np.round(values, _DECIMALS).tolist()
