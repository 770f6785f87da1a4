"""A graph as the simulator needs it."""

import numpy as np
from numpy.typing import ArrayLike
from rdkit.Chem import rdPartialCharges

from afmgraph.elements import ATOMIC_NUMBERS, ELEMENTS
from afmgraph.formats.charges import molecule_from_distances
from afmgraph.graph import MoleculeGraph
from afmgraph.simulate import Tip, simulate
from afmgraph.simulate.model import PROBE_LENGTH, RADII, contact_height

_USUAL_AMPLITUDE = 1.0  # Å, peak to peak


class Specimen:
    """All atoms of a graph, with Gasteiger's charges, under a sensor of this `amplitude`.

    Heights here are those of the unbent probe above z = 0, in the middle of its oscillation.
    """

    def __init__(self, graph: MoleculeGraph, amplitude: float | None) -> None:
        elements = [ELEMENTS.index(symbol) for symbol in graph.elements]
        self.positions = graph.positions
        self.numbers = ATOMIC_NUMBERS[elements]
        self.charges = _charges(self.positions, self.numbers)
        self.amplitude = amplitude or _USUAL_AMPLITUDE
        apex = contact_height(self.positions[:, 2], RADII[elements])
        # The height at which the oscillation just reaches an atom's energy minimum.
        self.contact = apex - PROBE_LENGTH + self.amplitude / 2

    def images(
        self, tip: Tip, heights: ArrayLike, origin: ArrayLike, shape: ArrayLike, pixel_size: float
    ) -> np.ndarray:
        """(heights, y, x) in Hz, for a frame of `shape` (y, x) that starts at `origin` (x, y)."""
        rows, columns = np.asarray(shape).tolist()
        return simulate(
            self.positions - np.append(origin, 0),
            self.numbers,
            self.charges,
            shape=(rows, columns),
            pixel_size=pixel_size,
            heights=np.add(heights, PROBE_LENGTH),
            tip=tip,
            amplitude=self.amplitude,
        ).df


def _charges(positions: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """(n,) in e. A fragment that defeats the method is neutral, and the others keep theirs."""
    molecule = molecule_from_distances(positions, numbers)
    rdPartialCharges.ComputeGasteigerCharges(molecule)
    charges = np.array([atom.GetDoubleProp("_GasteigerCharge") for atom in molecule.GetAtoms()])
    return np.where(np.isfinite(charges), charges, 0)
