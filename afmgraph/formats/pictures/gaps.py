"""The parts of a picture that a label hides or a crop has lost."""

import numpy as np
from scipy import ndimage

_BARE = 0.2  # of the image's range, from the level of the surface


def closed(image: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """`image` (y, x) with the bare surface continued through the `lost` pixels that lie on it.

    The network takes the edge of a hole for contrast, even far from the molecule. A gap that
    reaches a molecule could hide anything, and is NaN.
    """
    image = np.where(lost, np.float32("nan"), image)
    missing = np.isnan(image)
    if not lost.any() or missing.all():
        return image
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    smooth = ndimage.gaussian_filter(image[tuple(nearest)], max(1, min(image.shape) / 60))
    surface = np.median(np.r_[smooth[0], smooth[-1], smooth[:, 0], smooth[:, -1]])
    is_bare = np.abs(smooth - surface) <= _BARE * np.ptp(smooth)
    gaps, count = ndimage.label(lost)
    on_surface = np.r_[False, ndimage.mean(is_bare, gaps, np.arange(1, count + 1)) > 0.95]
    return np.where(on_surface[gaps], smooth, image)
