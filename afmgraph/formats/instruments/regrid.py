"""Bringing a frame of any size, place and angle onto another frame's square pixels."""

import math

import numpy as np
from scipy import ndimage

from afmgraph.formats.instruments.frame import Frame
from afmgraph.scan import Placement

_SAME_WITHIN = 0.01  # pixels; headers round their numbers


def square_pixels(frame: Frame) -> tuple[float, tuple[int, int], Placement]:
    """The size, (y, x) count and place of square pixels that keep all of a frame's detail."""
    pixel_size = float(frame.pitch.min())
    columns, rows = (round(side / pixel_size) for side in frame.size)
    # Whole pixels may not quite fill the frame, so they are centred on it.
    margins = np.subtract(frame.size, pixel_size * np.array([columns, rows]))
    return pixel_size, (rows, columns), frame.placement(pixel_size + margins)


def regrid(frame: Frame, pixel_size: float, shape: tuple[int, int], to: Placement) -> np.ndarray:
    """The frame's image on other pixels: a cubic spline, and NaN where it was not scanned."""
    own = frame.placement(frame.pitch)
    unturn = Placement((0.0, 0.0), -own.angle)

    def source(pixels: list[tuple[int, int]]) -> np.ndarray:  # (row, column) to (row, column)
        places = to.to_instrument(pixel_size * np.array(pixels)[:, ::-1])
        return (unturn.to_instrument(places - own.origin) / frame.pitch)[:, ::-1]

    corners = [(0, 0), (shape[0], 0), (0, shape[1])]
    if frame.image.shape == shape and np.abs(source(corners) - corners).max() < _SAME_WITHIN:
        return frame.image
    offset, *steps = source([(0, 0), (1, 0), (0, 1)])
    mapping = {"matrix": (steps - offset).T, "offset": offset, "output_shape": shape}

    missing = np.isnan(frame.image)
    # A spline would spread a NaN over the whole image, so holes take their nearest value.
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    filled = frame.image[tuple(nearest)]
    against_aliasing = [
        math.sqrt(max((pixel_size / pitch) ** 2 - 1, 0) / 12) for pitch in frame.pitch[::-1]
    ]
    filled = ndimage.gaussian_filter(filled, against_aliasing, mode="nearest")
    image = ndimage.affine_transform(filled, mode="nearest", **mapping)
    outside = ndimage.affine_transform(missing, order=0, mode="grid-constant", cval=1, **mapping)
    image[outside] = np.nan
    return image
