"""Whether a part of a reading is a whole molecule, and where its unseen hydrogens are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.chemistry.evidence import VIOLATION, Evidence
from afmgraph.chemistry.geometry import Shape, Vector, mix, open_sites
from afmgraph.chemistry.lengths import RADII
from afmgraph.chemistry.reading import Reading

LONE_ATOM = "a lone atom"
AT_EDGE = "may go on beyond the measured area"
TOO_DEEP = "may go on below the visible depth"
BAD_VALENCE = "no closed-shell molecule has these bonds"
BROKEN = "atoms or bonds seem to be missing"
TOO_LARGE = "too large"

_BOND = 1.5  # Å, to a heavy atom that could take an open site
_MARGIN = 0.1  # Å above the floor, for the error of an extrapolated site
_LEVEL = 0.3  # the sine of the steepest bond in a molecule that lies flat
_HYDROGEN_BOND = 3.3  # Å, from oxygen to oxygen
_CLOSEST = (1.2, 1.4, 1.8)  # Å, between unbonded atoms of which none, one and both are heavy
# Where two atoms of a ring are lost, the hydrogens that replace them are 1.7 Å apart.
_RING_GAP = 1.95  # Å


class Hydrogen(NamedTuple):
    """One that was not seen."""

    parent: int
    position: Vector


class Judge:
    """Knows every atom of a scan, since a molecule's neighbours can show that it is not whole."""

    def __init__(self, evidence: Evidence, readings: Sequence[Reading]) -> None:
        self.evidence = evidence
        self.around = {atom: reading.around for reading in readings for atom in reading.states}
        self.atoms = list(self.around)
        self.tree = KDTree(evidence.points[self.atoms])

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

    def problem(self, part: Sequence[int], reading: Reading, added: Sequence[Hydrogen]) -> str:
        """Why the part is no molecule, or "" if it is one."""
        if len(part) == 1:
            return LONE_ATOM
        if any(self.evidence.at_edge[atom] and _is_open(atom, reading) for atom in part):
            return AT_EDGE
        # Two atoms have no angle that could show whether they stand alone.
        is_pair = len(part) == 2 and not added and self.evidence.floor > -math.inf
        if is_pair or any(self._may_go_down(atom, reading) for atom in part):
            return TOO_DEEP
        if any(reading.states[atom].cost >= VIOLATION for atom in part):
            return BAD_VALENCE
        if added and not (_has_ring(part, reading) or self._is_chain_or_water(part, reading)):
            deep = any(hydrogen.position[2] < self.evidence.floor for hydrogen in added)
            return TOO_DEEP if deep else BROKEN
        return BROKEN if self._clashes(part, reading, added) or _gapes(reading, added) else ""

    def _may_go_down(self, atom: int, reading: Reading) -> bool:
        """Whether a site below the floor could as well hold a heavy atom as a hydrogen.

        It cannot under an atom whose skeleton is level, since that is where the surface is.
        """
        state, around = reading.states[atom], reading.around
        sites = state.sites
        oxidisable = around.element(atom) in ("P", "S") and len(around.neighbours[atom]) == 3
        if oxidisable:
            sites = open_sites(around.bonds(atom), Shape.TETRAHEDRAL)
        height = around.points[atom][2]
        if not sites or height + _BOND * sites[0][2] >= self.evidence.floor + _MARGIN:
            return False
        if oxidisable:
            return around.element(atom) == "S" or not _is_level(atom, reading)
        return state.shape is not Shape.TETRAHEDRAL or not _is_level(atom, reading)

    def _is_chain_or_water(self, part: Sequence[int], reading: Reading) -> bool:
        """Without a ring, a few atoms that lack hydrogens could be the top of anything."""
        around = reading.around
        heavy = [atom for atom in part if around.element(atom) != "H"]
        if self._is_water(heavy[0]):
            reach = self.tree.query_ball_point(around.points[heavy[0]], _HYDROGEN_BOND)
            near = [self.atoms[index] for index in reach]
            near = [atom for atom in near if self.around[atom].element(atom) != "H"]
            return len(near) > 1 and all(map(self._is_water, near))
        lacking = [atom for atom in heavy if reading.states[atom].hydrogens]
        shows_some = all(len(around.heavy_neighbours(a)) < len(around.neighbours[a]) for a in lacking)
        conjugated = any(reading.pi_bonds[a, b] for a in heavy for b in around.neighbours[a])
        return len(heavy) > 3 and shows_some and conjugated

    def _is_water(self, atom: int) -> bool:
        around = self.around[atom]
        return around.element(atom) == "O" and not around.heavy_neighbours(atom)

    def _clashes(self, part: Sequence[int], reading: Reading, added: Sequence[Hydrogen]) -> bool:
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
                weight = (row < len(heavy)) + (self.around[other].element(other) != "H")
                if distances[row, column] < _CLOSEST[weight]:
                    return True
        return False


def _is_open(atom: int, reading: Reading) -> bool:
    """Whether the atom's state would be another if it had a neighbour that was not seen."""
    degree, state = len(reading.sketch.neighbours[atom]), reading.states[atom]
    has_pi_bond = any(reading.pi_bonds[atom, other] for other in reading.sketch.neighbours[atom])
    return state.cost >= VIOLATION or state.hydrogens > 0 or (has_pi_bond and degree < 3)


def _is_level(atom: int, reading: Reading) -> bool:
    around = reading.around
    bonds = zip(around.neighbours[atom], around.bonds(atom), strict=True)
    return all(abs(bond[2]) < _LEVEL for other, bond in bonds if around.element(other) != "H")


def _has_ring(part: Sequence[int], reading: Reading) -> bool:
    return sum(len(reading.sketch.neighbours[atom]) for atom in part) >= 2 * len(part)


def _gapes(reading: Reading, added: Sequence[Hydrogen]) -> bool:
    """Whether added hydrogens face each other across what should be the rest of a ring."""
    if len(added) < 2:
        return False
    for i, j in KDTree([each.position for each in added]).query_pairs(_RING_GAP):
        parents = {added[i].parent, added[j].parent}
        has_end = any(_ends_chain(atom, reading) for atom in parents)
        touch = math.dist(added[i].position, added[j].position) < _CLOSEST[0]
        if len(parents) == 2 and (has_end or touch):
            return True
    return False


def _ends_chain(atom: int, reading: Reading) -> bool:
    around = reading.around
    flat_carbon = around.element(atom) == "C" and reading.states[atom].shape is Shape.TRIGONAL
    return flat_carbon and len(around.heavy_neighbours(atom)) == 1
