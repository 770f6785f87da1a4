"""The messages of SPECS's "Nanonis TCP Protocol", June 2024 (R13742). All are big-endian.

A layout has a letter for each value: H, I, i, f and d are those of `struct`, and

    s  a string, after its length       n  strings, after their size in bytes and their number
    v  int32s, after their number       m  a float32 matrix, after its rows and columns
    w  float32s, after their number     *  whatever a later release adds
"""

import struct
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np

# The command's name, the body's size, and in a request whether to reply.
HEADER = struct.Struct(">32siH2x")
LARGEST_BODY = 2**26 + 2**10  # bytes: an image of 4096 × 4096
_ERROR = struct.Struct(">Ii")  # the status, and the length of the description after it
_LONGEST_DESCRIPTION = 2**16

# The layouts of each command's request and reply.
COMMANDS = {
    "AtomTrack.StatusGet": ("H", "H"),
    "Bias.Get": ("", "f"),
    "Bias.Set": ("f", ""),
    "FolMe.Stop": ("", ""),
    "FolMe.XYPosGet": ("I", "dd"),
    "FolMe.XYPosSet": ("ddI", ""),
    "PLL.AmpCtrlSetpntGet": ("i", "f"),
    "SafeTip.OnOffGet": ("", "H"),
    "SafeTip.PropsGet": ("", "HHf"),
    "Scan.Action": ("HI", ""),
    "Scan.BufferGet": ("", "vii"),
    "Scan.FrameDataGrab": ("II", "smI"),
    "Scan.FrameGet": ("", "fffff"),
    "Scan.PropsGet": ("", "IIIss*"),
    "Scan.SpeedGet": ("", "ffffHf"),
    "Scan.StatusGet": ("", "I"),
    "Signals.InSlotsGet": ("", "nv"),  # only before R11798
    "Signals.NamesGet": ("", "n"),
    "Signals.ValsGet": ("vI", "w"),
    "Util.VersionGet": ("", "ssII"),  # not yet in R13172
    "ZCtrl.LimitsGet": ("", "ff"),
    "ZCtrl.OnOffGet": ("", "I"),
    "ZCtrl.OnOffSet": ("I", ""),
    "ZCtrl.SetpntGet": ("", "f"),
    "ZCtrl.StatusGet": ("", "H"),
    "ZCtrl.TipLiftGet": ("", "f"),
    "ZCtrl.Withdraw": ("Ii", ""),
    "ZCtrl.ZPosGet": ("", "f"),
    "ZCtrl.ZPosSet": ("f", ""),
}


def message(name: str, body: bytes, wants_reply: bool = False) -> bytes:
    """A request or a reply."""
    return HEADER.pack(name.encode("ascii"), len(body), wants_reply) + body


def read_header(header: bytes) -> tuple[str, int, bool]:
    """The command, the size of the body, and whether a reply is wanted."""
    name, size, wants_reply = HEADER.unpack(header)
    if not 0 <= size <= LARGEST_BODY:
        raise ValueError(f"it announces {size:,} bytes")
    return name.rstrip(b"\0").decode("latin-1"), size, bool(wants_reply)


def error_block(description: str = "") -> bytes:
    """The end of every reply."""
    return _ERROR.pack(bool(description), len(description)) + description.encode("latin-1")


def split_reply(body: bytes) -> tuple[bytes, str | None]:
    """The values, and the error if there is one. A failed command's values need not fit."""
    for length in range(min(len(body) - _ERROR.size, _LONGEST_DESCRIPTION) + 1):
        start = len(body) - _ERROR.size - length
        status, stated = _ERROR.unpack_from(body, start)
        if stated == length:
            description = body[start + _ERROR.size :].decode("latin-1")
            return body[:start], description or ("no description" if status else None)
    raise ValueError("it has no error status")


def pack(layout: str, values: Sequence[Any]) -> bytes:
    """The bytes of these values."""
    return b"".join(_pack(*pair) for pair in zip(layout.rstrip("*"), values, strict=True))


def unpack(layout: str, body: bytes) -> list[Any]:
    """The values, if they fill `body` exactly. Otherwise raises `ValueError`."""
    stream = BytesIO(body)
    values = [_unpack(kind, stream) for kind in layout.rstrip("*")]
    if stream.tell() < len(body) and not layout.endswith("*"):
        raise ValueError(f"it has {len(body) - stream.tell()} bytes too many")
    return values


def _pack(kind: str, value: Any) -> bytes:
    match kind:
        case "s":
            return _pack("i", len(value)) + value.encode("latin-1")
        case "n":
            strings = b"".join(_pack("s", name) for name in value)
            return struct.pack(">ii", len(strings), len(value)) + strings
        case "v" | "w":
            return struct.pack(f">i{len(value)}{'i' if kind == 'v' else 'f'}", len(value), *value)
        case "m":
            return struct.pack(">ii", *value.shape) + value.astype(">f4").tobytes()
    return struct.pack(f">{kind}", value)


def _unpack(kind: str, stream: BytesIO) -> Any:
    match kind:
        case "s":
            return _take(stream, _count(stream)).decode("latin-1")
        case "n":
            _, number = _count(stream), _count(stream)
            return [_unpack("s", stream) for _ in range(number)]
        case "v" | "w":
            return [_unpack("i" if kind == "v" else "f", stream) for _ in range(_count(stream))]
        case "m":
            rows, columns = _count(stream), _count(stream)
            return np.frombuffer(_take(stream, 4 * rows * columns), ">f4").reshape(rows, columns)
    return struct.unpack(f">{kind}", _take(stream, struct.calcsize(f">{kind}")))[0]


def _count(stream: BytesIO) -> int:
    if not 0 <= (count := _unpack("i", stream)) <= LARGEST_BODY:
        raise ValueError(f"it holds a count of {count:,}")
    return count


def _take(stream: BytesIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise ValueError("it ends early")
    return data
