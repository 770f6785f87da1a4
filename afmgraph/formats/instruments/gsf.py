"""Gwyddion Simple Field (.gsf): one image, with its size and title."""

from pathlib import Path

import numpy as np

from afmgraph.formats.files import check_size
from afmgraph.formats.instruments.channels import exported_name, usable_channel
from afmgraph.formats.instruments.frame import ASSUMED_WIDTH, Frame
from afmgraph.formats.instruments.header import angstroms, hertz
from afmgraph.scan import MAX_PIXELS

_LARGEST = 4 * MAX_PIXELS**2 + 2**20  # bytes


def read_gsf(path: Path, channel: str | None) -> list[Frame]:
    """The file's one frame. The format has no height."""
    import gsffile

    check_size(path, _LARGEST, "Crop the image or bin its pixels.")
    try:
        values, header = gsffile.read_gsf(path)
    except (MemoryError, OverflowError):
        raise ValueError("its header claims more pixels than it holds") from None
    rows, columns = values.shape
    sides = (header.get("XReal", columns), header.get("YReal", rows))
    sized = bool(header.get("XYUnits")) and {"XReal", "YReal"} <= header.keys()
    scale = angstroms(header["XYUnits"]) if sized else ASSUMED_WIDTH / sides[0]
    size = (scale * sides[0], scale * sides[1])
    x, y = (scale * header.get(key, 0) if sized else 0 for key in ("XOffset", "YOffset"))
    title, unit = header.get("Title", ""), header.get("ZUnits", "")
    usable_channel([exported_name(title, unit)], channel, (rows, columns), size, feedback=False)
    return [
        Frame(
            path,
            values[::-1] * np.float32(hertz(unit)),
            size,
            centre=(x + size[0] / 2, y + size[1] / 2),
            angle=None,
            height=None,
            title=title,
            size_assumed=not sized,
        )
    ]
