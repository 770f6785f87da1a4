"""One number for how well simulated detail reproduces measured detail."""

import numpy as np

from afmgraph.verify.detail import Detail, energy


def match_score(detail: Detail, fitted: np.ndarray) -> float:
    """From 0 to 1, for band-passed `simulated` images (n, y, x) at any scale."""
    return float(np.mean(energy(fitted) / energy(detail.images)))
