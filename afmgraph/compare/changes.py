"""What differs between two structures, and whether that was measured."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from afmgraph.chemistry.parts import neighbours_of
from afmgraph.compare import doubts
from afmgraph.compare.align import Rules
from afmgraph.compare.doubts import Side
from afmgraph.compare.overlay import Overlay
from afmgraph.compare.pairs import Pairs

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
    partners = dict(pairs.atoms.tolist()), dict(pairs.atoms[:, ::-1].tolist())
    before, after = (
        Side(graph, neighbours_of(range(len(graph.elements)), graph.bonds.tolist()), own, up)
        for graph, own, up in zip((view.before, view.after), partners, view.ups, strict=True)
    )
    atoms: list[Change] = []
    bonds: list[Change] = []
    for side, (own, other) in enumerate([(before, after), (after, before)]):
        alone = {
            atom: doubts.doubt_of_atom(own, other, atom)
            for atom in own.neighbours
            if atom not in own.partners
        }
        for atom, doubt in alone.items():
            atoms.append(Change("added" if side else "lost", *_sides(side, (atom,)), doubt=doubt))
        bonds += _unshared_bonds(side, own, other, alone, rules)
    atoms += _changed_atoms(before, after, pairs)
    return [*atoms, *bonds, *_moved_molecules(view, partners, rules)]


def _sides(
    side: int, own: tuple[int, ...], other: tuple[int, ...] = ()
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return (other, own) if side else (own, other)


def _changed_atoms(before: Side, after: Side, pairs: Pairs) -> Iterator[Change]:
    old, new = before.graph, after.graph
    old_groups, new_groups, rmsd = old.groups, new.groups, pairs.rmsd or 0
    for (a, b), in_place, same_colour, distance in zip(*map(np.ndarray.tolist, pairs), strict=True):
        same_group = old_groups[a] == new_groups[b]
        if not same_colour:
            doubt = doubts.doubt_of_element(before, after, a, same_group)
            yield Change("substituted", (a,), (b,), distance, doubt)
        # Where an inferred hydrogen stands was never measured.
        if same_group and not (in_place or old.inferred[a] or new.inferred[b]):
            doubt = doubts.doubt_of_move(before, after, a, distance, rmsd)
            yield Change("moved", (a,), (b,), distance, doubt)


def _unshared_bonds(
    side: int, own: Side, other: Side, alone: Mapping[int, str | None], rules: Rules
) -> Iterator[Change]:
    """The bonds that only `own` has. One to an atom that is `alone` shares that atom's doubt."""
    for bond, ends in enumerate(own.graph.bonds.tolist()):
        twins = tuple(own.partners[end] for end in ends if end in own.partners)
        if len(twins) < 2:
            twins, doubt = (), alone.get(ends[0]) or alone.get(ends[1])
        elif twins[0] in other.neighbours[twins[1]]:
            continue
        else:
            doubt = doubts.doubt_of_bond(own, other, bond, rules.tolerance)
        atoms = _sides(side, tuple(ends), twins)
        yield Change("bond made" if side else "bond broken", *atoms, doubt=doubt)


def _moved_molecules(
    view: Overlay, partners: Sequence[Mapping[int, int]], rules: Rules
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
