"""How atoms act on the probe: as Lennard-Jones spheres, or more like real electron densities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.simulate.densities import outward_directions, with_oval_halogens
from afmgraph.simulate.model import PROBE_RADIUS, RADII, WELL_DEPTHS, pack_sites
from afmgraph_training.data.draws import chance, log_uniform
from afmgraph_training.library.store import Molecule

_CARBON = ELEMENTS.index("C")
_REPULSION = np.sqrt(WELL_DEPTHS) * (RADII + PROBE_RADIUS) ** 12


@dataclass(frozen=True, eq=False)
class Appearance:
    """One scene's departure from the standard parameters. The defaults are no departure."""

    radii: np.ndarray  # (elements,) Å
    well_depths: np.ndarray  # (elements,) eV
    attraction: float = 1.0  # scales the van der Waals term
    charge_scale: float = 1.0
    scatter: float = 0.0  # Å in radius and e in charge, from atom to atom
    softness: float = 0.0  # Å; a larger sphere set deeper repels more gently
    halogen_width: float = 0.0  # Å; half the length of a halogen's oval, across its bond
    bond_density: float = 0.0  # a double bond's own repulsion, relative to a carbon atom's

    @classmethod
    def standard(cls) -> Self:
        return cls(RADII, WELL_DEPTHS)

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        """From nearly standard to what measured images show."""
        realism = min(1.0, rng.uniform(0, 1.8))
        # In measurements, atoms larger than carbon stand out less than their spheres do, and
        # nitrogen, oxygen and fluorine are fainter. `contrast` is each element against carbon.
        contrast = _REPULSION / _REPULSION[_CARBON]
        smaller = 1 + realism * rng.uniform(0, 1.2) * (np.array(ELEMENTS) != "H")
        contrast **= np.where(contrast > 1, 1 - realism * rng.uniform(0.35, 0.9), smaller)
        depths = WELL_DEPTHS[_CARBON] * (WELL_DEPTHS / WELL_DEPTHS[_CARBON]) ** (1 - 0.5 * realism)
        radii = (contrast * _REPULSION[_CARBON] / np.sqrt(depths)) ** (1 / 12) - PROBE_RADIUS
        return cls(
            radii=radii + rng.normal(0, 0.01 + 0.02 * realism, len(radii)),
            well_depths=depths,
            attraction=log_uniform(rng, 0.75, 2.4) ** realism,
            charge_scale=rng.uniform(0.5, 1.4),
            scatter=rng.uniform(0, 0.025),
            softness=realism * rng.uniform(-0.3, 0.6),
            halogen_width=realism * rng.uniform(0.3, 0.8),
            bond_density=realism * rng.uniform(0, 0.5) * chance(rng, 0.5),
        )

    def contact_radii(self, molecule: Molecule) -> np.ndarray:
        """(n,) Å: how far each atom reaches up. More attraction lets the probe come closer."""
        radii = self.radii[element_indices(molecule.numbers)]
        return (radii + PROBE_RADIUS) * self.attraction ** (-1 / 12) - PROBE_RADIUS

    def sites(self, rng: Generator, molecule: Molecule) -> np.ndarray:
        """The molecule as `pack_sites` gives it. Halogens and multiple bonds may add sites."""
        elements = element_indices(molecule.numbers)
        radii, charges = self.scatter * rng.normal(size=(2, len(elements)))
        sites = self._pack(
            molecule.positions,
            self.radii[elements] + radii,
            self.well_depths[elements],
            self.charge_scale * molecule.charges + charges - charges.mean(),
        )
        if self.halogen_width:
            outward = outward_directions(molecule.positions, molecule.bonds)
            sites = with_oval_halogens(sites, molecule.numbers, outward, self.halogen_width)
        if self.bond_density:
            sites = np.concatenate([sites, self._bond_sites(molecule)])
        return sites

    def _pack(
        self, positions: np.ndarray, radii: np.ndarray, depths: np.ndarray, charges: np.ndarray
    ) -> np.ndarray:
        deeper = positions - (0, 0, self.softness)
        return pack_sites(deeper, radii + self.softness, depths, charges, self.attraction)

    def _bond_sites(self, molecule: Molecule) -> np.ndarray:
        """Repulsion from the π electrons in the middle of each carbon-carbon multiple bond."""
        chosen = (molecule.bond_orders > 1) & (molecule.numbers[molecule.bonds] == 6).all(axis=1)
        shares = self.bond_density * (molecule.bond_orders[chosen] - 1)
        return self._pack(
            molecule.positions[molecule.bonds[chosen]].mean(axis=1),
            np.full(len(shares), self.radii[_CARBON]),
            self.well_depths[_CARBON] * shares**2,
            np.zeros(len(shares)),
        )
