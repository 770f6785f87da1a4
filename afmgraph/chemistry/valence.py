"""The ways in which one atom can fill its valence, and how well each fits what was seen."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from afmgraph.chemistry.evidence import VIOLATION
from afmgraph.chemistry.geometry import DOWN, Shape, Vector, angle, direction, open_sites, pucker
from afmgraph.chemistry.lengths import RADII, Choice
from afmgraph.chemistry.parts import Neighbours

_VALENCES = {"C": 4, "Si": 4, "N": 3, "P": 3, "O": 2, "S": 2}  # 1 for the others
_HIDDEN_HYDROGEN = 0.3  # the cost of one that could not be seen
_MISSED_HYDROGEN = 2.5  # and of one in plain view
_FADE = 0.4  # Å above the floor, over which the one turns into the other
_UPRIGHT = 0.5  # the sine of a bond whose hydrogen would be the brightest spot, never missed
_LONGEST_STRETCH = 0.45  # Å; a bond that is further off its usual length is none
_STRAIGHT = 150  # degrees
# Å: how much the shortest bond of an atom with 0, 1 and 2 π bonds differs from the usual.
_SHORTEST_BOND = {
    "C": (0.07, -0.04, -0.2),
    "N": (0.02, -0.04, -0.2),
    "O": (0.04, -0.1),
    "S": (0.04, -0.07),
}


class State(NamedTuple):
    """One way to fill a valence."""

    cost: float
    hydrogens: int = 0  # to be added
    shape: Shape = Shape.TETRAHEDRAL
    sites: Sequence[Vector] = ()  # directions open to the hydrogens, lowest first


BROKEN = State(VIOLATION)


class Surroundings(NamedTuple):
    """What the states of a cluster's atoms depend on."""

    points: Sequence[Vector]
    neighbours: Neighbours
    plausible: Neighbours  # those that the network could believe to be bonded
    choices: Mapping[int, Choice]
    floor: float  # Å; a hydrogen below this z could not be seen

    def element(self, atom: int) -> str:
        return self.choices[atom][0]

    def bonds(self, atom: int) -> list[Vector]:
        return [direction(self.points[atom], self.points[other]) for other in self.neighbours[atom]]

    def stretch(self, first: int, second: int) -> float:
        """Å by which a bond is longer than is usual for its elements."""
        usual = RADII[self.choices[first][0]] + RADII[self.choices[second][0]]
        return math.dist(self.points[first], self.points[second]) - usual

    def heavy_neighbours(self, atom: int) -> list[int]:
        return [other for other in self.neighbours[atom] if self.choices[other][0] != "H"]

    def lacks_a_bond(self, atom: int) -> bool:
        """Whether a plausible neighbour lies a bond's length away, and is not bonded."""
        unbonded = (other for other in self.plausible[atom] if other not in self.neighbours[atom])
        return any(
            other in self.neighbours and self.stretch(atom, other) < _LONGEST_STRETCH
            for other in unbonded
        )

    def bare_ends(self, atom: int) -> list[int]:
        """The heavy neighbours that have no other bond."""
        return [other for other in self.heavy_neighbours(atom) if len(self.neighbours[other]) == 1]


def valence(atom: int, around: Surroundings) -> int:
    """The sum of the atom's bond orders, if groups with separated charges are written without.

    So a nitro group is N(=O)=O, an azide N=N≡N, and an isocyanide has a fourfold bond.
    """
    symbol, degree = around.element(atom), len(around.neighbours[atom])
    if symbol in ("N", "P", "S") and degree > 1:
        ends = [around.element(end) for end in around.bare_ends(atom)]
        oxo = ends.count("O") + ends.count("S")
        if symbol == "S":
            return 6 if degree > 3 else 4 if degree == 3 or "O" in ends else 2
        straight = degree == 2 and bool(ends) and angle(*around.bonds(atom)) > _STRAIGHT
        if straight or (degree > 2 and oxo) or (symbol == "P" and degree > 3):
            return 5
    return _VALENCES.get(symbol, 1)


