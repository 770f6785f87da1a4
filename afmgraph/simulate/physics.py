"""The force on the probe and its relaxation, as scalar code that compiles for CPU and CUDA.

Numba widens any expression that holds a Python number to float64, hence the named constants.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from afmgraph.simulate import model

Real: TypeAlias = Any  # float32 once compiled

MAX_STEPS = 16
TOLERANCE = np.float32(2e-3)  # Å; a probe that moves less has settled
LENGTH = np.float32(model.PROBE_LENGTH)
SPACING = np.float32(model.LEVEL_SPACING)

ZERO, _ONE, _THREE, _FIVE, _SIX, _THIRTEEN = np.array([0, 1, 3, 5, 6, 13], np.float32)
_RADIAL = np.float32(model.RADIAL_STIFFNESS * model.NEWTON_PER_METRE)
_LONGEST_STEP = np.float32(0.25)  # Å
_LONGEST_GUESS = np.float32(0.15)  # Å
_LEAST_DROP_SQUARED = np.float32(4.0)  # Å²; keeps a crashed probe below its apex
_NEAREST_SQUARED = np.float32(1.0)  # Å²; keeps its force finite


def site_force(
    x: Real,
    y: Real,
    z: Real,
    c12: Real,
    c6: Real,
    quadrupole: Real,
    dipole: Real,
    attraction_centre: tuple[Real, Real, Real],
) -> tuple[Real, Real, Real, Real, Real]:
    """The force (eV/Å) on a probe at (x, y, z) from a site, and two curvatures (eV/Å²).

    `quadrupole` and `dipole` are the tip's, times the site's charge and Coulomb's constant. The
    curvatures, sideways and vertical, are those of the repulsion; they only set the step size.
    """
    sideways = x * x + y * y
    inverse = _ONE / math.sqrt(max(sideways + z * z, _NEAREST_SQUARED))
    r2 = inverse * inverse
    r3 = r2 * inverse
    r5 = r3 * r2
    repulsion = c12 * r5 * r3 * r3 * r3
    electrostatic = _THREE * r5 * (quadrupole * (_FIVE * z * z * r2 - _ONE) - dipole * z)
    central = repulsion + electrostatic
    curvature = _THIRTEEN * repulsion * r2
    vertical = central * z - _SIX * quadrupole * z * r5 + dipole * r3

    ax, ay, az = x + attraction_centre[0], y + attraction_centre[1], z + attraction_centre[2]
    a2 = _ONE / max(ax * ax + ay * ay + az * az, _NEAREST_SQUARED)
    pull = c6 * (a2 * a2) * (a2 * a2)
    fx, fy, fz = central * x - pull * ax, central * y - pull * ay, vertical - pull * az
    return fx, fy, fz, curvature * sideways, curvature * z * z


def continued(last: Real, before: Real) -> Real:
    """The first guess of a coordinate at a new level, from its values at the two above."""
    return last + min(max(last - before, -_LONGEST_GUESS), _LONGEST_GUESS)


def relax_step(
    x: Real,
    y: Real,
    drop: Real,
    force: tuple[Real, Real, Real, Real, Real],
    tip: tuple[Real, Real, Real, Real],
) -> tuple[Real, Real, Real, Real, Real]:
    """Move a probe that hangs at (x, y, -drop) from the apex towards its equilibrium.

    `force` is the sum of `site_force`; `tip` is the stiffness and the tilt, each along x and y.
    Returns the new x, y and drop, the distance moved, and the vertical force expected there.
    """
    fx, fy, fz, sideways_curvature, vertical_curvature = force
    # The radial spring bears the vertical force, and so pushes a leaning probe outwards.
    lean = fz / drop
    dx = (fx + lean * x - tip[0] * (x - tip[2])) / (tip[0] + sideways_curvature)
    dy = (fy + lean * y - tip[1] * (y - tip[3])) / (tip[1] + sideways_curvature)
    x += min(max(dx, -_LONGEST_STEP), _LONGEST_STEP)
    y += min(max(dy, -_LONGEST_STEP), _LONGEST_STEP)

    length = LENGTH - lean * LENGTH / _RADIAL
    on_sphere = math.sqrt(max(max(length, ZERO) * length - x * x - y * y, _LEAST_DROP_SQUARED))
    dz = (on_sphere - drop) * _RADIAL / (_RADIAL + vertical_curvature)
    return x, y, drop + dz, max(abs(dx), abs(dy), abs(dz)), fz + vertical_curvature * dz
