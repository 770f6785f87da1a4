"""What differs between two structures, and whether that was measured."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from afmgraph.chemistry.corrections import CONFIDENT
from afmgraph.compare.align import Rules
from afmgraph.compare.overlay import Overlay
from afmgraph.compare.pairs import Pairs
from afmgraph.graph import MoleculeGraph

INFERRED = "the hydrogen is inferred"
GUESSED = "the element is a guess"
UNSURE = "low confidence"
TOO_DEEP = "too deep for the other scan to show"
INCOMPLETE = "the other scan may have missed it"
SAME_LENGTH = "the atoms are as far apart as before"

_SURELY_VISIBLE = -0.6  # Å; a graph ends at -0.8, and z has its error

Kind = Literal[
    "lost", "added", "substituted", "moved", "bond broken", "bond made", "molecule moved", "flipped"
]


@dataclass(frozen=True)
class Change:
    """One difference. Atoms are indices into the structures as they were read."""

    kind: Kind
    before: tuple[int, ...]  # an atom, the ends of a bond or a molecule; none for what is new
    after: tuple[int, ...]
    distance: float | None = None  # Å that it moved, after alignment
    doubt: str | None = None  # why it may be no real change


def find_changes(view: Overlay, pairs: Pairs, rules: Rules) -> list[Change]:
    """Changes of atoms, then of bonds, then of whole molecules."""
    graphs = view.before, view.after
    partners = [dict(pairs.atoms.tolist()), dict(pairs.atoms[:, ::-1].tolist())]
    atoms, bonds = [], []
    for side, graph in enumerate(graphs):
        alone = [atom for atom in range(len(graph.elements)) if atom not in partners[side]]
        doubts = {atom: _doubt_of_absence(view, side, atom) for atom in alone}
        for atom, doubt in doubts.items():
            atoms.append(Change("added" if side else "lost", *_sides(side, (atom,)), doubt=doubt))
        bonds += _unshared_bonds(view, side, partners[side], doubts, rules)
    wholes = _moved_molecules(view, partners, rules)
    return [*atoms, *_changed_atoms(*graphs, pairs), *bonds, *wholes]


def _sides(
    side: int, own: tuple[int, ...], other: tuple[int, ...] = ()
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return (other, own) if side else (own, other)


def _doubt_of_absence(view: Overlay, side: int, atom: int) -> str | None:
    """Why an atom that only this side has may be on both, or on neither."""
    own, other = (view.after, view.before) if side else (view.before, view.after)
    if own.inferred[atom]:
        return INFERRED
    if own.confidences[atom] < CONFIDENT:
        return UNSURE
    if not (other.model and other.elements):
        return None
    offsets = other.positions - own.positions[atom]
    distances = np.linalg.norm(offsets, axis=1)
    nearest = int(distances.argmin())
    molecule = next(each for each in other.molecules if nearest in each.atoms)
    top = (offsets[list(molecule.atoms)] @ view.ups[1 - side]).max()
    if distances[nearest] < 3 and -top < _SURELY_VISIBLE:
        return TOO_DEEP
    return INCOMPLETE if own.elements[atom] == "H" and molecule.problem else None


def _changed_atoms(before: MoleculeGraph, after: MoleculeGraph, pairs: Pairs) -> Iterator[Change]:
    old_groups, new_groups = before.groups, after.groups
    for (a, b), in_place, same in zip(pairs.atoms.tolist(), *pairs[1:], strict=True):
        distance = float(np.linalg.norm(before.positions[a] - after.positions[b]))
        doubt = UNSURE if min(before.confidences[a], after.confidences[b]) < CONFIDENT else None
        alike = old_groups[a] == new_groups[b]
        if not same:
            is_guess = alike and (before.guessed[a] or after.guessed[b])
            yield Change("substituted", (a,), (b,), distance, GUESSED if is_guess else doubt)
        # Where an inferred hydrogen stands was never measured.
        if alike and not (in_place or before.inferred[a] or after.inferred[b]):
            yield Change("moved", (a,), (b,), distance, doubt)


def _unshared_bonds(
    view: Overlay, side: int, partners: dict[int, int], doubts: dict[int, str | None], rules: Rules
) -> Iterator[Change]:
    """The bonds that only this side has."""
    own, other = (view.after, view.before) if side else (view.before, view.after)
    shared = set(map(frozenset, other.bonds.tolist()))
    for ends, confidence in zip(own.bonds.tolist(), own.bond_confidences, strict=True):
        twins = [partners[end] for end in ends if end in partners]
        if frozenset(twins) in shared:
            continue
        reasons = [doubts.get(end) for end in ends]
        if len(twins) == 2:
            growth = _length(own, ends) - _length(other, twins)
            if own.inferred[ends].any() or other.inferred[twins].any():
                reasons.append(INFERRED)
            if min(confidence, *other.confidences[twins]) < CONFIDENT:
                reasons.append(UNSURE)
            if rules.stretch and abs(growth) < rules.tolerance / 2:
                reasons.append(SAME_LENGTH)
        atoms = _sides(side, tuple(ends), tuple(twins) if len(twins) == 2 else ())
        doubt = next(filter(None, reasons), None)
        yield Change("bond made" if side else "bond broken", *atoms, doubt=doubt)


def _length(graph: MoleculeGraph, ends: list[int]) -> float:
    return float(np.linalg.norm(np.subtract(*graph.positions[ends])))


def _moved_molecules(
    view: Overlay, partners: list[dict[int, int]], rules: Rules
) -> Iterator[Change]:
    """Those that moved against the rest of the frame, or now lie on their other face."""
    rest = set(partners[0])
    for side, atoms, steps, turned_over in view.journeys:
        own = tuple(atom for atom in atoms.tolist() if atom in partners[side])
        before, after = _sides(side, own, tuple(partners[side][atom] for atom in own))
        rest -= set(before)
        # Each molecule of a scan has its own origin of z.
        distance = float(np.linalg.norm(steps[:, : 2 if rules.stretch else 3], axis=1).mean())
        if distance > rules.tolerance / 2:
            yield Change("molecule moved", before, after, distance)
        if rules.on_surface and turned_over != view.motion.turns_over:
            yield Change("flipped", before, after)
    if rules.on_surface and view.motion.turns_over and rest:
        yield Change("flipped", tuple(sorted(rest)), tuple(partners[0][a] for a in sorted(rest)))
