"""Simulating a stack of images of a set of atoms."""

import math

import numpy as np
from numpy.typing import ArrayLike

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.errors import InputError
from afmgraph.scan import Scan, stack_shape
from afmgraph.simulate.cpu import vertical_forces
from afmgraph.simulate.model import (
    LEVEL_SPACING,
    RADII,
    WELL_DEPTHS,
    Tip,
    contact_height,
    pack_sites,
)
from afmgraph.simulate.oscillation import frequency_shift_weights, levels_swept

# The paper's closest image: the apex's mean height, relative to `contact_height`.
CLOSEST_GAP = -0.05  # Å
MAX_SWEEP = 10.0  # Å from the highest apex position to the lowest
_BAND = 64  # rows whose forces are held at once


def simulate(
    positions: ArrayLike,
    numbers: ArrayLike,
    charges: ArrayLike,
    *,
    shape: tuple[int, int] = (128, 128),
    pixel_size: float = 0.125,
    heights: ArrayLike | None = None,
    tip: Tip = Tip(),  # noqa: B008 (frozen)
    amplitude: float = 1.0,
    threads: int | None = None,
) -> Scan:
    """The scan of atoms at `positions` (n, 3) in Å, with atomic `numbers` and `charges` in e.

    The frame starts at x = y = 0 and has `shape` (y, x) pixels. `heights` are the apex's mean z,
    by default those of `standard_heights`. `amplitude` is peak to peak, in Å.
    """
    positions, elements, charges = _checked_atoms(positions, numbers, charges)
    if heights is None:
        heights = standard_heights(positions, numbers)
    # An empty scan first, so that a frame past the limits is refused before any work.
    size = stack_shape((np.size(heights), *shape))
    scan = Scan(np.zeros(size, np.float32), pixel_size, np.asarray(heights))
    _check_tip(tip)
    if not (amplitude > 0 and amplitude + np.ptp(scan.heights) <= MAX_SWEEP):
        raise InputError(
            f"The amplitude must be positive and, with the heights, span at most {MAX_SWEEP:g} Å."
        )

    swept = levels_swept(amplitude)
    starts = (scan.heights.max() - scan.heights) / LEVEL_SPACING
    levels = math.ceil(round(starts.max(), 6)) + swept
    weights = frequency_shift_weights(starts, swept, levels)
    packed_tip = tip.packed(top=scan.heights.max() + (swept - 1) / 2 * LEVEL_SPACING)
    for row in range(0, shape[0], _BAND):
        band = scan.df[:, row : row + _BAND]
        shifted = positions - (0, row * pixel_size, 0)
        sites = pack_sites(shifted, RADII[elements], WELL_DEPTHS[elements], charges)
        _, rows, columns = band.shape
        forces = vertical_forces(sites, packed_tip, (levels, rows, columns), pixel_size, threads)
        band[:] = np.einsum("hl,lyx->hyx", weights, forces)
    return scan


def standard_heights(
    positions: np.ndarray, numbers: ArrayLike, count: int = 10, step: float = 0.1
) -> np.ndarray:
    """The apex heights of the paper's protocol for these atoms, closest first."""
    radii = RADII[element_indices(np.asarray(numbers))]
    return contact_height(positions[:, 2], radii) + CLOSEST_GAP + step * np.arange(count)


def _checked_atoms(
    positions: ArrayLike, numbers: ArrayLike, charges: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    positions, numbers, charges = np.asarray(positions), np.asarray(numbers), np.asarray(charges)
    if not numbers.size or positions.shape != (numbers.size, 3) or charges.shape != numbers.shape:
        raise InputError("Give n atoms, at least one: positions (n, 3), numbers and charges (n,).")
    if not (np.isfinite(positions).all() and np.isfinite(charges).all()):
        raise InputError("The positions and charges must be finite.")
    elements = element_indices(numbers)
    if (elements < 0).any():
        raise InputError(
            f"Atomic number {numbers[elements < 0][0]} cannot be simulated. "
            f"The elements are {', '.join(ELEMENTS)}."
        )
    return positions, elements, charges


def _check_tip(tip: Tip) -> None:
    if not (np.isfinite(tip.packed(0)).all() and min(tip.stiffness) > 0):
        raise InputError("The tip's settings must be finite, and its stiffness positive.")
    if math.hypot(*tip.tilt) > 2:
        raise InputError("The tip's tilt must be at most 2 Å.")
