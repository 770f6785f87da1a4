"""What a picture file holds, once it is decoded."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from afmgraph.errors import InputError
from afmgraph.scan import stack_shape


@dataclass(frozen=True)
class Pages:
    # Top row first. Each is (y, x, 4) uint8 RGBA, or (y, x) float32 if it is deeper than 8 bits.
    images: list[np.ndarray]
    pixel_size: float | None = None  # Å
    step: float | None = None  # Å
    levels: np.ndarray | None = None  # (images,) in steps, if they are not 0, 1, 2...


def pixels_of(picture: Image.Image) -> np.ndarray:
    """One of `Pages.images`."""
    if picture.mode.startswith(("I", "F")):  # 16 or 32 bits, which a conversion would clip
        return np.asarray(picture, np.float32)
    colours = np.array(picture.convert("RGBA"))
    colours[colours[..., 3] == 0] = 0  # writers leave any colour under what is transparent
    return colours


def check_size(shape: tuple[int, int, int], files: int) -> None:
    """Refuse a file of this (pages, y, x) unread, if `files` of its size are past the limits."""
    if shape[0] > 1 and files > 1:
        raise InputError(
            "This file holds a whole series, and cannot be stacked with others. "
            "Give it alone, or use --each."
        )
    stack_shape((shape[0] * files, *shape[1:]))
