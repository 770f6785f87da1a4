"""Revising the network's doubtful calls where they break the rules of valence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from afmgraph.chemistry.evidence import VIOLATION, Sketch
from afmgraph.chemistry.reading import Reader, Reading

# Valence counts as evidence of 4 to 1, so a call with a probability of 0.8 always stands.
ODDS = 4.0
CONFIDENT = ODDS / (1 + ODDS)

# A smaller gain comes from geometry or a missing hydrogen, which the network has weighed already.
_LEAST_GAIN = VIOLATION / 2
_MOST_CHANGES = 3
_MOST_TRIALS = 6  # for each change
_HOPELESS = 8  # atoms that break a rule


class Change(NamedTuple):
    """Another call for one atom or one bond."""

    atoms: tuple[int, ...]  # the atom, or the ends of a bond to make or break
    group: int | None  # the atom's new group; None removes it
    p_old: float
    p_new: float

    @property
    def price(self) -> float:
        return math.log(self.p_old / self.p_new)


class Correction(NamedTuple):
    """A change that was made."""

    change: Change
    touched: tuple[int, ...]  # the remaining atoms whose group or bonds it changed
    probability: float  # of the new call, given valence too


def doubtful_calls(
    sketch: Sketch, p_calls: Sequence[Sequence[float]], pairs: Mapping[tuple[int, int], float]
) -> Iterator[Change]:
    """`p_calls` has each point's probabilities for the five groups, then for no atom."""
    for atom, group in sketch.groups.items():
        *p_groups, p_none = p_calls[atom]
        p_old = p_groups[group]
        for other, p_new in (*enumerate(p_groups), (None, p_none)):
            if other != group and p_old < min(p_new * ODDS, CONFIDENT):
                yield Change((atom,), other, p_old, p_new)
    for pair, p in pairs.items():
        if max(p, 1 - p) < CONFIDENT:
            yield Change(pair, None, max(p, 1 - p), min(p, 1 - p))


def correct(
    reading: Reading, changes: list[Change], reader: Reader
) -> tuple[Reading, list[Correction]]:
    """Make the change that helps most, again and again. The number of trials is fixed."""
    corrections: list[Correction] = []
    if sum(state.cost >= VIOLATION for state in reading.states.values()) > _HOPELESS:
        return reading, corrections
    while changes and len(corrections) < _MOST_CHANGES:
        if max((state.cost for state in reading.states.values()), default=0) < VIOLATION:
            break
        changes = sorted(changes, key=lambda change: change.price - _trouble(change, reading))
        trials = []
        for change in changes[:_MOST_TRIALS]:
            sketch, touched = _changed(reading.sketch, change)
            trial = reader.reread(reading, sketch, touched)
            gain = reading.cost - trial.cost
            if touched and gain > _LEAST_GAIN:
                trials.append((gain - change.price, change, touched, trial))
        if not trials:
            break
        best, change, touched, reading = max(trials, key=lambda trial: trial[0])
        # Changes that would have helped as well share the evidence.
        weight = change.p_new * ODDS / sum(math.exp(trial[0] - best) for trial in trials)
        corrections.append(Correction(change, touched, weight / (weight + 1 - change.p_new)))
        changes = [
            other
            for other in changes
            if other.atoms != change.atoms and all(a in reading.states for a in other.atoms)
        ]
    return reading, corrections


def _trouble(change: Change, reading: Reading) -> float:
    """How badly the atoms at a change fit, or else those next to it."""
    own = [reading.states[atom].cost for atom in change.atoms]
    near = [reading.states[b].cost for a in change.atoms for b in reading.sketch.neighbours[a]]
    return max(sum(own), max(near, default=0) / 2) / 3


def _changed(sketch: Sketch, change: Change) -> tuple[Sketch, tuple[int, ...]]:
    groups, neighbours = dict(sketch.groups), dict(sketch.neighbours)
    atom, touched = change.atoms[0], change.atoms
    if len(change.atoms) == 2:
        for a, b in (change.atoms, change.atoms[::-1]):
            neighbours[a] = tuple(sorted(set(neighbours[a]) ^ {b}))
    elif change.group is not None:
        groups[atom] = change.group
    else:
        del groups[atom]
        touched = neighbours.pop(atom)
        for other in touched:
            neighbours[other] = tuple(a for a in neighbours[other] if a != atom)
    return Sketch(groups, neighbours), touched