def states_of(atom: int, around: Surroundings) -> list[State]:
    """The atom's state with 0, 1, ... π bonds, up to the most that it can have."""
    symbol, others = around.element(atom), around.neighbours[atom]
    full = valence(atom, around)
    free = full - len(others)
    if not others or free < 0:
        return [BROKEN]
    if any(abs(around.stretch(atom, other)) > _LONGEST_STRETCH for other in others):
        return [BROKEN]
    if full == 1:
        return [State(0.0)]
    if full > _VALENCES[symbol] or _ends_charged_group(atom, around):
        return [BROKEN] * free + [State(0.0)]
    bonds = around.bonds(atom)
    states = [_state(atom, pi, free - pi, bonds, around) for pi in range(min(free, 2) + 1)]
    while len(states) > 1 and states[-1] is BROKEN:
        states.pop()
    return states


def _ends_charged_group(atom: int, around: Surroundings) -> bool:
    """Whether it is a bare end on a straight nitrogen, or an oxygen of a nitro group or N-oxide."""
    stem, *others = around.neighbours[atom]
    if others or around.element(stem) != "N" or valence(stem, around) < 5:
        return False
    return around.element(atom) == "O" or len(around.neighbours[stem]) == 2


def _state(atom: int, pi: int, hydrogens: int, bonds: list[Vector], around: Surroundings) -> State:
    symbol, heavy = around.element(atom), around.heavy_neighbours(atom)
    shape = Shape(4 - pi)
    if not pi and heavy and symbol in ("N", "O", "S"):
        shape = Shape.TRIGONAL  # the lone pair joins the π system, as in pyrrole or phenol
    cost = _shape_misfit(symbol, bonds, shape, hydrogens)
    if cost >= VIOLATION or (hydrogens and around.lacks_a_bond(atom)):
        return BROKEN
    if heavy and symbol in _SHORTEST_BOND:
        shortest = min(around.stretch(atom, other) for other in heavy)
        usual = _SHORTEST_BOND[symbol][pi]
        cost += min(((shortest - usual) / 0.07) ** 2 / 2, 4.0)
    if not hydrogens:
        return State(cost, 0, shape)
    sites = sorted(open_sites(bonds, shape, _lean(atom, around)), key=lambda site: site[2])
    for site in sites[:hydrogens]:
        height = around.points[atom][2] + site[2] * (RADII[symbol] + RADII["H"])
        visible = min(max((height - around.floor) / _FADE, 0.0), 1.0)
        if visible == 1 and site[2] > _UPRIGHT:
            return BROKEN
        cost += _HIDDEN_HYDROGEN + visible * (_MISSED_HYDROGEN - _HIDDEN_HYDROGEN)
    return State(min(cost, VIOLATION - 1), hydrogens, shape, sites)


def _shape_misfit(symbol: str, bonds: list[Vector], shape: Shape, hydrogens: int) -> float:
    """Rings close angles by any amount, so only an angle that is too wide counts against a bend."""
    if len(bonds) == 2:
        bend = angle(*bonds)
        if shape is Shape.LINEAR:
            return VIOLATION if bend < _STRAIGHT - 10 else ((180 - bend) / 20) ** 2 / 2
        excess = max(bend - (125 if shape is Shape.TRIGONAL else 115), 0)
        return VIOLATION if bend > _STRAIGHT + 10 else (excess / 12) ** 2 / 2
    if len(bonds) == 3 and (symbol == "C" or (symbol == "Si" and hydrogens)):
        # A planar carbon never takes a fourth bond: that would turn radicals into other molecules.
        off = 0.77 - pucker(*bonds) if hydrogens else pucker(*bonds)
        return VIOLATION if off > (0.35 if hydrogens else 0.65) else (off / 0.3) ** 2 / 2
    return 0.0


def _lean(atom: int, around: Surroundings) -> Vector:
    """Where the first hydrogen of a chain's end leans: away from the bond before the last."""
    stem = around.neighbours[atom][0]
    before = [other for other in around.neighbours[stem] if other != atom]
    return direction(around.points[before[0]], around.points[stem]) if before else DOWN
