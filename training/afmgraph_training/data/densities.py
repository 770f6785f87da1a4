"""Sites that act on the probe as electron densities do. See docs/measured-scans.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.simulate.model import RADII
from afmgraph_training.data.draws import log_uniform
from afmgraph_training.library.store import Molecule

# Fitted to DFT by training/fit_densities.py, in the order of ELEMENTS: the overlap with a CO
# molecule HEIGHT Å above an atom, and how far above the nucleus that repulsion is centred.
HEIGHT = 3.2  # Å
OVERLAPS = 1e-3 * np.array([2.4, 21.5, 384, 10.1, 90.8, 8.7, 77.9, 7.5, 35.3, 64.4, 164])  # eV
LIFTS = np.array([0.43, 0.63, 0.23, 0.55, 0.42, 0.15, 0.15, 0.32, -0.1, 0.08, 0.13])  # Å
SWELLING = 2.4  # of the overlap's logarithm, for each extra electron
# From the same script, for the electrostatic potential: the share of a Mulliken charge, then the
# charge moved along a C-H bond, into a lone pair, and to each side of a halogen along its bond.
MULLIKEN_SHARE, CH_CHARGE, LONE_PAIR_CHARGE, SIGMA_HOLE_CHARGE = 0.65, 0.078, 0.248, 0.149  # e
ARM = 0.7  # Å from an atom to those charges

# The square roots of Grimme's D3 coefficients, against aromatic carbon's.
_DISPERSION = np.array([0.35, 1, 2.9, 0.86, 2.6, 0.68, 2.2, 0.52, 1.87, 2.56, 3.7])
_C6 = 20.0  # eV Å⁶, between a carbon atom and the whole CO
_CARBON = ELEMENTS.index("C")
_IS_LARGE = OVERLAPS[_CARBON] < OVERLAPS
_PENETRATION = 0.6  # overlapping clouds also attract; this share of the repulsion remains
_DECAY = 4.0  # of the repulsion, 1/Å


@dataclass(frozen=True, eq=False)
class Densities:
    """One scene's parameters, spread around DFT's as widely as fits to measured scans are."""

    overlaps: np.ndarray  # (elements,) eV
    lifts: np.ndarray  # (elements,) Å
    attraction: float  # scales the van der Waals term
    attraction_depth: float  # Å; the probe is attracted as if it were this much higher
    screening: float  # the share of the molecule's polarity that the metal below it leaves
    sigma_hole: float  # e
    halogen_width: float  # Å; half the length of a halogen's oval, across its bond
    scatter: float  # of the overlap's logarithm, from atom to atom
    roughness: float  # Å in place and e in charge, from atom to atom: what sites cannot express

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        contrast = OVERLAPS / OVERLAPS[_CARBON]
        contrast **= np.where(_IS_LARGE, rng.uniform(0.3, 0.95), rng.uniform(0.6, 1.5))
        contrast *= rng.lognormal(0, 0.1, len(ELEMENTS))
        contrast[ELEMENTS.index("H")] = log_uniform(rng, 0.08, 0.4)
        softening = rng.uniform(0.1, 0.75) * np.where(_IS_LARGE, 0.5, 1)
        lifts = LIFTS - softening + rng.normal(0, 0.1, len(ELEMENTS))
        return cls(
            overlaps=OVERLAPS[_CARBON] * contrast / contrast[_CARBON],
            lifts=lifts,
            attraction=log_uniform(rng, 0.27, 1.2),
            attraction_depth=rng.uniform(0, 1) + lifts[_CARBON],
            screening=rng.uniform(0.25, 1),
            sigma_hole=SIGMA_HOLE_CHARGE * rng.uniform(0, 2),
            halogen_width=rng.uniform(0, 0.55),
            scatter=rng.uniform(0, 0.15),
            roughness=rng.uniform(0, 0.05),
        )

    def contact_radii(self, molecule: Molecule) -> np.ndarray:
        """(n,) Å: how far each atom reaches up, such that a ring's carbon reaches its radius."""
        own = self.overlaps[element_indices(molecule.numbers)] / self.overlaps[_CARBON]
        atoms, others = molecule.ends
        with_neighbours = own + 0.35 * np.bincount(atoms, own[others], len(own))
        reach = np.log(with_neighbours / 1.8) / _DECAY
        # An operator comes down until the rings stand out from the attraction, and gives way only
        # in part to a taller atom.
        tops = molecule.positions[:, 2] + reach
        reach -= np.clip(0.45 * (tops - np.median(tops[molecule.numbers > 1])), 0, 0.25)
        return RADII[_CARBON] + reach - 0.35 * np.log(self.attraction)

    def sites(self, rng: Generator, molecule: Molecule) -> np.ndarray:
        """As `pack_sites` gives them. Lone pairs and halogens add sites."""
        numbers, elements = molecule.numbers, element_indices(molecule.numbers)
        atoms, others = molecule.ends
        lifts = self.lifts[elements]
        growth = rng.normal(-SWELLING * molecule.charges, self.scatter)
        overlaps = _PENETRATION * self.overlaps[elements] * np.exp(growth)
        in_ch = np.sort(numbers[np.stack([atoms, others])], axis=0).T == (1, 6)
        polarity = np.bincount(atoms[in_ch.all(axis=1)], minlength=len(numbers))
        # A deeper attraction is broader, but curves as much at the height of a scan.
        c6 = _C6 * self.attraction * (1 + (self.attraction_depth - self.lifts[_CARBON]) / 3.4) ** 8
        sites = np.column_stack(
            [
                molecule.positions + lifts[:, None] * (0, 0, 1),
                12 * overlaps * (HEIGHT - lifts) ** 12,
                6 * c6 * _DISPERSION[elements],
                self.screening * MULLIKEN_SHARE * molecule.charges
                + CH_CHARGE * polarity * np.where(numbers == 1, 1, -1),
            ]
        )

        sites[:, :2] += rng.normal(0, self.roughness, (len(sites), 2))
        stray = rng.normal(0, 0.7 * self.roughness, len(sites))
        sites[:, 5] += stray - stray.mean()

        outward = outward_directions(molecule.positions, atoms, others)
        paired, halogens = np.isin(numbers, (7, 8, 15)) & (molecule.degrees < 3), numbers > 16
        added = [
            _split_off(sites, paired, ARM * outward, -self.screening * LONE_PAIR_CHARGE),
            _split_off(sites, halogens, ARM * outward, self.sigma_hole),
            _split_off(sites, halogens, -ARM * outward, self.sigma_hole),
        ]
        # A halogen becomes two halves across its bond, neither right under the probe.
        across = self.halogen_width * outward[halogens, 1::-1] * (1, -1)
        sites[halogens, 3:] *= (0.5 * (1 + (self.halogen_width / HEIGHT) ** 2) ** 6, 0.5, 0.5)
        twins = sites[halogens]
        sites[halogens, :2] += across
        twins[:, :2] -= across
        return np.concatenate([sites, twins, *added], dtype=np.float32)


def outward_directions(positions: np.ndarray, atoms: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, 3): unit vectors that point away from each atom's bonds."""
    along = positions[atoms] - positions[others]
    total = np.zeros_like(positions)
    np.add.at(total, atoms, along / np.linalg.norm(along, axis=1, keepdims=True))
    return total / (np.linalg.norm(total, axis=1, keepdims=True) + 1e-6)


def _split_off(
    sites: np.ndarray, chosen: np.ndarray, offsets: np.ndarray, charge: float
) -> np.ndarray:
    """New sites, at `offsets` from the `chosen` ones, that take `charge` away from them."""
    sites[chosen, 5] -= charge
    places = sites[chosen, :3] + offsets[chosen]
    return np.column_stack([places, np.tile([0, 0, charge], (len(places), 1))])
