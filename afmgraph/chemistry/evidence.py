"""What chemistry starts from, and the calls that it makes or revises."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from afmgraph.chemistry.parts import Neighbours
from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT, GROUPS

# Every cost in this package is a negative log-probability. This one stands for a broken rule.
VIOLATION = 12.0
NO_ATOM = len(ELEMENTS)  # its column in `p_elements`

_GROUP_STARTS = np.searchsorted(GROUP_OF_ELEMENT, np.arange(len(GROUPS)))


class Evidence(NamedTuple):
    """Points that may be atoms, and pairs of them that may be bonds."""

    points: np.ndarray  # (n, 3) Å
    p_elements: np.ndarray  # (n, 12): each of ELEMENTS, then no atom
    pairs: np.ndarray  # (m, 2), sorted, the lower index first
    p_pairs: np.ndarray  # (m,) that they are bonded, if both are atoms
    at_edge: np.ndarray  # (n,) bool: a neighbour could lie where nothing was measured
    floor: float  # Å; nothing is known of what lies below this z

    def of(self, chosen: np.ndarray) -> Self:
        """The evidence on the points with these ascending indices."""
        starts = np.searchsorted(self.pairs[:, 0], [chosen[0], chosen[-1] + 1])
        pairs, p_pairs = self.pairs[slice(*starts)], self.p_pairs[slice(*starts)]
        among = np.isin(pairs, chosen).all(axis=1)
        return self._replace(
            points=self.points[chosen],
            p_elements=self.p_elements[chosen],
            pairs=np.searchsorted(chosen, pairs[among]),
            p_pairs=p_pairs[among],
            at_edge=self.at_edge[chosen],
        )


class Sketch(NamedTuple):
    """One call for every atom and bond of a cluster of points."""

    groups: Mapping[int, int]  # each atom's place in GROUPS
    neighbours: Neighbours


def p_groups(p_elements: np.ndarray) -> np.ndarray:
    """(n, 5): the probability of each of GROUPS."""
    return np.add.reduceat(p_elements[:, :NO_ATOM], _GROUP_STARTS, axis=1)


def p_calls(p_elements: np.ndarray) -> np.ndarray:
    """(n, 6): the probability of each of GROUPS, then of no atom."""
    return np.column_stack([p_groups(p_elements), p_elements[:, NO_ATOM]])
