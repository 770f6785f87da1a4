"""RHK files (.sm4): a page for each channel and direction, among pages of spectra."""

import runpy
from datetime import datetime
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import THROUGH_GWYDDION, check_size
from afmgraph.formats.instruments.channels import Preview, usable_channel
from afmgraph.formats.instruments.frame import METRE, Frame, at_height
from afmgraph.formats.instruments.header import hertz
from afmgraph.scan import MAX_VALUES, stack_shape

_IMAGE, _TOPOGRAPHY, _LEFTWARD = 0, 1, 1  # a page's data type, its type and its scan type


def read_sm4(path: Path, channel: str | None) -> list[Frame]:
    """The file's one frame."""
    check_size(path, 4 * MAX_VALUES, "Save the one channel as .gwy with Gwyddion.")
    with path.open("rb") as file:
        if file.read(16)[2:] != "STiMage".encode("utf-16-le"):
            raise ValueError("its header is unknown")
    try:
        pages = [page for page in _parser()(str(path)) if page.attrs["RHK_PageDataType"] == _IMAGE]
    except UnboundLocalError:  # spym has no name for this direction
        raise InputError(
            f"The scan's lines run along y, which cannot be read. {THROUGH_GWYDDION}"
        ) from None
    except MemoryError:
        raise ValueError("a page claims more values than the file holds") from None
    if not pages:
        raise InputError("The file holds spectra and no images. Give one that does.")
    names = [page.attrs["RHK_Label"].strip() + " backward" * _is_backward(page) for page in pages]
    first = pages[0].attrs  # all images of a file show one frame
    pixels = (int(first["RHK_Ysize"]), int(first["RHK_Xsize"]))
    width, depth = (
        METRE * abs(float(first[f"RHK_{axis}scale"])) * int(first[f"RHK_{axis}size"])
        for axis in "XY"
    )
    feedback = first.get("RHK_ZPI_FeedbackType", "Off") != "Off"
    page = pages[usable_channel(names, channel, pixels, (width, depth), feedback)]

    unscanned = ~_counts(page).any(axis=1, keepdims=True)

    def values(page: Any) -> np.ndarray:
        scale, offset = (float(page.attrs[f"RHK_Z{name}"]) for name in ("scale", "offset"))
        return np.where(unscanned, np.nan, scale * _counts(page) + offset)

    frame = Frame(
        path,
        (values(page) * hertz(page.attrs["RHK_Zunits"])).astype(np.float32),
        (width, depth),
        centre=(METRE * float(first["RHK_Xoffset"]), METRE * float(first["RHK_Yoffset"])),
        angle=None,
        height=None,
        bias=float(page.attrs["RHK_Bias"]),
        time=datetime.fromisoformat(page.attrs["RHK_DateTime"]),
    )
    if isinstance(channel, Preview):
        return [frame]
    z_pages = (
        other
        for other in sorted(pages, key=lambda other: _is_backward(other) != _is_backward(page))
        if other.attrs["RHK_PageType"] == _TOPOGRAPHY and other.attrs["RHK_Zunits"] == "m"
    )
    return [at_height(frame, next((METRE * values(other) for other in z_pages), None))]


@cache
def _parser() -> Any:
    """`import spym` needs xarray and hvplot, for its plots. The parser needs only NumPy."""
    module = distribution("spym").locate_file("spym/io/rhksm4/_sm4.py")
    return runpy.run_path(str(module))["RHKsm4"]


def _is_backward(page: Any) -> bool:
    return bool(page.attrs["RHK_ScanType"] == _LEFTWARD)


def _counts(page: Any) -> np.ndarray:
    """(y, x), y up. spym turns an image top row first, but takes its shape to be (x, y)."""
    _, rows, columns = stack_shape((int(page.attrs["RHK_Ysize"]), int(page.attrs["RHK_Xsize"])))
    along_x = -1 if page.attrs["RHK_Xscale"] < 0 else 1
    along_y = -1 if page.attrs["RHK_Yscale"] > 0 else 1
    stored = page.data[::along_y, ::along_x].reshape(rows, columns)
    return stored[::-along_y, ::along_x]
