"""Scans without a scale: PNG, JPEG or TIFF pictures, and bare .npy arrays."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, ImageSequence
from PIL.TiffImagePlugin import TiffImageFile

from afmgraph.errors import InputError
from afmgraph.formats.direction import DEFAULT_STEP, first_by_contrast, guessed
from afmgraph.formats.files import decoding, naming, span
from afmgraph.formats.npz import array_shape
from afmgraph.scan import MAX_PIXELS, Scan, checked_pixel_size, stack_shape

_SUBFILE_TYPE = 254  # the TIFF tag whose lowest bit marks a thumbnail


def read_pictures(
    files: list[Path], width: float | None, step: float | None, first: str | None
) -> Scan:
    """Stack pictures in the order given. The options are those of `read_scan`."""
    if width is None:
        raise InputError(
            f"{span(files)}: Pictures and arrays carry no scale. "
            "Give the frame's width in Å with --width."
        )
    df = _read_images(files[0], len(files))
    _, rows, columns = df.shape
    with naming(f"{span(files)} with --width {width:g}"):
        pixel_size = checked_pixel_size(width / columns, (len(files), rows, columns))
    if len(files) > 1:
        df = np.repeat(df, len(files), axis=0)
    for index, path in enumerate(files[1:], start=1):
        (image,) = _read_images(path, len(files))
        if image.shape != (rows, columns):
            raise InputError(
                f"{path}: The picture is {image.shape[1]} × {image.shape[0]} pixels, but "
                f"{files[0].name} is {columns} × {rows}. Give pictures of one frame and size."
            )
        df[index] = image

    notes = []
    with naming(span(files)):
        scan = Scan(df, pixel_size, (step or DEFAULT_STEP) * np.arange(len(df)))
        if first is None and len(df) > 1:
            first = first_by_contrast(scan.df[0], scan.df[-1], pixel_size)
            notes.append(guessed(files[0], first))
    heights = scan.heights[::-1] if first == "farthest" else scan.heights
    return Scan(scan.df, pixel_size, heights, warnings=tuple(notes))


def _read_images(path: Path, files: int) -> np.ndarray:
    """(pages, y, x), with y up. It is decoded only if `files` of its size are within limits."""
    is_array = path.suffix.lower() == ".npy"
    kind = "an .npy array" if is_array else "a PNG, JPEG or TIFF picture"
    # Given a path, Pillow maps an uncompressed TIFF into memory and scrambles it if it is turned.
    with naming(path), decoding(kind), path.open("rb") as file:
        return _read_array(file, files) if is_array else _read_pages(_open(file), files)


def _read_array(file: BinaryIO, files: int) -> np.ndarray:
    shape = stack_shape(array_shape(file, "The file"))
    _check_size(shape, files)
    file.seek(0)
    with np.errstate(over="ignore"):
        return np.load(file).astype(np.float32, copy=False).reshape(shape)


def _read_pages(picture: Image.Image, files: int) -> np.ndarray:
    pages, size = [0], picture.size
    _check_size((1, *size[::-1]), files)
    if isinstance(picture, TiffImageFile):
        for number, page in enumerate(ImageSequence.Iterator(picture)):
            if number == 0 or picture.tag_v2.get(_SUBFILE_TYPE, 0) & 1:
                continue
            if page.size != size:
                raise InputError("Its pages differ in size. Give pages of one frame and size.")
            pages.append(number)
            _check_size((len(pages), *size[::-1]), files)
    images = []
    for number in pages:
        picture.seek(number)
        images.append(_brightness(ImageOps.exif_transpose(picture))[::-1])
    return np.array(images)


def _check_size(shape: tuple[int, int, int], files: int) -> None:
    if shape[0] > 1 and files > 1:
        raise InputError(
            "This file holds a whole series, and cannot be stacked with others. "
            "Give it alone, or use --each."
        )
    stack_shape((shape[0] * files, *shape[1:]))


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
