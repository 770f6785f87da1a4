"""Whether pictures were drawn with a reversed colour map, which their colours cannot show."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_erosion, binary_fill_holes

from afmgraph.prepare.contrast import blurs, skewness, spread_over
from afmgraph.scan import Scan, has_contrast

# Of the evidence. A lone bright blob, as STM shows, must not be enough.
_CLEAR, _SUSPECT = 1.2, 0.6

REVERSED = "The colour map is reversed, by the contrast, so the pictures' values were inverted."
MAYBE_REVERSED = (
    "The colour map may be reversed: bonds should be bright, and the molecule's rim dark. "
    "If they are not, invert the pictures."
)


def bright_as_repulsive(scan: Scan) -> Scan:
    """The scan, whose values run from 0 to 255, inverted if the contrast clearly asks for it."""
    images = scan.df[spread_over(np.flatnonzero(has_contrast(scan.df)), 4)]
    votes = [_evidence(image, scan.pixel_size) for image in images]
    evidence = sum(votes) / math.sqrt(max(1, len(votes)))
    if evidence < -_CLEAR:
        return replace(scan, df=255 - scan.df, warnings=(*scan.warnings, REVERSED))
    return replace(scan, warnings=(*scan.warnings, *[MAYBE_REVERSED] * (evidence < -_SUSPECT)))


def _evidence(image: np.ndarray, pixel_size: float) -> float:
    """From -3 to 3, positive if bright is repulsive. Inverting the image changes only its sign.

    Attraction reaches farther than repulsion, so a molecule's rim is darker than the surface.
    Repulsion is steeper, so the finest detail, in an image that has any, is bright ridges.
    """
    finest, fine, smooth, medium, coarse, broad = blurs(
        image, pixel_size, (0.2, 0.3, 0.4, 0.6, 1.2, 2.4)
    )
    if min(smooth.shape) < 16:
        return 0.0
    with np.errstate(all="ignore"):
        sharpness = np.log((fine - medium).std() / (coarse - broad).std())
        ridges = np.interp(sharpness, (-1.7, -1.3), (0, 1)) * skewness(finest - smooth)
    return float(np.clip(np.nan_to_num(ridges), -2, 2) - _sign_of_rim(smooth))


def _sign_of_rim(image: np.ndarray) -> float:
    """The mean sign along the outermost contour of what differs from the surface."""
    border = np.ones(image.shape, bool)
    border[3:-3, 3:-3] = False
    terms = np.stack([*np.indices(image.shape), np.ones(image.shape)], axis=-1)
    relief = image - terms @ np.linalg.lstsq(terms[border], image[border], rcond=None)[0]
    body = binary_fill_holes(np.abs(relief) > max(1, 0.06 * np.abs(relief).max()))
    rim = body & ~binary_erosion(body, border_value=1)
    return float(np.sign(relief[rim]).mean()) if rim.any() else 0.0
