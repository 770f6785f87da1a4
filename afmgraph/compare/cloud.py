"""The atoms of a graph as alignment sees them."""

from typing import NamedTuple

import numpy as np

from afmgraph.chemistry.molecules import split
from afmgraph.elements import GROUP_OF_ELEMENT, symbol_indices
from afmgraph.graph import MoleculeGraph


class Cloud(NamedTuple):
    """Atoms without their bonds."""

    points: np.ndarray  # (n, 3) Å
    elements: np.ndarray  # (n,) places in ELEMENTS
    parts: np.ndarray  # (n,) which connected part each belongs to; 0 is the largest

    @classmethod
    def of(cls, graph: MoleculeGraph) -> "Cloud":
        parts = np.zeros(len(graph.elements), int)
        for index, (atoms, _) in enumerate(split(graph)):
            parts[atoms] = index
        return cls(graph.positions, symbol_indices(graph.elements), parts)

    @property
    def groups(self) -> np.ndarray:
        return GROUP_OF_ELEMENT[self.elements]

    @property
    def size(self) -> int:
        return len(self.elements)

    def take(self, which: np.ndarray) -> "Cloud":
        return Cloud(self.points[which], self.elements[which], self.parts[which])
