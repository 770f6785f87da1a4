"""The differences between two aligned structures, and why each may be an artefact of a scan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from afmgraph.chemistry.parts import Neighbours, neighbours_of
from afmgraph.compare.align import AlignOptions
from afmgraph.compare.overlay import Overlay
from afmgraph.compare.pairs import Pairs
from afmgraph.graph import MoleculeGraph

INFERRED = "the hydrogen is inferred"
GUESSED = "the element is a guess"
UNSURE = "low confidence"
BARE_SITE = "a bare carbon looks the same in a scan"
TOO_DEEP = "too deep for the other scan to show"
INCOMPLETE = "the other scan may have missed it"
NOISE = "within the scatter of the other atoms"
SAME_LENGTH = "the atoms are as far apart as before"

CONFIDENT = 0.8  # a change that rests on a less confident atom or bond is doubtful
_SURELY_VISIBLE = 0.6  # Å below a molecule's top; a graph ends at 0.8, and z has its error
_SCATTER = 2.75  # times the RMSD, which Gaussian errors in a plane pass once in 2,000 atoms
_BELONGS_WITHIN = 3.0  # Å from a molecule

Kind = Literal[
    "lost", "added", "substituted", "moved", "bond broken", "bond made", "molecule moved", "flipped"
]


class Side(NamedTuple):
    """One of the two aligned structures."""

    graph: MoleculeGraph
    neighbours: Neighbours
    partners: Mapping[int, int]  # each matched atom's index in the other structure
    up: np.ndarray  # (3,) the normal of its surface


def doubt_of_atom(own: Side, other: Side, atom: int) -> str | None:
    """Why an atom that only `own` has may be no real change, or None."""
    graph, is_hydrogen = own.graph, own.graph.elements[atom] == "H"
    if graph.inferred[atom]:
        return INFERRED
    if is_hydrogen and any(_lost_substituent(own, other, stem) for stem in own.neighbours[atom]):
        return BARE_SITE
    if graph.confidences[atom] < CONFIDENT:
        return UNSURE
    if not (other.graph.model and other.graph.elements):
        return None
    offsets = other.graph.positions - graph.positions[atom]
    distances = np.linalg.norm(offsets, axis=1)
    nearest = int(distances.argmin())
    if distances[nearest] > _BELONGS_WITHIN:
        return None
    molecule = next((each for each in other.graph.molecules if nearest in each.atoms), None)
    if molecule is None:  # a stray atom gives no reference height
        return None
    if (offsets[list(molecule.atoms)] @ other.up).max() > _SURELY_VISIBLE:
        return TOO_DEEP
    # Chemistry completes only whole molecules, so a fragment may lack hydrogens that are there.
    return INCOMPLETE if is_hydrogen and molecule.problem else None


def doubt_of_move(before: Side, after: Side, atom: int, distance: float, rmsd: float) -> str | None:
    """Why an atom's move by `distance` Å may not be real. `rmsd` is that of the unmoved atoms."""
    if (before.graph.model or after.graph.model) and distance < _SCATTER * rmsd:
        return NOISE
    return _doubt_of_pair(before, after, atom)


def doubt_of_element(before: Side, after: Side, atom: int, same_group: bool) -> str | None:
    """Why the change of element of `before`'s `atom` may not be real, or None."""
    twin = before.partners[atom]
    if same_group and (before.graph.guessed[atom] or after.graph.guessed[twin]):
        return GUESSED
    match before.graph.elements[atom], after.graph.elements[twin]:
        case "C", "N" if _lost_substituent(after, before, twin):
            return BARE_SITE
        case "N", "C" if _lost_substituent(before, after, atom):
            return BARE_SITE
    return _doubt_of_pair(before, after, atom)


def doubt_of_bond(own: Side, other: Side, bond: int, tolerance: float) -> str | None:
    """Why a bond that only `own` has, between atoms of both, may be no real change."""
    ends = own.graph.bonds[bond].tolist()
    twins = [own.partners[end] for end in ends]
    if own.graph.inferred[ends].any() or other.graph.inferred[twins].any():
        return INFERRED
    if min(own.graph.bond_confidences[bond], *other.graph.confidences[twins]) < CONFIDENT:
        return UNSURE
    growth = _length(own.graph, ends) - _length(other.graph, twins)
    is_predicted = own.graph.model or other.graph.model
    return SAME_LENGTH if is_predicted and abs(growth) < tolerance / 2 else None


