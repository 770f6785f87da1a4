"""Molecules with labels, as plain arrays in memory and on disk."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Literal, Self

import numpy as np

from afmgraph.errors import InputError
from afmgraph.properties.inputs import BOND_FEATURES, ELEMENTS, INPUTS
from afmgraph.properties.manifest import Card, Domain, Target
from afmgraph_training.archives import opened_archive, save_archive

FORMAT_VERSION = 1
# Splits of molecules unlike the training ones: to fit the intervals on, and to check them on.
# A family's name may follow after a slash.
UNUSUAL_VALIDATION, UNUSUAL_TEST = "unusual validation", "unusual test"
_ENOUGH = 50  # training molecules with an element, for it to count as learnt


class Example:
    """One molecule, from what `network_inputs` gives. A label that is NaN is not learnt."""

    def __init__(
        self,
        inputs: dict[str, np.ndarray],
        values: Sequence[float],
        split: str,
        forces: np.ndarray | None = None,  # (n, 3), in the first target's unit per Å
        dipole: np.ndarray | None = None,  # (3,) D
    ) -> None:
        self.atoms, self.positions = inputs["atoms"].astype(np.int8), inputs["positions"]
        self.pairs = np.argwhere(np.triu(inputs["bonds"].any(axis=-1))).astype(np.int16)
        self.bonds = inputs["bonds"][tuple(self.pairs.T)].astype(np.int8)
        self.forces = np.full_like(self.positions, np.nan) if forces is None else forces
        self.dipole = np.full(3, np.nan) if dipole is None else dipole
        self.values, self.split = values, split


@dataclass(frozen=True, eq=False, repr=False)
class PropertySet:
    """Examples laid end to end."""

    card: Card
    splits: np.ndarray  # (molecules,) str: train, validation, test or an unusual one
    values: np.ndarray  # (molecules, targets)
    dipoles: np.ndarray  # (molecules, 3) D
    atom_starts: np.ndarray  # (molecules + 1,)
    bond_starts: np.ndarray  # (molecules + 1,)
    atoms: np.ndarray  # (atoms, ATOM_FEATURES) int8
    positions: np.ndarray  # (atoms, 3) Å
    forces: np.ndarray  # (atoms, 3)
    pairs: np.ndarray  # (bonds, 2), counted from each molecule's first atom
    bonds: np.ndarray  # (bonds, BOND_FEATURES) int8

    @classmethod
    def gather(
        cls,
        examples: Iterable[Example],
        data: str,
        geometry: Literal["relaxed", "given"],
        targets: Sequence[Target],
    ) -> Self:
        """`data` says in a few words where the examples come from."""
        every = list(examples)
        training = [each.atoms[:, : len(ELEMENTS)] for each in every if each.split == "train"]
        if not training:
            raise InputError(f"{data}: no molecule is left to train on. Take more.")
        forces = np.concatenate([each.forces for each in every], dtype=np.float32)
        card = Card(
            data=data,
            geometry=geometry,
            targets=tuple(targets),
            forces=bool(np.isfinite(forces).any()),
            domain=_domain(np.array([elements.sum(axis=0) for elements in training])),
        )
        return cls(
            card,
            splits=np.array([each.split for each in every]),
            values=np.array([each.values for each in every], np.float32),
            dipoles=np.array([each.dipole for each in every], np.float32),
            atom_starts=np.cumsum([0] + [len(each.atoms) for each in every]),
            bond_starts=np.cumsum([0] + [len(each.pairs) for each in every]),
            atoms=np.concatenate([each.atoms for each in every]),
            positions=np.concatenate([each.positions for each in every], dtype=np.float32),
            forces=forces,
            pairs=np.concatenate([each.pairs for each in every]),
            bonds=np.concatenate([each.bonds for each in every]),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        with opened_archive(
            path, "a set that `afmgraph dataset` wrote", "Data set", FORMAT_VERSION
        ) as file:
            card = Card.model_validate_json(str(file["card"]))
            return cls(card, *(file[field.name] for field in fields(cls)[1:]))

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = vars(self) | {"card": self.card.model_dump_json()}
        save_archive(path, FORMAT_VERSION, arrays)

    def select(self, split: str) -> np.ndarray:
        return np.flatnonzero((self.splits == split) | np.char.startswith(self.splits, f"{split}/"))

    def sizes(self, chosen: np.ndarray) -> np.ndarray:
        """The number of atoms of each of the `chosen` molecules."""
        return self.atom_starts[chosen + 1] - self.atom_starts[chosen]

    def inputs(self, index: int) -> dict[str, np.ndarray]:
        """One molecule, as `network_inputs` gave it."""
        batch = self.padded(np.array([index]))
        return {name: batch[name][0] for name in INPUTS}

    def padded(self, chosen: np.ndarray) -> dict[str, np.ndarray]:
        """The network's inputs and the labels of the `chosen` molecules, with a batch axis."""
        count, most = len(chosen), self.sizes(chosen).max()
        batch = {"values": self.values[chosen], "dipoles": self.dipoles[chosen]}
        row, place, source = _spread(self.atom_starts, chosen)
        for name, padding in (("atoms", 0), ("positions", 0), ("forces", np.nan)):
            stored = getattr(self, name)
            batch[name] = np.full((count, most, stored.shape[1]), padding, np.float32)
            batch[name][row, place] = stored[source]
        row, _, source = _spread(self.bond_starts, chosen)
        first, second = self.pairs[source].T
        bonds = batch["bonds"] = np.zeros((count, most, most, len(BOND_FEATURES)), np.float32)
        bonds[row, first, second] = bonds[row, second, first] = self.bonds[source]
        return batch


def _spread(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each atom or bond of the `chosen`: its molecule's row, its place there, and its index."""
    lengths = starts[chosen + 1] - starts[chosen]
    row, place = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
    return row, place, starts[chosen][row] + place


def _domain(counts: np.ndarray) -> Domain:
    """`counts`: (molecules, ELEMENTS)."""
    learnt = (counts > 0).sum(axis=0) >= min(_ENOUGH, len(counts) / 10)
    atoms, heavy = counts.sum(axis=1), counts[:, 1:].sum(axis=1)
    return Domain(
        elements=tuple(np.array(ELEMENTS)[learnt].tolist()),
        atoms=(int(atoms.min()), int(atoms.max())),
        heavy_atoms=(int(heavy.min()), int(heavy.max())),
    )
