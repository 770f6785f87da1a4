"""The library as plain arrays, in memory and on disk."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.errors import InputError
from afmgraph_training.archives import opened_archive, save_archive

SHIPPED_LIBRARY = Path(__file__).with_name("molecules.npz")
FORMAT_VERSION = 1
KINDS = ("flat", "twisted", "3D", "water", "sheet", "surface")
SPLITS = ("train", "validation", "test")

# These arrays are stored as int16 multiples of a step: Å, e and half a bond.
_STEPS = {"positions": 0.01, "charges": 0.001, "bond_orders": 0.5}
_TEXTS = ("names", "kinds", "splits")


@dataclass(frozen=True, eq=False)
class Molecule:
    """One molecule or cluster, with all its hydrogens."""

    name: str  # canonical SMILES, or a description of a cluster or sheet
    kind: str  # one of KINDS
    numbers: np.ndarray  # (n,) atomic numbers
    positions: np.ndarray  # (n, 3) float32, Å, centred on the origin
    charges: np.ndarray  # (n,) float32, e
    bonds: np.ndarray  # (m, 2) atom indices, i < j
    bond_orders: np.ndarray  # (m,) float32: 1, 1.5, 2 or 3

    @property
    def ends(self) -> np.ndarray:
        """(2, 2m): the two atoms of each bond, both ways round."""
        return np.concatenate([self.bonds, self.bonds[:, ::-1]]).T

    @property
    def degrees(self) -> np.ndarray:
        """(n,): how many bonds each atom has."""
        return np.bincount(self.bonds.ravel(), minlength=len(self.numbers))

    def without(self, lost: np.ndarray) -> Self:
        """Less the atoms with these indices, and their bonds."""
        kept = np.ones(len(self.numbers), bool)
        kept[lost] = False
        among = kept[self.bonds].all(axis=1)
        return replace(
            self,
            numbers=self.numbers[kept],
            positions=self.positions[kept],
            charges=self.charges[kept],
            bonds=(np.cumsum(kept) - 1)[self.bonds[among]],
            bond_orders=self.bond_orders[among],
        )


def split_of(identity: str) -> str:
    """The split of a molecule: 84% train, 4% validation and 12% test, by its identity alone."""
    percentile = int.from_bytes(hashlib.sha256(identity.encode()).digest()) % 100
    return "train" if percentile < 84 else "validation" if percentile < 88 else "test"


@dataclass(frozen=True, eq=False, repr=False)
class Library:
    """Molecules laid end to end. The arrays are read-only, since every `Molecule` is a view."""

    names: np.ndarray  # (entries,) str
    kinds: np.ndarray  # (entries,) str
    splits: np.ndarray  # (entries,) str
    atom_starts: np.ndarray  # (entries + 1,)
    bond_starts: np.ndarray  # (entries + 1,)
    numbers: np.ndarray  # (atoms,)
    positions: np.ndarray  # (atoms, 3) Å
    charges: np.ndarray  # (atoms,) e
    bonds: np.ndarray  # (bonds, 2), counted from each molecule's first atom
    bond_orders: np.ndarray  # (bonds,)

    def __post_init__(self) -> None:
        for field in fields(self):
            getattr(self, field.name).setflags(write=False)

    @classmethod
    def from_molecules(
        cls, molecules: Sequence[Molecule], identities: Sequence[str] | None = None
    ) -> Self:
        """Gather molecules. Those of one identity, by default the name, share a split."""
        names = [molecule.name for molecule in molecules]

        def joined(field: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(each, field) for each in molecules]).astype(dtype)

        return cls(
            names=np.array(names),
            kinds=np.array([molecule.kind for molecule in molecules]),
            splits=np.array([split_of(identity) for identity in identities or names]),
            atom_starts=np.cumsum([0] + [len(molecule.numbers) for molecule in molecules]),
            bond_starts=np.cumsum([0] + [len(molecule.bonds) for molecule in molecules]),
            numbers=joined("numbers", np.int64),
            positions=joined("positions", np.float32),
            charges=joined("charges", np.float32),
            bonds=joined("bonds", np.int64),
            bond_orders=joined("bond_orders", np.float32),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str] = SHIPPED_LIBRARY) -> Self:
        """Read a file that `save` wrote."""
        with opened_archive(path, "a molecule library", "Library", FORMAT_VERSION) as file:
            arrays = {field.name: file[field.name] for field in fields(cls)}
        for name, array in arrays.items():
            if name in _STEPS:
                arrays[name] = (array * _STEPS[name]).astype(np.float32, order="C")
            elif name in _TEXTS:
                arrays[name] = np.char.decode(array, "utf-8")
            else:
                arrays[name] = array.astype(np.int64, order="C")
        return cls(**arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a compressed .npz file, with positions to 0.01 Å and charges to 0.001 e."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, step in _STEPS.items():
            multiples = np.rint(arrays[name] / step)
            if not (np.abs(multiples) < 2**15).all():
                raise InputError(f"A library's {name} must lie within ±{step * 2**15:.0f}.")
            # Column by column, the zero heights of flat molecules compress to nothing.
            arrays[name] = multiples.astype(np.int16, order="F")
        for name in _TEXTS:
            arrays[name] = np.char.encode(arrays[name], "utf-8")
        for name in ("numbers", "bonds"):
            smallest = np.min_scalar_type(arrays[name].max(initial=0))
            arrays[name] = arrays[name].astype(smallest, order="F")
        save_archive(path, FORMAT_VERSION, arrays)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Molecule:
        index = range(len(self))[index]
        atoms = slice(self.atom_starts[index], self.atom_starts[index + 1])
        bonds = slice(self.bond_starts[index], self.bond_starts[index + 1])
        return Molecule(
            name=str(self.names[index]),
            kind=str(self.kinds[index]),
            numbers=self.numbers[atoms],
            positions=self.positions[atoms],
            charges=self.charges[atoms],
            bonds=self.bonds[bonds],
            bond_orders=self.bond_orders[bonds],
        )

    def select(self, split: str | None = None, kind: str | None = None) -> np.ndarray:
        """The indices of the entries of one split and kind; None stands for all."""
        chosen = np.ones(len(self), bool)
        for wanted, known, values in ((split, SPLITS, self.splits), (kind, KINDS, self.kinds)):
            if wanted is not None:
                if wanted not in known:
                    raise InputError(f"{wanted!r} is not one of {', '.join(known)}.")
                chosen &= values == wanted
        return np.flatnonzero(chosen)

    @cached_property
    def element_counts(self) -> np.ndarray:
        """(entries, elements): the number of atoms of each of `ELEMENTS`."""
        is_element = element_indices(self.numbers)[:, None] == np.arange(len(ELEMENTS))
        return np.add.reduceat(is_element, self.atom_starts[:-1], dtype=np.int32)
