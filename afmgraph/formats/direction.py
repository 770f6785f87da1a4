"""Which end of a series is the closer one, for files that do not record it."""

import math
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from afmgraph.errors import InputError

DEFAULT_STEP = 0.1  # Å
_CLEAR_CONTRAST = 0.6  # the least difference in `_closeness` that decides the direction


def first_by_contrast(first: np.ndarray, last: np.ndarray, pixel_size: float) -> str:
    """Whether the first image is the "closest" or the "farthest". Refuses if it is not clear."""
    lead = _closeness(first, pixel_size) - _closeness(last, pixel_size)
    if not _CLEAR_CONTRAST <= abs(lead) < math.inf:
        raise InputError(
            "The contrast does not show which end of the series is closer to the sample. "
            "Say it with --first closest or --first farthest."
        )
    return "closest" if lead > 0 else "farthest"


def guessed(path: Path, first: str) -> str:
    """The warning that goes with a direction that was taken from the contrast."""
    return f"{path.name} is the {first} end of the series, by its contrast. --first overrides this."


def _closeness(image: np.ndarray, pixel_size: float) -> float:
    """A score that rises as the tip comes closer, whatever the picture's own contrast.

    From afar a molecule is a dark, smooth hollow. Nearer, it shows fine detail, stands out more
    from the noise, and turns bright. The weights are fitted to simulated series.
    """
    measured = ~np.isnan(image)
    if not measured.any() or np.ptp(image[measured]) == 0:
        return math.nan
    filled = np.where(measured, image, image[measured].mean())
    binning = max(1, int(0.125 / pixel_size))
    binned = np.asarray(Image.fromarray(filled).reduce(binning), np.float64)

    def blurred(sigma: float) -> np.ndarray:  # Å
        return gaussian_filter(binned, sigma / (pixel_size * binning))

    noise = binned - blurred(0.15)
    detail = blurred(0.3) - blurred(0.6)
    outline = blurred(1.2) - blurred(2.4)
    with np.errstate(all="ignore"):  # pixels too coarse to show noise leave the score undefined
        noisiness, sharpness = np.log(np.array([noise.std(), detail.std()]) / outline.std())
        skewness = np.mean((outline / outline.std()) ** 3)
    return float(sharpness - 0.3 * noisiness + 0.2 * skewness)
