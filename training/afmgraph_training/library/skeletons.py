"""Graphs of fused rings, and how one becomes a closed-shell conjugated molecule."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
from rdkit import Chem

Edge = tuple[int, int]
T = TypeVar("T")


def pick(rng: np.random.Generator, weights: Mapping[T, float]) -> T:
    """One key, drawn in proportion to its weight."""
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def fused_rings(rng: np.random.Generator, count: int, sizes: Mapping[int, float]) -> list[Edge]:
    """Up to `count` rings, each built onto the rim of those before it."""
    rim = list(range(pick(rng, sizes)))
    edges = list(pairwise([*rim, 0]))
    for _ in range(count - 1):
        degrees = np.bincount(np.ravel(edges))
        free = [place for place, atom in enumerate(rim) if degrees[atom] == 2]
        if len(free) < 2:
            break
        # A new ring spans two successive free atoms. Favouring bays keeps the whole compact.
        spans = {(a, b - a + 1): b - a for a, b in pairwise([*free, free[0] + len(rim)])}
        start, shared = pick(rng, spans)
        missing = pick(rng, sizes) - shared
        if missing >= 0:
            rim = rim[start:] + rim[:start]
            added = list(range(len(degrees), len(degrees) + missing))
            edges += pairwise([rim[0], *added, rim[shared - 1]])
            rim = [rim[0], *added, *rim[shared - 1 :]]
    return edges


def double_bonds(edges: Sequence[Edge], saturated: Collection[int] = ()) -> set[Edge]:
    """Edges that share no atom and cover nearly all atoms but the saturated: a Kekulé structure.

    The atom with the fewest partners left chooses first (Karp and Sipser's greedy matching).
    """
    partners: dict[int, dict[int, Edge]] = {}
    for a, b in edges:
        if a not in saturated and b not in saturated:
            partners.setdefault(a, {})[b] = partners.setdefault(b, {})[a] = (a, b)
    chosen = set()
    while partners:
        first = min(partners, key=lambda atom: len(partners[atom]))
        edge = partners[first][min(partners[first], key=lambda atom: len(partners[atom]))]
        chosen.add(edge)
        for atom in edge:
            for other in partners.pop(atom, {}):
                del partners[other][atom]
                if not partners[other]:
                    del partners[other]
    return chosen


def assemble(symbols: Sequence[str], edges: Sequence[Edge], double: Collection[Edge]) -> Chem.Mol:
    """The molecule of these atoms and bonds, with implicit hydrogens on every spare valence."""
    molecule = Chem.RWMol()
    for symbol in symbols:
        molecule.AddAtom(Chem.Atom(symbol))
    for a, b in edges:
        order = Chem.BondType.DOUBLE if (a, b) in double else Chem.BondType.SINGLE
        molecule.AddBond(int(a), int(b), order)
    # Aromaticity is left to the caller: on a sheet it takes longer than all other work.
    Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_SETAROMATICITY)
    return molecule.GetMol()
