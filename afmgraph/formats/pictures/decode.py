"""From a file to its pixels."""

import warnings
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from afmgraph.errors import InputError
from afmgraph.formats.files import decoding, naming
from afmgraph.formats.npz import array_shape
from afmgraph.formats.pictures.pages import Pages, check_size, pixels_of
from afmgraph.scan import MAX_PIXELS, stack_shape


def decode(path: Path, files: int) -> Pages:
    """The file's images. It is refused unread if `files` of its size would pass the limits."""
    is_array = path.suffix.lower() == ".npy"
    kind = "an .npy array" if is_array else "a PNG, JPEG or TIFF picture"
    with naming(path), decoding(kind), path.open("rb") as file:
        if is_array:
            return _read_array(file, files)
        is_tiff = file.read(2) in (b"II", b"MM")
        file.seek(0)
        if is_tiff:
            from afmgraph.formats.pictures.tiff import read_tiff

            return read_tiff(file, files)
        picture = open_picture(file)
        check_size((1, picture.height, picture.width), files)
        return Pages([pixels_of(ImageOps.exif_transpose(picture))])


def _read_array(file: BinaryIO, files: int) -> Pages:
    shape = stack_shape(array_shape(file, "The file"))
    check_size(shape, files)
    file.seek(0)
    with np.errstate(over="ignore"):
        return Pages(list(np.load(file).astype(np.float32, copy=False).reshape(shape)[:, ::-1]))


def open_picture(file: IO[bytes]) -> Image.Image:
    """A PNG or a JPEG, of which only the header has been read."""
    # Pillow has two limits of its own, both far above ours.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            return Image.open(file, formats=("PNG", "JPEG"))
        except Image.DecompressionBombError as error:
            raise InputError(
                f"The picture is far past the limit of {MAX_PIXELS} pixels a side. Crop it."
            ) from error
        except Image.UnidentifiedImageError as error:
            raise ValueError("its header is unknown") from error
