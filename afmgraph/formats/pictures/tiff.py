"""TIFF files: pages, planar stacks, and ImageJ's and OME's stacks with their scale."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import PHOTOMETRIC, TIFF, TiffFile, TiffPage, TiffPageSeries

from afmgraph.errors import InputError
from afmgraph.formats.pictures.colours import is_in_known_map
from afmgraph.formats.pictures.pages import Pages, check_size, pixels_of
from afmgraph.scan import MAX_STEP

_ANGSTROMS = {
    **dict.fromkeys(("a", "å", "\\u00c5", "\\u212b", "ang", "angstrom", "angstroms"), 1.0),
    **dict.fromkeys(("um", "μm", "\\u00b5m", "micron", "microns"), 1e4),
    **{"pm": 0.01, "nm": 10.0, "mm": 1e7, "cm": 1e8, "m": 1e10},
}
_PRINT_SIZES_FROM = 1e4  # Å for a pixel; a default resolution, or one for paper
_NO_IMAGE = "Its pixels are neither single numbers nor colours. Save one page for each height."
# By the orientation tag: whether to transpose, then the steps along y and x.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def read_tiff(file: BinaryIO, files: int) -> Pages:
    """The images of all pages but thumbnails, as they are shown."""
    with _errors_raised(), TiffFile(file) as tiff:
        series = [each for each in tiff.series if not each.keyframe.is_reduced] or tiff.series
        if not series:
            raise ValueError("it holds no image")
        page = series[0].keyframe
        if len({each.keyframe.shape for each in series}) > 1:
            raise InputError("Its pages differ in size. Give pages of one frame and size.")
        count = sum(each.size // each.keyframe.size for each in series)
        check_size((count * page.imagedepth, page.imagelength, page.imagewidth), files)
        levels = _levels(series[0]) if len(series) == 1 else None
        images = [image for each in series for image in _images(tiff, each, file)]
        along_x, along_y, step = _scale(tiff, page)
    transpose, down, along = _orientation(page)
    if along_x and along_y and not math.isclose(along_x, along_y, rel_tol=1e-3):
        rows = round(page.imagelength * along_y / along_x)
        check_size((len(images), rows, page.imagewidth), files)
        images = [np.asarray(Image.fromarray(i).resize((page.imagewidth, rows))) for i in images]
    images = [(image.swapaxes(0, 1) if transpose else image)[::down, ::along] for image in images]
    check_size((len(images), images[0].shape[0], images[0].shape[1]), files)
    return Pages(images, along_x, step, levels)


def _orientation(page: TiffPage) -> tuple[bool, int, int]:
    return _ORIENTATIONS.get(page.tags.valueof("Orientation", 1), (False, 1, 1))


@contextmanager
def _errors_raised() -> Iterator[None]:
    """tifffile only logs the damage that it finds, and goes on without the pages it has lost."""
    errors, thread = [], threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage().rpartition("> ")[2])
        return record.thread != thread

    tifffile.logger().addFilter(collect)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(collect)
    if errors:
        raise ValueError(errors[0])


def _levels(series: TiffPageSeries) -> np.ndarray | None:
    """The slice of each image of a hyperstack, whose frames in time repeat the heights."""
    sizes = zip(series.axes, series.shape, strict=True)
    axes = [(axis, size) for axis, size in sizes if axis not in "YXS" and size > 1]
    # Whatever a lone axis is called, it is the height: tifffile labels it as channels.
    if len(axes) < 2:
        return None
    names, shape = zip(*axes, strict=True)
    if set(names) == {"T", "Z"}:
        return np.indices(shape)[names.index("Z")].ravel()
    channels = dict(axes).get("C")
    held = f"{channels} channels" if channels else f"several stacks, {series.shape}"
    raise InputError(
        f"It holds {held}, and does not say which is the frequency shift. Save that stack alone; "
        "in ImageJ, use Image > Color > Split Channels."
    )


def _images(tiff: TiffFile, series: TiffPageSeries, file: BinaryIO) -> list[np.ndarray]:
    page = series.keyframe
    samples, size = page.samplesperpixel, (page.imagelength, page.imagewidth)
    if series.dtype.kind == "c" or (samples > 4 and page.planarconfig == 1):
        raise InputError(_NO_IMAGE)
    if samples > 4:
        check_size((series.size // math.prod(size), *size), 1)
    data = _decompressed(tiff, series, file)
    if page.planarconfig != 1 and samples > 1:
        data = np.moveaxis(data.reshape(-1, samples, *size), 1, -1)
    data = data.reshape(-1, *size, samples)
    if page.photometric == PHOTOMETRIC.PALETTE and not tiff.is_imagej:  # ImageJ's is a display LUT
        palette = page.colormap.T  # type: ignore[union-attr]
        data = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[
            data[..., 0].astype(np.intp)
        ]
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        data = -data if data.dtype.kind == "f" else ~data
    elif page.photometric == PHOTOMETRIC.SEPARATED and data.dtype == np.uint8:
        return [pixels_of(Image.frombytes("CMYK", size[::-1], each.tobytes())) for each in data]
    elif _planes_are_heights(page, data):
        data = np.moveaxis(data, -1, 1).reshape(-1, *size, 1)
    return [_pixels(image) for image in data]


def _decompressed(tiff: TiffFile, series: TiffPageSeries, file: BinaryIO) -> np.ndarray:
    page = series.keyframe
    if page.compression in TIFF.DECOMPRESSORS and page.predictor in TIFF.UNPREDICTORS:
        return series.asarray(maxworkers=1)
    # Without imagecodecs, tifffile lacks LZW and JPEG. Pillow has them, for its own pixel types.
    is_plain = page.bitspersample == 8 or (
        page.samplesperpixel == 1 and page.bitspersample <= (32 if tiff.byteorder == "<" else 16)
    )
    if not is_plain or page.planarconfig != 1 or page.photometric == PHOTOMETRIC.MINISWHITE:
        raise InputError(
            "Its compression needs another package. Run `pip install imagecodecs`, "
            "or save it uncompressed."
        )
    file.seek(0)
    picture, images = Image.open(file, formats=("TIFF",)), []
    transpose, down, along = _orientation(page)
    for each in series.pages:
        picture.seek(each.index)  # type: ignore[union-attr]
        image = np.asarray(picture)[::down, ::along]  # as stored: Pillow has turned it
        images.append(image.swapaxes(0, 1) if transpose else image)
    return np.array(images)


def _planes_are_heights(page: TiffPage, data: np.ndarray) -> bool:
    """By default, tifffile labels a stack of three or four heights as planes of colour."""
    if page.planarconfig == 1 or page.samplesperpixel - page.extrasamples.count(2) == 1:
        return False
    if page.photometric != PHOTOMETRIC.RGB or data.dtype != np.uint8:
        return True
    return page.is_shaped and not is_in_known_map(data[0])


def _pixels(image: np.ndarray) -> np.ndarray:
    """One of `Pages.images` from (y, x, samples) of any type."""
    if image.dtype == np.uint8:
        return pixels_of(Image.fromarray(image[..., 0] if image.shape[2] == 1 else image))
    if image.shape[2] < 3 or (image[..., :3] == image[..., :1]).all():
        with np.errstate(over="ignore", invalid="ignore"):
            return image[..., 0].astype(np.float32)
    shares = image / (1 if image.dtype.kind == "f" else np.iinfo(image.dtype).max)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise InputError(_NO_IMAGE)
    return _pixels(np.rint(255 * shares).astype(np.uint8))


def _scale(tiff: TiffFile, page: TiffPage) -> tuple[float | None, float | None, float | None]:
    """The pixel's size along x and y and the height step in Å, where the file records them."""
    if tiff.is_ome:
        image = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        entries = (image[0] if isinstance(image, list) else image)["Pixels"]
        sizes = [entries.get(f"PhysicalSize{axis}") for axis in "XYZ"]
        units = [entries.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"]
    else:
        entries = tiff.imagej_metadata or {}
        resolutions = (page.tags.valueof(f"{axis}Resolution", (0, 1)) for axis in "XY")
        sizes = [length / pixels if pixels else None for pixels, length in resolutions]
        sizes.append(entries.get("spacing"))
        unit = entries.get("unit", "cm" if page.resolutionunit == 3 else None)
        units = [unit, entries.get("yunit", unit), entries.get("zunit", unit)]
    x, y, z = (
        abs(float(size or 0)) * _ANGSTROMS.get(str(unit).casefold(), 0)
        for size, unit in zip(sizes, units, strict=True)
    )
    if not 0 < x < _PRINT_SIZES_FROM:
        return None, None, None
    return x, y or x, z if 0 < z < MAX_STEP else None
