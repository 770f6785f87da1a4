"""From the force at each level to the frequency shift of an oscillating sensor."""

from functools import cache

import numpy as np

from afmgraph.simulate.model import LEVEL_SPACING, NEWTON_PER_METRE

RESONANCE = 30_300.0  # Hz
SENSOR_STIFFNESS = 1800.0  # N/m


def levels_swept(amplitude: float) -> int:
    """How many levels an oscillation of this peak-to-peak amplitude (Å) covers."""
    return max(2, round(amplitude / LEVEL_SPACING))


def frequency_shift_weights(starts: np.ndarray, swept: int, levels: int) -> np.ndarray:
    """(images, levels): turns forces in eV/Å, highest level first, into shifts in Hz.

    Image i sweeps `swept` levels downwards from level `starts[i]`, which may be fractional. Its
    shift is Giessibl's: -f0 / 2k times the force gradient, averaged with a semicircular weight.
    The weight is discretised as in ppafm's OpenCL simulator, so that the two agree in Hz.
    """
    offsets = np.arange(levels) - np.asarray(starts)[:, None]
    return np.interp(offsets, np.arange(-1, swept + 1), _kernel(swept)).astype(np.float32)


@cache
def _kernel(swept: int) -> np.ndarray:
    """The weight of each swept level, with a zero before and after."""
    edge = 1 - 0.5 / swept
    semicircle = np.sqrt(1 - np.linspace(-edge, edge, swept - 1) ** 2)
    gradient = np.diff(np.pad(semicircle / semicircle.sum(), 2)) / LEVEL_SPACING
    scale = -RESONANCE / (2 * SENSOR_STIFFNESS * NEWTON_PER_METRE)
    return scale * gradient * (swept - 1) / swept
