"""Gwyddion files (.gwy): a tree of typed values that holds any number of images."""

import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import listed
from afmgraph.formats.instruments.channels import find_channels, usable_channels
from afmgraph.formats.instruments.frame import METRE, Frame
from afmgraph.formats.instruments.header import Header
from afmgraph.formats.instruments.sxm import peak_to_peak
from afmgraph.scan import MAX_VALUES, stack_shape

_LARGEST = 8 * MAX_VALUES  # bytes
_TYPES = {"b": "?", "c": "B", "i": "<i", "q": "<q", "d": "<d"}


def read_gwy(path: Path, channel: str | None) -> list[Frame]:
    """A frame for each image of the channel."""
    if path.stat().st_size > _LARGEST:
        raise InputError("The file is past the limit of 1 GiB. Save only the images you need.")
    data = path.read_bytes()
    if data.startswith(b"GWYO"):
        raise InputError(
            "This is Gwyddion's old GWYO format. Open it in Gwyddion 2 and save it again."
        )
    if not data.startswith(b"GWYP"):
        raise ValueError("its header is unknown")
    root = _Parser(data, 4).object()
    numbers = sorted(int(key[1:-5]) for key in root if re.fullmatch(r"/\d+/data", key))
    if not numbers:
        raise InputError("The file holds no images. Give one that does.")
    titles = [root.get(f"/{number}/data/title", f"Image {number}") for number in numbers]
    found = find_channels(titles, channel) or [0]
    frames = []
    for index in found:
        field = root[f"/{numbers[index]}/data"]
        meta = root.get(f"/{numbers[index]}/meta", {})
        # Gwyddion keeps a Nanonis file's header, with :: for >.
        header = Header((key.lower().replace("::", ">"), text) for key, text in meta.items())
        size = (METRE * field["xreal"], METRE * field["yreal"])
        if field.get("si_unit_xy", {}).get("unitstr") != "m":
            raise InputError(
                "The frame's size is not in metres. Set it with Gwyddion's Dimensions and Units."
            )
        usable_channels(titles, channel, size, header.get("z-controller>controller status") == "ON")
        stack_shape((len(found), field["yres"], field["xres"]))
        x, y = METRE * field.get("xoff", 0), METRE * field.get("yoff", 0)
        frames.append(
            Frame(
                path,
                _image(field, root.get(f"/{numbers[index]}/mask")),
                size,
                centre=(x + size[0] / 2, y + size[1] / 2),
                angle=None,
                height=header.optional("z-controller>z (m)", METRE),
                title=titles[index],
                amplitude=peak_to_peak(header),
                bias=header.optional("bias>bias (v)"),
            )
        )
    recorded = {(frame.height, frame.title) for frame in frames if frame.height is not None}
    if len(dict(recorded)) < len(recorded):  # such as an image and its filtered copy
        raise InputError(
            f"Several channels fit: {listed(frame.title for frame in frames)}. "
            "Name one with --channel."
        )
    return frames


def _image(field: dict[str, Any], mask: dict[str, Any] | None) -> np.ndarray:
    image = field["data"].reshape(field["yres"], field["xres"]).astype(np.float32)
    if mask is not None:
        # Gwyddion has no NaN: it masks unscanned rows and gives them one value. Other masks are
        # the user's marks on measured data.
        masked = mask["data"].reshape(image.shape).all(axis=1)
        image[masked & (np.ptp(image, axis=1) == 0)] = np.nan
    return image[::-1]


class _Parser:
    """Every step moves forward through the bytes, so a damaged file cannot make it loop."""

    def __init__(self, data: bytes, place: int) -> None:
        self.data, self.place = data, place

    def object(self) -> dict[str, Any]:
        self.value("s")  # its class
        length = self._count()
        end = self.place + length
        parts = {}
        while self.place < end:
            name = self.value("s")
            parts[name] = self.value(chr(self.value("c")))
        if self.place != end:
            raise ValueError("a part is longer than it says")
        return parts

    def value(self, kind: str) -> Any:
        start = self.place
        if kind == "o":
            return self.object()
        if kind == "s":
            self.place = self.data.index(b"\0", start) + 1
            return self.data[start : self.place - 1].decode(errors="replace")
        if kind in _TYPES:
            self.place += struct.calcsize(_TYPES[kind])
            return struct.unpack_from(_TYPES[kind], self.data, start)[0]
        count = self._count()  # a capital is an array
        if kind in "OS":
            return [self.value(kind.lower()) for _ in range(count)]
        array = np.frombuffer(self.data, _TYPES[kind.lower()], count, self.place)
        self.place += array.nbytes
        return array

    def _count(self) -> int:
        count = self.value("i")
        if not 0 <= count <= len(self.data) - self.place:
            raise ValueError("it ends early")
        return count
