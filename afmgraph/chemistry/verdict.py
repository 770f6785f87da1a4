"""Whether a part of a reading is a whole molecule."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afmgraph.chemistry.corrections import CONFIDENT
from afmgraph.chemistry.crowd import Crowd, Hydrogen
from afmgraph.chemistry.evidence import VIOLATION, Evidence
from afmgraph.chemistry.geometry import Shape, open_sites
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


class Judge(NamedTuple):
    """Judges the parts of one scan."""

    evidence: Evidence
    p_calls: np.ndarray  # (n, 6): the five groups, then no atom
    depth: float  # Å; the z of the graph's cut-off
    crowd: Crowd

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
        if self.crowd.clashes(part, reading, added) or self.crowd.faces_a_gap(part, reading, added):
            return BROKEN
        return self._doubt(part, reading, added)

    def _doubt(self, part: Sequence[int], reading: Reading, added: Sequence[Hydrogen]) -> str:
        """An atom that lies deep, or lacks a hydrogen in plain view, must be a confident call."""
        lacking = {parent for parent, position in added if position[2] >= self.depth}
        deep = {atom for atom in part if reading.around.points[atom][2] < self.depth}
        if len(deep) == len(part):
            return TOO_DEEP
        for atom in sorted(deep | lacking):
            group = reading.sketch.groups[atom]
            if group and self.p_calls[atom, group] < CONFIDENT:
                return TOO_DEEP if atom in deep else BROKEN
        return ""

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
        if len(heavy) == 1:
            return self.crowd.is_in_water_cluster(heavy[0])
        lacking = [atom for atom in heavy if reading.states[atom].hydrogens]
        shows_some = all(
            len(around.heavy_neighbours(a)) < len(around.neighbours[a]) for a in lacking
        )
        conjugated = any(reading.pi_bonds[a, b] for a in heavy for b in around.neighbours[a])
        return len(heavy) > 3 and shows_some and conjugated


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
