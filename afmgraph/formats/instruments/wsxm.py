"""WSxM images (.stp, .top, .ch15 and so on): a text header in sections, then one image."""

from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.instruments.channels import exported_name, usable_channel
from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.header import Header, header_text, hertz, length, quantity, volts

_TYPES = {"double": "<f8", "float": "<f4", "short": "<i2", "integer": "<i4"}


def read_wsxm(path: Path, channel: str | None) -> list[Frame]:
    """The file's one frame. Its header does not say how high the tip was."""
    # The header also states its length, but some programs that write the format miscount it.
    text, start = header_text(path, b"[Header end]\r\n")
    if "SxM Image file" not in text:
        raise InputError("This WSxM file holds no image. Give one that does.")
    header, section = Header(), ""
    for line in map(str.strip, text.split("\n")):
        if line.startswith("["):
            section = line.strip("[]").lower()
        else:
            key, _, value = line.partition(":")
            header[f"{section}>{key.lower()}"] = value.strip()

    pixels = (
        int(header["general info>number of rows"]),
        int(header["general info>number of columns"]),
    )
    size = (length(header["control>x amplitude"]), length(header["control>y amplitude"]))
    spread, unit = quantity(header["general info>z amplitude"])
    title = exported_name(header.get("general info>acquisition channel", ""), unit)
    if header.get("general info>x scanning direction") == "Backward":
        title += " backward"
    usable_channel([title], channel, pixels, size, feedback=False)

    dtype = np.dtype(_TYPES[header.get("general info>image data type", "short")])
    expected, present = dtype.itemsize * pixels[0] * pixels[1], path.stat().st_size - start
    if present != expected:
        raise ValueError(f"it holds {present:,} bytes of image, not {expected:,}")
    # The image begins at its bottom right.
    image = np.fromfile(path, dtype, offset=start).reshape(pixels)[:, ::-1].astype(np.float64)
    if dtype.kind == "i":
        image *= spread / (np.ptp(image) or 1)
    x, y = (length(header.get(f"control>{axis} offset", "0 m")) for axis in "xy")
    return [
        Frame(
            path,
            (image * hertz(unit)).astype(np.float32),
            size,
            centre=(x, y),
            angle=None,
            height=None,
            title=title,
            bias=volts(header.get("control>topography bias", "")),
        )
    ]
