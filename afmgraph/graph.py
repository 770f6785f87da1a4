"""The result of a prediction: atoms and bonds, each with a confidence."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT, GROUPS

if TYPE_CHECKING:
    import ase
    from rdkit import Chem

    from afmgraph.scan import Placement, Scan


@dataclass(frozen=True)
class Alternative:
    """Another structure that the image allows for a molecule."""

    atom: int  # one of the molecule's, which stands for it
    smiles: str
    odds: float  # its probability over that of the molecule as given


@dataclass(frozen=True)
class Molecule:
    """A connected part of a graph."""

    atoms: tuple[int, ...]  # indices into the graph
    formula: str  # inferred hydrogens included
    confidence: float  # that of its least certain atom or bond
    smiles: str | None = None
    problem: str | None = None  # why chemistry gave it no SMILES
    alternatives: tuple[Alternative, ...] = ()  # likeliest first


@dataclass(frozen=True)
class Match:
    """How well a simulation of the graph reproduces its scan, and with which tip."""

    score: float  # up to 1
    height: float  # Å; the tip's fitted height in the closest image
    stiffness: float  # N/m


@dataclass(frozen=True)
class Served:
    """What made a graph on a server."""

    variant: str
    version: str  # of the variant's bundle
    request_id: str  # as in the server's log


def _unset() -> np.ndarray:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class MoleculeGraph:
    """The atoms of a scan and the bonds between them. Chemistry's fields default to zeros."""

    positions: np.ndarray  # (n, 3) Å, in the frame of the closest image
    elements: tuple[str, ...]  # (n,) symbols from ELEMENTS
    confidences: np.ndarray  # (n,) 0 to 1
    bonds: np.ndarray  # (m, 2) atom indices, i < j
    bond_confidences: np.ndarray  # (m,) 0 to 1
    model: str = ""
    warnings: tuple[str, ...] = ()
    placement: Placement | None = None  # the scan's
    match: Match | None = None  # set by `verify`
    served: Served | None = None  # set by a server
    bond_orders: np.ndarray = field(default_factory=_unset)  # (m,) Kekulé; 0 is not assigned
    inferred: np.ndarray = field(default_factory=_unset)  # (n,) hydrogens added rather than seen
    guessed: np.ndarray = field(default_factory=_unset)  # (n,) the element in its group is a guess
    charges: np.ndarray = field(default_factory=_unset)  # (n,) formal
    problems: tuple[str, ...] = ()  # (n,) why the atom's molecule has no SMILES, or ""
    alternatives: tuple[Alternative, ...] = ()  # of all molecules

    def __post_init__(self) -> None:
        count, bond_count = len(self.elements), len(self.bonds)
        fields = {
            "positions": np.asarray(self.positions, float).reshape(count, 3),
            "elements": tuple(map(str, self.elements)),
            "confidences": np.asarray(self.confidences, float).reshape(count),
            "bonds": np.sort(np.asarray(self.bonds, np.int64).reshape(bond_count, 2), axis=1),
            "bond_confidences": np.asarray(self.bond_confidences, float).reshape(bond_count),
            "warnings": tuple(self.warnings),
            "bond_orders": _or_zeros(self.bond_orders, bond_count, int),
            "inferred": _or_zeros(self.inferred, count, bool),
            "guessed": _or_zeros(self.guessed, count, bool),
            "charges": _or_zeros(self.charges, count, int),
            "problems": tuple(_or_zeros(self.problems, count, str).tolist()),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)
        if unknown := set(self.elements) - set(ELEMENTS):
            raise ValueError(f"unknown elements {', '.join(sorted(unknown))}")
        first, second = self.bonds.T
        if ((first < 0) | (first == second) | (second >= count)).any():
            raise ValueError("a bond must join two different atoms of the graph")
        if len(np.unique(first * count + second)) < bond_count:
            raise ValueError("a bond is listed twice")
        if ((self.bond_orders < 0) | (self.bond_orders > 3)).any():
            raise ValueError("a bond's order must be 1, 2 or 3, if it has one")
        if (np.abs(self.charges) > 4).any():
            raise ValueError("a formal charge must lie within ±4")

    @property
    def groups(self) -> tuple[str, ...]:
        """The name of each atom's element group."""
        return tuple(GROUPS[index] for index in self.group_indices)

    @property
    def group_indices(self) -> np.ndarray:
        """(n,): the place of each atom's group in GROUPS."""
        return GROUP_OF_ELEMENT[[ELEMENTS.index(symbol) for symbol in self.elements]]

    @cached_property
    def molecules(self) -> list[Molecule]:
        """The connected parts, largest first."""
        from afmgraph.chemistry.molecules import find_molecules

        return find_molecules(self)

    def subgraph(self, keep: np.ndarray) -> MoleculeGraph:
        """The atoms marked in `keep` (n,) and the bonds between them."""
        atoms, bonds = np.flatnonzero(keep), keep[self.bonds].all(axis=1)
        places = np.cumsum(keep) - 1
        return replace(
            self,
            positions=self.positions[atoms],
            elements=tuple(self.elements[atom] for atom in atoms),
            confidences=self.confidences[atoms],
            bonds=places[self.bonds[bonds]],
            bond_confidences=self.bond_confidences[bonds],
            bond_orders=self.bond_orders[bonds],
            inferred=self.inferred[atoms],
            guessed=self.guessed[atoms],
            charges=self.charges[atoms],
            problems=tuple(self.problems[atom] for atom in atoms),
            alternatives=tuple(
                replace(each, atom=int(places[each.atom]))
                for each in self.alternatives
                if keep[each.atom]
            ),
        )

    def seen(self) -> MoleculeGraph:
        """The graph without its inferred hydrogens."""
        return self.subgraph(~self.inferred)

    def to_dict(self) -> dict[str, Any]:
        """The result in its JSON form, as described in docs/results.md."""
        from afmgraph.formats.result_json import to_dict

        return to_dict(self)

    @staticmethod
    def from_dict(result: Mapping[str, Any]) -> MoleculeGraph:
        """The inverse of `to_dict`. Keys that this release does not know are ignored."""
        from afmgraph.formats.result_json import from_dict

        return from_dict(result)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> MoleculeGraph:
        """Read a result that was saved as .json."""
        from afmgraph.formats.result_json import read_result

        return read_result(path)

    def save(self, path: str | os.PathLike[str], scan: Scan | None = None) -> None:
        """Write .json, .xyz, .sdf, .smi, or, showing `scan`, .png, .svg, .pdf or .html."""
        from afmgraph.formats.results import write_results

        write_results([path], self, scan)

    def to_ase(self) -> ase.Atoms:
        """The atoms, with the arrays "confidence", "inferred" and "guessed"."""
        import ase

        atoms = ase.Atoms(self.elements, self.positions)
        atoms.new_array("confidence", self.confidences)
        atoms.new_array("inferred", self.inferred)
        atoms.new_array("guessed", self.guessed)
        return atoms

    def to_rdkit(self) -> Chem.Mol:
        """All atoms in order, with one conformer. A bond without an order is unspecified."""
        from afmgraph.chemistry.molecules import to_rdkit

        return to_rdkit(self)

    def _repr_html_(self) -> str:
        from afmgraph.report.notebook import graph_html

        return graph_html(self)


def hill_formula(elements: Iterable[str]) -> str:
    """Carbon, hydrogen, then the rest by alphabet; without carbon, all by alphabet."""
    counts = Counter(elements)
    leading = ("C", "H") if "C" in counts else ()
    symbols = sorted(counts, key=lambda symbol: (symbol not in leading, symbol))
    return "".join(f"{symbol}{counts[symbol] if counts[symbol] > 1 else ''}" for symbol in symbols)


def _or_zeros(values: np.ndarray | tuple[str, ...], count: int, dtype: type) -> np.ndarray:
    """Zeros fit any count, so that `replace` can resize a graph that has no chemistry."""
    array: np.ndarray = np.asarray(values, dtype)
    return array.reshape(count) if np.count_nonzero(array) else np.zeros(count, dtype)
