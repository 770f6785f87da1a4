"""Simulating a stack of images of a set of atoms."""

import math
import os

import numpy as np
from numpy.typing import ArrayLike

from afmgraph.errors import InputError
from afmgraph.scan import Scan, stack_shape
from afmgraph.simulate.model import Tip
from afmgraph.simulate.specimen import Potential, Specimen

MAX_SWEEP = 10.0  # Å from the highest apex position to the lowest
_SHAPE = (128, 128)
_MARGIN = 4.0  # Å between the outermost atom and the frame's edge
_SMALLEST_FRAME = 16.0  # Å


def simulate(
    positions: ArrayLike | str | os.PathLike[str],
    numbers: ArrayLike | None = None,
    charges: ArrayLike | None = None,
    *,
    potential: str = Potential.density,
    shape: tuple[int, int] | None = None,
    pixel_size: float = 0.125,
    heights: ArrayLike | None = None,
    tip: Tip = Tip(),  # noqa: B008 (frozen)
    amplitude: float = 1.0,
    threads: int | None = None,
) -> Scan:
    """The scan of atoms, or of a SMILES or a structure file.

    Args:
        positions: (n, 3) Å, in a frame that starts at x = y = 0. A SMILES or a file's structure
            is centred in the frame, with its highest atom at z = 0.
        numbers: (n,) atomic numbers, with `positions`. 0 is a metal without a name.
        charges: (n,) partial charges in e, with `positions`.
        potential: "density" or "lennard-jones".
        shape: (y, x) pixels. By default 128 × 128 for `positions`, and otherwise it fits.
        heights: The apex's mean z, by default those of `standard_heights`.
        amplitude: Peak to peak, in Å.
    """
    if isinstance(positions, str | os.PathLike):
        from afmgraph.formats.structures import read_structure

        if numbers is not None or charges is not None:
            raise InputError("A SMILES or a file has its own numbers and charges. Leave them out.")
        positions, numbers, charges = read_structure(positions)
        positions, shape = framed(positions, pixel_size, shape)
    if numbers is None or charges is None:
        raise InputError("Give numbers and charges with the positions, or give a SMILES.")
    specimen = Specimen.of(positions, numbers, charges, potential)
    if heights is None:
        heights = standard_heights(positions, numbers, potential=potential)
    # An empty scan first, so that a frame past the limits is refused before any work.
    size = stack_shape((np.size(heights), *(_SHAPE if shape is None else shape)))
    scan = Scan(np.zeros(size, np.float32), pixel_size, np.asarray(heights))
    _check_tip(tip)
    if not (amplitude > 0 and amplitude + np.ptp(scan.heights) <= MAX_SWEEP):
        raise InputError(
            f"The amplitude must be positive and, with the heights, span at most {MAX_SWEEP:g} Å."
        )
    scan.df[:] = specimen.images(
        tip, amplitude, scan.heights, size[1:], scan.pixel_size, threads=threads
    )
    return scan


def standard_heights(
    positions: ArrayLike,
    numbers: ArrayLike,
    count: int = 10,
    step: float = 0.1,
    potential: str = Potential.density,
) -> np.ndarray:
    """The apex heights at which these atoms show their bonds, closest first."""
    closest = Specimen.of(positions, numbers, np.zeros(np.shape(numbers)), potential).closest
    return closest + step * np.arange(count)


def framed(
    positions: np.ndarray, pixel_size: float, shape: tuple[int, int] | None = None
) -> tuple[np.ndarray, tuple[int, int]]:
    """The positions centred in a frame with their top at z = 0, and its shape (y, x)."""
    if not 1e-6 < pixel_size < math.inf:
        raise InputError(f"The pixel size is {pixel_size:g}. Give a positive number, in Å.")
    low, high = positions.min(axis=0), positions.max(axis=0)
    if shape is None:
        width, depth = np.maximum((high - low)[:2] + 2 * _MARGIN, _SMALLEST_FRAME)
        shape = pixels_across(depth, pixel_size), pixels_across(width, pixel_size)
    x, y = (np.array(shape[::-1]) * pixel_size - (low + high)[:2]) / 2
    return positions + np.array([x, y, -high[2]]), shape


def pixels_across(length: float, pixel_size: float) -> int:
    return math.ceil(round(length / pixel_size, 6))


def _check_tip(tip: Tip) -> None:
    if not (np.isfinite(tip.packed(0)).all() and min(tip.stiffness) > 0):
        raise InputError("The tip's settings must be finite, and its stiffness positive.")
    if math.hypot(*tip.tilt) > 2:
        raise InputError("The tip's tilt must be at most 2 Å.")
