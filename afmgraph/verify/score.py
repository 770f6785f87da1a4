"""One number for how well simulated detail reproduces measured detail."""

import numpy as np

from afmgraph.verify.detail import Detail, energy, scaled_to


def match_score(detail: Detail, simulated: np.ndarray) -> float:
    """From 0 to 1, for band-passed `simulated` images (n, y, x) at any scale."""
    fitted = scaled_to(simulated, detail.images)
    return float(np.mean(energy(fitted) / energy(detail.images)))
