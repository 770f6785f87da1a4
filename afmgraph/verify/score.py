"""One number for how well a simulation reproduces a scan: its agreement at the worst spot.

An average over the frame would hide one wrong atom among thirty right ones.
"""

import numpy as np

from afmgraph.verify.detail import Detail, blurred

_SPOT = 0.8  # Å; σ of the patch over which the images are compared
_FAINT = 0.2  # a spot counts less as its contrast falls below this share of the molecule's
_EDGE = 1.0  # Å; σ of the fade at the frame's edge, where atoms beyond it show


def match_score(detail: Detail, simulated: np.ndarray) -> float:
    """From 0 to 1, for `simulated` images (n, y, x) in any unit."""
    fitted = detail.fitted(simulated)
    inside = (2 * blurred(np.ones(fitted.shape[1:]), _EDGE) - 1).clip(0)
    misfit = blurred(np.square(inside * (detail.images - fitted)).sum(axis=0), _SPOT)
    contrast = blurred((detail.images**2 + fitted**2).sum(axis=0), _SPOT)
    # Weighted by itself, so that it hardly depends on how much of the frame is empty.
    typical = np.average(contrast, weights=contrast)
    return max(0.0, 1 - float(np.max(misfit / (contrast + _FAINT * typical))))