def _doubt_of_pair(before: Side, after: Side, atom: int) -> str | None:
    confidences = before.graph.confidences[atom], after.graph.confidences[before.partners[atom]]
    return UNSURE if min(confidences) < CONFIDENT else None


def _lost_substituent(own: Side, other: Side, atom: int) -> bool:
    """Whether this atom of a scan lacks a heavy neighbour that its partner has.

    The network often draws a hydrogen on such a carbon, or takes it for nitrogen.
    """
    if not own.graph.model or atom not in own.partners:
        return False
    return any(
        other.graph.elements[neighbour] != "H"
        and other.partners.get(neighbour) not in own.neighbours[atom]
        for neighbour in other.neighbours[own.partners[atom]]
    )


def _length(graph: MoleculeGraph, ends: Sequence[int]) -> float:
    return float(np.linalg.norm(graph.positions[ends[0]] - graph.positions[ends[1]]))


@dataclass(frozen=True)
class Change:
    """One difference. Atoms are indices into the structures as they were read."""

    kind: Kind
    before: tuple[int, ...]  # an atom, the ends of a bond or a molecule; none for what is new
    after: tuple[int, ...]
    distance: float | None = None  # Å that it moved, after alignment
    doubt: str | None = None  # why it may be no real change


def find_changes(view: Overlay, pairs: Pairs, options: AlignOptions) -> list[Change]:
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
            atom: doubt_of_atom(own, other, atom)
            for atom in own.neighbours
            if atom not in own.partners
        }
        for atom, doubt in alone.items():
            atoms.append(Change("added" if side else "lost", *_sides(side, (atom,)), doubt=doubt))
        bonds += _unshared_bonds(side, own, other, alone, options)
    atoms += _changed_atoms(before, after, pairs)
    return [*atoms, *bonds, *_moved_molecules(view, partners, options)]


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
            doubt = doubt_of_element(before, after, a, same_group)
            yield Change("substituted", (a,), (b,), distance, doubt)
        # Where an inferred hydrogen stands was never measured.
        if same_group and not (in_place or old.inferred[a] or new.inferred[b]):
            doubt = doubt_of_move(before, after, a, distance, rmsd)
            yield Change("moved", (a,), (b,), distance, doubt)


def _unshared_bonds(
    side: int, own: Side, other: Side, alone: Mapping[int, str | None], options: AlignOptions
) -> Iterator[Change]:
    """The bonds that only `own` has. A bond to an unmatched atom takes that atom's doubt."""
    for bond, ends in enumerate(own.graph.bonds.tolist()):
        twins = tuple(own.partners[end] for end in ends if end in own.partners)
        if len(twins) < 2:
            twins, doubt = (), alone.get(ends[0]) or alone.get(ends[1])
        elif twins[0] in other.neighbours[twins[1]]:
            continue
        else:
            doubt = doubt_of_bond(own, other, bond, options.tolerance)
        atoms = _sides(side, tuple(ends), twins)
        yield Change("bond made" if side else "bond broken", *atoms, doubt=doubt)


def _moved_molecules(
    view: Overlay, partners: Sequence[Mapping[int, int]], options: AlignOptions
) -> Iterator[Change]:
    """The molecules that moved against the rest of the frame, or were flipped."""
    rest = set(partners[0])
    for side, atoms, steps, turned_over in view.displacements:
        own = tuple(atom for atom in atoms.tolist() if atom in partners[side])
        before, after = _sides(side, own, tuple(partners[side][atom] for atom in own))
        rest -= set(before)
        # Each molecule of a scan has its own origin of z.
        distance = float(np.linalg.norm(steps[:, : 2 if options.stretch else 3], axis=1).mean())
        if distance > options.tolerance / 2:
            yield Change("molecule moved", before, after, distance)
        if options.on_surface and turned_over != view.motion.turns_over:
            yield Change("flipped", before, after)
    if options.on_surface and view.motion.turns_over and rest:
        yield Change("flipped", tuple(sorted(rest)), tuple(partners[0][a] for a in sorted(rest)))
