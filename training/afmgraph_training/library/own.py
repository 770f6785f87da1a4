"""A library of a user's own molecules, to fine-tune on."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from rdkit import Chem, rdBase
from scipy.spatial.distance import pdist

from afmgraph.elements import ELEMENTS
from afmgraph.errors import InputError
from afmgraph.formats.files import decoding, naming
from afmgraph_training.library import geometry
from afmgraph_training.library.build import SHAPES, entry
from afmgraph_training.library.charges import xtb_charges
from afmgraph_training.library.pubchem import can_lie_flat, is_ordinary
from afmgraph_training.library.sheets import MOST_ATOMS
from afmgraph_training.library.store import Library, Molecule

T = TypeVar("T")
R = TypeVar("R")

MOST_BYTES = 50_000_000
_USUAL = ", ".join(ELEMENTS[: ELEMENTS.index("B")])
_ATTEMPTS = 3
_FAULTS_SHOWN = 20


def own_library(path: Path, seed: int, advance: Callable[[], None] = lambda: None) -> Library:
    """All the molecules of an .sdf or .mol file, or of a list of SMILES, in the split "train".

    `advance` is called once for each entry.
    """
    rng = np.random.default_rng(seed)

    def charged(graph: Chem.Mol) -> Molecule:
        kind, molecule = _as_given(graph) if _has_geometry(graph) else _shaped(graph, rng)
        if (charges := xtb_charges(molecule)) is None:
            raise InputError("its charges do not converge")
        advance()
        name = Chem.MolToSmiles(Chem.RemoveHs(graph), isomericSmiles=False)
        return entry(name, kind, molecule, charges)

    with naming(path), rdBase.BlockLogs():
        graphs = _apply(_checked, _read(path))
        if not graphs:
            raise InputError("It holds no molecule.")
        library = Library.from_molecules(list(_apply(charged, graphs).values()))
    return replace(library, splits=np.full(len(library), "train"))


def _read(path: Path) -> dict[str, Chem.Mol | None]:
    """The molecules by their place in the file; None for one that RDKit cannot read."""
    with decoding("a list of molecules"):
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"It is larger than {MOST_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if path.suffix.lower() in (".sdf", ".mol"):
        records = Chem.SDMolSupplier()
        records.SetData(text.rstrip() + "\n", removeHs=False)
        return {f"record {index + 1}": records[index] for index in range(len(records))}
    lines = [line.split() for line in text.split("\n")]
    return {
        f"line {number}": Chem.MolFromSmiles(words[0]) if words[0].isascii() else None
        for number, words in enumerate(lines, 1)
        if words and not words[0].startswith("#")
    }


def _apply(function: Callable[[T], R], items: dict[str, T]) -> dict[str, R]:
    """Apply a function to every item, and name all that it refuses in one message."""
    results, faults = {}, []
    for place, item in items.items():
        try:
            results[place] = function(item)
        except InputError as error:
            faults.append(f"\n  {place}: {error}")
    if faults:
        raise InputError(
            f"{len(faults)} of {len(items)} molecules cannot be used. Correct or remove them."
            + "".join(faults[:_FAULTS_SHOWN])
        )
    return results


def _checked(graph: Chem.Mol | None) -> Chem.Mol:
    if graph is None:
        raise InputError("it is not a valid molecule")
    if not is_ordinary(graph):
        raise InputError(f"it must be neutral, closed-shell and of {_USUAL} alone")
    if (
        graph.GetNumHeavyAtoms() == 0
        or not 3 <= graph.GetNumAtoms(onlyExplicit=False) <= MOST_ATOMS
    ):
        raise InputError(f"it must have 3 to {MOST_ATOMS} atoms")
    if len(Chem.GetMolFrags(graph)) > 1 and not _has_geometry(graph):
        raise InputError("it has several fragments, and no 3D coordinates to place them")
    return graph


def _has_geometry(graph: Chem.Mol) -> bool:
    """A 2D drawing is not a geometry: its bonds are all of one length."""
    return graph.GetNumConformers() > 0 and graph.GetConformer().Is3D()


def _as_given(graph: Chem.Mol) -> tuple[str, Chem.Mol]:
    molecule = Chem.AddHs(graph, addCoords=True)
    distances = pdist(geometry.positions_of(molecule))
    if not (distances.min() > 0.7 and distances.max() < 300):
        raise InputError("its atoms overlap or lie far apart; coordinates must be in Å")
    heavy = np.flatnonzero(geometry.numbers_of(molecule) > 1)
    laid = Chem.Mol(molecule)
    geometry.lay_down(laid, heavy)
    if np.ptp(geometry.positions_of(laid)[heavy, 2]) < geometry.FLAT_THICKNESS:
        return "flat", laid
    return "3D", molecule


def _shaped(graph: Chem.Mol, rng: np.random.Generator) -> tuple[str, Chem.Mol]:
    """The flattest sound shape."""
    graph = Chem.RemoveHs(graph)
    for kind in ["flat", "twisted", "3D"] if can_lie_flat(graph) else ["3D"]:
        for _ in range(_ATTEMPTS):
            if molecule := SHAPES[kind](graph, rng):
                return kind, molecule
    raise InputError("no sound geometry was found; give one in an .sdf file")
