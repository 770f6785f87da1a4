"""Gathering molecules and fragments into one `MoleculeGraph`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from afmgraph.chemistry.corrections import Correction
from afmgraph.chemistry.crowd import Hydrogen
from afmgraph.chemistry.evidence import Evidence
from afmgraph.chemistry.reading import Reading
from afmgraph.chemistry.valence import valence
from afmgraph.chemistry.verdict import BAD_VALENCE, TOO_DEEP
from afmgraph.graph import MoleculeGraph

_SURE = 0.9  # an element less likely than this within its group is a guess


class _Atom(NamedTuple):
    element: str
    guessed: bool
    charge: int = 0
    problem: str = ""


class Draft:
    """Atoms go by the indices of their points until the graph is made."""

    def __init__(self, evidence: Evidence, p_calls: np.ndarray, depth: float) -> None:
        self.points = evidence.points
        self.deep = (evidence.points[:, 2] < depth).tolist()
        self.p_atom = 1 - p_calls[:, -1]
        self.confidences = p_calls[:, :-1].max(axis=1).clip(max=1)  # rounding can pass 1
        self.atoms: dict[int, _Atom] = {}
        self.orders: dict[tuple[int, ...], int] = {}
        self.p_bonds: dict[tuple[int, ...], float] = {}
        self.added: list[Hydrogen] = []

    def add_molecule(
        self,
        part: Sequence[int],
        reading: Reading,
        added: Sequence[Hydrogen],
        pairs: Mapping[tuple[int, int], float],
    ) -> str:
        """Add a part that the judge has passed, or return a problem that still rules it out."""
        around = reading.around
        bonds = [(a, b) for a in part for b in around.neighbours[a] if a < b]
        orders = {bond: 1 + reading.pi_bonds.get(bond, 0) for bond in bonds}
        charges = {}
        for atom in part:
            # A nitrogen with five bonds gives one up as a pair of charges.
            if around.element(atom) == "N" and valence(atom, around) == 5:
                ends = [end for end in around.bare_ends(atom) if reading.pi_bonds[atom, end]]
                if not ends:
                    return BAD_VALENCE
                end = max(ends, key=lambda end: (around.element(end), around.stretch(atom, end)))
                orders[min(atom, end), max(atom, end)] -= 1
                charges.update({atom: 1, end: -1})
        if max(orders.values()) > 3:
            return BAD_VALENCE
        for atom in part:
            element, p = around.choices[atom]
            self.atoms[atom] = _Atom(element, p < _SURE, charges.get(atom, 0))
        for bond in bonds:
            self.orders[bond], self.p_bonds[bond] = orders[bond], pairs[bond]
        self.added += added
        return ""

    def add_fragments(
        self,
        atoms: Sequence[int],
        reading: Reading,
        problems: Mapping[int, str],
        pairs: Mapping[tuple[int, int], float],
    ) -> None:
        """Those of `atoms` that are not too deep, and their bonds without orders."""
        kept, neighbours = (
            {atom for atom in atoms if not self.deep[atom]},
            reading.around.neighbours,
        )
        for atom in kept:
            element, p = reading.around.choices[atom]
            cut = any(self.deep[other] for other in reading.around.heavy_neighbours(atom))
            problem = TOO_DEEP if cut else problems.get(atom, BAD_VALENCE)
            self.atoms[atom] = _Atom(element, p < _SURE, problem=problem)
            for other in neighbours[atom]:
                if atom < other and other in kept:
                    self.orders[atom, other], self.p_bonds[atom, other] = 0, pairs[atom, other]

    def revise(self, correction: Correction) -> None:
        """Give a corrected call its new probability."""
        atoms = correction.change.atoms
        if len(atoms) == 1:
            self.confidences[atoms] = correction.probability
        elif atoms in self.p_bonds:
            self.p_bonds[atoms] = correction.probability

    def graph(self) -> MoleculeGraph:
        """The points in their order, then the added hydrogens, each as sure as its atom."""
        kept, bonds = sorted(self.atoms), sorted(self.orders)
        atoms = [self.atoms[atom] for atom in kept] + [_Atom("H", False)] * len(self.added)
        parents = [hydrogen.parent for hydrogen in self.added]
        ends = np.array(bonds, int).reshape(-1, 2)
        p_bonds = np.array([self.p_bonds[bond] for bond in bonds]) * self.p_atom[ends].prod(axis=1)
        new_bonds = np.searchsorted(kept, parents), len(kept) + np.arange(len(parents))
        deep = [self.deep[atom] and self.atoms[atom].element == "H" for atom in kept]
        places = np.reshape([hydrogen.position for hydrogen in self.added], (-1, 3))
        return MoleculeGraph(
            positions=np.concatenate([self.points[kept], places]),
            elements=tuple(atom.element for atom in atoms),
            confidences=self.confidences[kept + parents],
            bonds=np.concatenate([np.searchsorted(kept, ends), np.transpose(new_bonds)]),
            bond_confidences=np.concatenate([p_bonds, self.confidences[parents]]),
            bond_orders=np.array([self.orders[bond] for bond in bonds] + [1] * len(parents)),
            inferred=np.array(deep + [True] * len(parents)),
            guessed=np.array([atom.guessed for atom in atoms]),
            charges=np.array([atom.charge for atom in atoms]),
            problems=tuple(atom.problem for atom in atoms),
        )
