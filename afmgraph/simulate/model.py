"""The parameters of the probe-particle model, packed as the kernels read them."""

from dataclasses import dataclass

import numpy as np

# Lennard-Jones parameters of ppafm, in the order of `elements.ELEMENTS`: Å and eV.
# Boron's are those of the Universal Force Field, and the metal's an estimate.
RADII = np.array(
    [1.487, 1.908, 1.9, 1.78, 2.1, 1.6612, 2.0, 1.75, 1.948, 2.22, 2.35, 2.04, 1.9]
)  # fmt: skip
WELL_DEPTHS = 1e-3 * np.array(
    [0.681, 3.729, 25.49, 7.372, 8.673, 9.106, 10.841, 2.645, 11.491, 13.876, 17.345, 7.8, 10.0]
)

PROBE_RADIUS = 1.6612  # Å; the probe is an oxygen atom
PROBE_WELL_DEPTH = 9.106e-3  # eV
PROBE_LENGTH = 4.0  # Å from the apex to the probe
RADIAL_STIFFNESS = 30.0  # N/m
LEVEL_SPACING = 0.1  # Å between the apex heights at which the probe is relaxed

COULOMB = 14.399645  # eV Å / e²
NEWTON_PER_METRE = 1 / 16.021766  # eV / Å²


@dataclass(frozen=True)
class Tip:
    """A flexible tip. The defaults are the CO tip of the paper."""

    stiffness: tuple[float, float] = (0.25, 0.25)  # N/m along x and y
    tilt: tuple[float, float] = (0.0, 0.0)  # Å; the probe's sideways rest position
    quadrupole: float = -0.1  # e Å²; charges of (-10, 20, -10) e, 0.1 Å apart
    dipole: float = 0.0  # e Å, pointing away from the sample
    # Å from the probe. On a real tip, the carbon and the metal behind the oxygen attract as well.
    attraction_centre: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def packed(self, top: float) -> np.ndarray:
        """(10,) float32: the tip in eV and Å, and the apex height `top` of the first level."""
        stiffness = np.multiply(self.stiffness, NEWTON_PER_METRE)
        moments = COULOMB * self.quadrupole, COULOMB * self.dipole
        return np.array(
            [*stiffness, *self.tilt, *moments, top, *self.attraction_centre], np.float32
        )


def pack_sites(
    positions: np.ndarray,
    radii: np.ndarray,
    well_depths: np.ndarray,
    charges: np.ndarray,
    attraction: float = 1.0,
) -> np.ndarray:
    """(sites, 6) float32: x, y, z, c12, c6 and charge of each point that acts on the probe.

    The Lennard-Jones force at a displacement d is (c12 / r¹⁴ - c6 / r⁸) d.
    """
    sixth = (radii + PROBE_RADIUS) ** 6
    c6 = 12 * np.sqrt(well_depths * PROBE_WELL_DEPTH) * sixth
    return np.column_stack([positions, c6 * sixth, c6 * attraction, charges]).astype(np.float32)


def contact_height(z: np.ndarray, radii: np.ndarray) -> float:
    """The apex height at which the unbent probe first reaches an atom's energy minimum."""
    return float(np.max(z + radii)) + PROBE_RADIUS + PROBE_LENGTH
