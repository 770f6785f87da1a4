"""Bond orders and formal charges for a structure whose atoms are all given."""

from dataclasses import replace

import numpy as np

from afmgraph.chemistry.geometry import angle, direction
from afmgraph.chemistry.molecules import split
from afmgraph.chemistry.pairing import UNPAIRED, pair_up
from afmgraph.chemistry.parts import MAX_ATOMS, neighbours_of
from afmgraph.chemistry.verdict import BAD_VALENCE, LONE_ATOM, TOO_LARGE
from afmgraph.graph import MoleculeGraph

_VALENCES = {"C": 4, "Si": 4, "N": 3, "P": 3, "O": 2, "S": 2}  # 1 for the others
_HIGHER_VALENCES = {("S", 3): 4, ("S", 4): 6, ("S", 5): 6, ("S", 6): 6, ("P", 4): 5, ("P", 5): 5}
# What it is worth to pair a free valence. One that stays unpaired becomes a negative charge, which
# oxygen bears best. A lone pair that is drawn into a bond leaves a positive one.
_REWARDS = {"C": 4.0, "Si": 4.0, "N": 3.0, "P": 3.0, "O": 2.0, "S": 2.0}
_LONE_PAIR_REWARDS = {"N": -1.0, "S": -1.2, "O": -1.5}
_END_OF_CHAIN = 0.1  # an azide's charge is written on its last atom
_STRAIGHT = 140  # degrees; a carbon with two neighbours that is bent more lacks an atom


def with_orders(graph: MoleculeGraph) -> MoleculeGraph:
    """The graph as neutral closed-shell molecules, where its parts can be.

    Unlike `chemistry.interpret`, this adds no hydrogen and doubts no element.
    """
    bonds = graph.bonds.tolist()
    neighbours = neighbours_of(range(len(graph.elements)), bonds)
    charges = np.zeros(len(graph.elements), int)
    owners: list[int] = []
    rewards: list[float] = []
    vertices = []
    for atom, symbol in enumerate(graph.elements):
        degree = len(neighbours[atom])
        free = _HIGHER_VALENCES.get((symbol, degree), _VALENCES.get(symbol, 1)) - degree
        charges[atom] = -free
        own = [_REWARDS.get(symbol, 1.0) - _END_OF_CHAIN * (degree == 1)] * free
        if free >= 0 and symbol in _LONE_PAIR_REWARDS:
            own.append(_LONE_PAIR_REWARDS[symbol])
        vertices.append(range(len(owners), len(owners) + len(own)))
        owners += [atom] * len(own)
        rewards += own
    lengths = np.linalg.norm(np.subtract(*graph.positions[graph.bonds.T]), axis=1)
    shortest_first = graph.bonds[lengths.argsort(kind="stable")].tolist()
    edges = [(u, v) for a, b in shortest_first for u in vertices[a] for v in vertices[b]]
    orders = dict.fromkeys(map(tuple, bonds), 1)
    for u, v in enumerate(pair_up(rewards, edges)):
        if v != UNPAIRED:
            charges[owners[u]] += 1
            if u < v:
                orders[owners[u], owners[v]] += 1

    bond_orders = np.array(list(orders.values()), int)
    for atoms, own_bonds in split(graph):
        sound = all(_is_sound(graph, atom, neighbours[atom], charges[atom]) for atom in atoms)
        if not sound or charges[atoms].sum() or bond_orders[own_bonds].max(initial=0) > 3:
            charges[atoms], bond_orders[own_bonds] = 0, 0
    return with_problems(replace(graph, bond_orders=bond_orders, charges=charges))


def with_problems(graph: MoleculeGraph) -> MoleculeGraph:
    """The graph with a reason, and without bond orders, in each part that has no SMILES."""
    problems, orders = np.array(graph.problems, object), graph.bond_orders.copy()
    for molecule, (atoms, bonds) in zip(graph.molecules, split(graph), strict=True):
        if molecule.smiles is None:
            cause = TOO_LARGE if len(atoms) > MAX_ATOMS else BAD_VALENCE if bonds else LONE_ATOM
            problems[atoms], orders[bonds] = molecule.problem or cause, 0
    return replace(graph, problems=tuple(problems), bond_orders=orders)


def _is_sound(graph: MoleculeGraph, atom: int, neighbours: tuple[int, ...], charge: int) -> bool:
    symbol = graph.elements[atom]
    if symbol == "C" and len(neighbours) == 2:
        centre, first, second = graph.positions[[atom, *neighbours]].tolist()
        if angle(direction(centre, first), direction(centre, second)) < _STRAIGHT:
            return False
    ends_isocyanide = symbol == "C" and len(neighbours) == 1 and charge == -1
    return charge == 0 or ends_isocyanide or (abs(charge) == 1 and symbol in _LONE_PAIR_REWARDS)
