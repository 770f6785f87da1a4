"""Questions that need the atoms around a molecule: where a hydrogen fits, and what is amiss."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.chemistry.geometry import Shape, Vector, mix
from afmgraph.chemistry.lengths import RADII
from afmgraph.chemistry.reading import Reading

_HYDROGEN_BOND = 3.3  # Å, from oxygen to oxygen
_CLOSEST = (1.2, 1.4, 1.8)  # Å, between unbonded atoms of which none, one and both are heavy
# Where two atoms of a ring are lost, the hydrogens that replace them are 1.7 Å apart.
_GAP = 2.1  # Å


class Hydrogen(NamedTuple):
    """One that was not seen."""

    parent: int
    position: Vector


class Crowd:
    """Every atom of a scan."""

    def __init__(self, points: np.ndarray, readings: Sequence[Reading]) -> None:
        self.around = {atom: reading.around for reading in readings for atom in reading.states}
        self.atoms = list(self.around)
        self.tree = KDTree(points[self.atoms])

    def hydrogens(self, part: Sequence[int], reading: Reading) -> list[Hydrogen]:
        """Those that fill the part's valences, each in the lowest or the roomiest open site."""
        added = []
        for atom in part:
            state, around = reading.states[atom], reading.around
            if state.hydrogens:
                length = RADII[around.element(atom)] + RADII["H"]
                places = [mix(1, around.points[atom], length, site) for site in state.sites]
                if state.shape is Shape.TRIGONAL and len(places) > state.hydrogens:
                    places.sort(key=lambda place: -self.tree.query(place, k=2)[0][1])
                added += [Hydrogen(atom, place) for place in places[: state.hydrogens]]
        return added

    def clashes(self, part: Sequence[int], reading: Reading, added: Sequence[Hydrogen]) -> bool:
        """Whether a heavy atom or an added hydrogen lies too close to an atom not bonded to it."""
        around = reading.around
        heavy = [atom for atom in part if around.element(atom) != "H"]
        places = [around.points[atom] for atom in heavy] + [each.position for each in added]
        allowed = [(atom, *around.neighbours[atom]) for atom in heavy]
        allowed += [(each.parent,) for each in added]
        distances, found = self.tree.query(np.reshape(places, (-1, 3)), k=6)
        for row, column in np.argwhere(distances < _CLOSEST[2]).tolist():
            other = self.atoms[found[row, column]]
            if other not in allowed[row]:
                weight = (row < len(heavy)) + self._is_heavy(other)
                if distances[row, column] < _CLOSEST[weight]:
                    return True
        return False

    def faces_a_gap(self, part: Sequence[int], reading: Reading, added: Sequence[Hydrogen]) -> bool:
        """Whether added hydrogens stand where lost atoms would close a ring or join two parts."""
        if not added:
            return False
        places = [each.position for each in added]
        for i, j in KDTree(places).query_pairs(_GAP):
            parents = {added[i].parent, added[j].parent}
            has_end = any(_ends_chain(atom, reading) for atom in parents)
            if len(parents) == 2 and (has_end or math.dist(places[i], places[j]) < _CLOSEST[0]):
                return True
        own = set(part)
        for (parent, _), near in zip(added, self.tree.query_ball_point(places, _GAP), strict=True):
            strangers = {self.atoms[index] for index in near} - own
            # On nitrogen or oxygen, so close a hydrogen is a hydrogen bond.
            if reading.around.element(parent) == "C" and any(map(self._is_heavy, strangers)):
                return True
        return False

    def is_in_water_cluster(self, atom: int) -> bool:
        """Whether it is an oxygen among others like it. Two OH alone could be the top of a diol."""
        reach = self.tree.query_ball_point(self.around[atom].points[atom], _HYDROGEN_BOND)
        near = list(filter(self._is_heavy, (self.atoms[index] for index in reach)))
        hydrogens = sum(len(self.around[other].neighbours[other]) for other in near)
        return len(near) > 1 and hydrogens > 2 and all(map(self._is_water, near))

    def _is_water(self, atom: int) -> bool:
        around = self.around[atom]
        return around.element(atom) == "O" and not around.heavy_neighbours(atom)

    def _is_heavy(self, atom: int) -> bool:
        return self.around[atom].element(atom) != "H"


def _ends_chain(atom: int, reading: Reading) -> bool:
    """Whether it is a planar carbon with nothing beyond it but single atoms."""
    around = reading.around
    flat_carbon = around.element(atom) == "C" and reading.states[atom].shape is Shape.TRIGONAL
    return (
        flat_carbon
        and sum(len(around.heavy_neighbours(other)) > 1 for other in around.neighbours[atom]) < 2
    )
