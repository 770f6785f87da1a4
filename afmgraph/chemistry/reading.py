"""The likeliest elements, hydrogens and bond orders for one sketch."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from afmgraph.chemistry.evidence import Sketch
from afmgraph.chemistry.geometry import Vector
from afmgraph.chemistry.lengths import choose_elements
from afmgraph.chemistry.pairing import pair_up
from afmgraph.chemistry.parts import Neighbours
from afmgraph.chemistry.valence import State, Surroundings, states_of


class Reading(NamedTuple):
    """A sketch with its chemistry."""

    sketch: Sketch
    around: Surroundings
    options: Mapping[int, list[State]]  # for each atom, by its number of π bonds
    states: Mapping[int, State]  # the chosen ones
    pi_bonds: Counter[tuple[int, int]]  # for pairs of atoms, in either order
    cost: float


class Reader(NamedTuple):
    """Reads sketches of one scan."""

    points: Sequence[Vector]
    p_elements: Sequence[Sequence[float]]
    plausible: Neighbours
    floor: float

    def read(self, sketch: Sketch) -> Reading:
        choices = choose_elements(sketch.groups, sketch, self.points, self.p_elements, {})
        # Where no hydrogen at all was seen, the lack of one is no evidence.
        floor = self.floor if 0 in sketch.groups.values() else math.inf
        around = Surroundings(self.points, sketch.neighbours, self.plausible, choices, floor)
        return _paired(sketch, around, {atom: states_of(atom, around) for atom in sketch.groups})

    def reread(self, before: Reading, sketch: Sketch, touched: Collection[int]) -> Reading:
        """`read`, for a sketch that differs from the one before only at the `touched` atoms."""
        settled = before.around.choices
        choices = choose_elements(touched, sketch, self.points, self.p_elements, settled)
        around = before.around._replace(neighbours=sketch.neighbours, choices=choices)
        near = set(touched).union(*(sketch.neighbours[atom] for atom in touched))
        options = {
            atom: states_of(atom, around) if atom in near else before.options[atom]
            for atom in sketch.groups
        }
        return _paired(sketch, around, options)


def _paired(sketch: Sketch, around: Surroundings, options: Mapping[int, list[State]]) -> Reading:
    """Every π bond that an atom could take is a vertex, rewarded with the cost that it saves."""
    owners: list[int] = []
    rewards: list[float] = []
    vertices = {}
    for atom, states in options.items():
        if len(states) > 1:
            savings = [fewer.cost - more.cost for fewer, more in pairwise(states)]
            if savings[-1] > savings[0]:  # all or nothing
                savings = [sum(savings) / len(savings)] * len(savings)
            vertices[atom] = range(len(owners), len(owners) + len(savings))
            owners += [atom] * len(savings)
            rewards += savings
    bonds = [(a, b) for a in vertices for b in sketch.neighbours[a] if a < b and b in vertices]
    bonds.sort(key=lambda bond: around.stretch(*bond))
    mates = pair_up(rewards, [(u, v) for a, b in bonds for u in vertices[a] for v in vertices[b]])

    pi_bonds = Counter((owners[u], owners[v]) for u, v in enumerate(mates) if v >= 0)
    counts = Counter(atom for atom, _ in pi_bonds.elements())
    chosen = {atom: states[counts.get(atom, 0)] for atom, states in options.items()}
    cost = sum(state.cost for state in chosen.values())
    return Reading(sketch, around, options, chosen, pi_bonds, cost)
