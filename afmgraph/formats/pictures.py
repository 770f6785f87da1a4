"""Scans that survive only as pictures: PNG, JPEG or TIFF, one for each height."""

import logging
import math
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

from afmgraph.errors import InputError
from afmgraph.formats.files import decoding, naming
from afmgraph.scan import MAX_PIXELS, Scan, checked_pixel_size, stack_shape

DEFAULT_STEP = 0.1  # Å
_CLEAR_CONTRAST = 0.6  # the least difference in `_closeness` that decides the direction

_log = logging.getLogger(__name__)


def read_pictures(
    files: list[Path], width: float | None, step: float | None, first: str | None
) -> Scan:
    """Stack pictures in the order given. The options are those of `read_scan`."""
    source = str(files[0]) if len(files) == 1 else f"{files[0]} to {files[-1].name}"
    step = DEFAULT_STEP if step is None else step
    with naming(source):
        if width is None:
            raise InputError("Pictures carry no scale. Give the frame's width in Å with --width.")
        for option, length in (("--width", width), ("--step", step)):
            if not 0 < length < math.inf:
                raise InputError(f"{option} is {length:g}. Give a positive length in Å.")
        if first not in (None, "closest", "farthest"):
            raise InputError(f"--first is {first!r}. Give 'closest' or 'farthest'.")

    image = _read_picture(files[0], len(files))
    rows, columns = image.shape
    with naming(f"{source} with --width {width:g}"):
        pixel_size = checked_pixel_size(width / columns, (len(files), rows, columns))
    df = np.empty((len(files), rows, columns), np.float32)
    df[0] = image
    for index, path in enumerate(files[1:], start=1):
        image = _read_picture(path, len(files))
        if image.shape != (rows, columns):
            raise InputError(
                f"{path}: The picture is {image.shape[1]} × {image.shape[0]} pixels, but "
                f"{files[0].name} is {columns} × {rows}. Give pictures of one frame and size."
            )
        df[index] = image

    with naming(source):
        scan = Scan(df, pixel_size, step * np.arange(len(files)))
        if first is None and len(files) > 1:
            first = _first_by_contrast(scan)
            _log.warning("%s is the %s, by its contrast. --first overrides this.", files[0], first)
    return Scan(scan.df, pixel_size, scan.heights[::-1]) if first == "farthest" else scan


def _read_picture(path: Path, count: int) -> np.ndarray:
    """(y, x) brightness, with y up. It is decoded only if `count` of its size are within limits."""
    # Given a path, Pillow maps an uncompressed TIFF into memory and scrambles it if it is turned.
    with naming(path), decoding("a PNG, JPEG or TIFF picture"), path.open("rb") as file:
        picture = _open(file)
        stack_shape((count, picture.height, picture.width))
        if picture.format == "TIFF" and getattr(picture, "is_animated", False):
            raise InputError("The TIFF has several pages. Save each as a picture of its own.")
        return _brightness(ImageOps.exif_transpose(picture))[::-1]


def _open(file: BinaryIO) -> Image.Image:
    # Pillow has two limits of its own, both far above ours.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            return Image.open(file, formats=("PNG", "JPEG", "TIFF"))
        except Image.DecompressionBombError as error:
            raise InputError(
                f"The picture is far past the limit of {MAX_PIXELS} pixels a side. Crop it."
            ) from error
        except Image.UnidentifiedImageError as error:
            raise ValueError("its header is unknown") from error


def _brightness(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith(("I", "F")):  # 16 or 32 bits, which a conversion would clip
        return np.asarray(picture, np.float32)
    colours = picture.convert("RGBA")
    transparent = np.asarray(colours.getchannel("A")) == 0
    return np.where(transparent, np.float32("nan"), np.asarray(colours.convert("F")))


def _first_by_contrast(scan: Scan) -> str:
    lead = _closeness(scan.df[0], scan.pixel_size) - _closeness(scan.df[-1], scan.pixel_size)
    if not _CLEAR_CONTRAST <= abs(lead) < math.inf:
        raise InputError(
            "The contrast does not show which end of the series is closer to the sample. "
            "Say it with --first closest or --first farthest."
        )
    return "closest" if lead > 0 else "farthest"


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
