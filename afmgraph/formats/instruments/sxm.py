"""Nanonis scans (.sxm): a text header, then a big-endian image for each channel and pass."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.instruments.channels import find_channels, usable_channel
from afmgraph.formats.instruments.frame import METRE, Frame
from afmgraph.formats.instruments.header import Header, header_text

_PASSES = {"both": ("", " backward"), "forward": ("",), "backward": (" backward",)}
_LEVEL_WITHIN = 0.2  # Å by which Z may stray in a constant-height image


def read_sxm(path: Path, channel: str | None) -> list[Frame]:
    """The file's one frame."""
    text, start = header_text(path, b"\x1a\x04")
    _, *entries = re.split(r"(?m)^:(.+):\r?$", text)
    header = Header(zip(map(str.lower, entries[::2]), map(str.strip, entries[1::2]), strict=True))
    columns, rows = map(int, header["scan_pixels"].split())
    if header["nanonis_version"] == "1":
        columns, rows = rows, columns
    width, depth = (METRE * side for side in header.numbers("scan_range"))
    x, y = (METRE * offset for offset in header.numbers("scan_offset"))
    names = [
        row["Name"] + suffix
        for row in _table(header["data_info"])
        for suffix in _PASSES[row["Direction"]]
    ]
    expected, present = 4 * len(names) * rows * columns, path.stat().st_size - start
    if present != expected:
        raise ValueError(f"it holds {present:,} bytes of images, not {expected:,}")
    chosen = usable_channel(names, channel, (rows, columns), (width, depth), _feedback(header))

    def plane(index: int) -> np.ndarray:
        # Rows and their pixels are stored in the order in which they were scanned.
        offset = start + 4 * index * rows * columns
        stored = np.fromfile(path, ">f4", rows * columns, offset=offset).reshape(rows, columns)
        along_y = ("down", "up").index(header["scan_dir"].lower()) or -1
        along_x = -1 if names[index].endswith(" backward") else 1
        return stored[::along_y, ::along_x].astype(np.float32)

    image = plane(chosen)
    height = header.optional("z-controller>z (m)", METRE)
    warnings: tuple[str, ...] = ()
    z_planes = [i for i in find_channels(names, "Z") if names[i] in ("Z", "Z backward")]
    if z_planes and np.isfinite(z := METRE * plane(z_planes[0]).astype(np.float64)).any():
        height, moved = _height(z)
        if moved.any():
            image[moved] = np.nan
            warnings = (f"{path.name}: Left out {moved.sum()} row(s) scanned at another height.",)
    return [
        Frame(
            path,
            image,
            (width, depth),
            centre=(x, y),
            angle=0.0 - header.number("scan_angle"),  # Nanonis counts clockwise
            height=height,
            amplitude=peak_to_peak(header),
            bias=header.optional("bias"),
            time=_time(header),
            warnings=warnings,
        )
    ]


def peak_to_peak(header: Header) -> float | None:
    """The oscillation's amplitude in Å. Nanonis records the peak's."""
    amplitude = header.optional("oscillation control>amplitude setpoint (m)", 2 * METRE)
    return amplitude if amplitude and amplitude > 0 else None


def _table(text: str) -> list[dict[str, str]]:
    titles, *rows = (line.strip().split("\t") for line in text.splitlines() or [""])
    return [dict(zip(titles, row, strict=False)) for row in rows]


def _feedback(header: Header) -> bool:
    # Which of the two entries a file has depends on the modules that the user chose to save.
    controllers = _table(header.get("z-controller", ""))
    switches = [header.get("z-controller>controller status"), *(c.get("on") for c in controllers)]
    return "ON" in switches or "1" in switches


def _height(z: np.ndarray) -> tuple[float, np.ndarray]:
    """The height of most of the image, and which rows were scanned at another."""
    measured = z[np.isfinite(z)]
    height = float(np.median(measured))
    moved = (np.abs(z - height) > _LEVEL_WITHIN).any(axis=1)
    if moved.sum() > np.isfinite(z).any(axis=1).sum() / 2:
        raise InputError(
            f"Z varies by {np.ptp(measured):.2g} Å, as with the feedback on. "
            "Give a constant-height scan."
        )
    return height, moved


def _time(header: Header) -> datetime | None:
    try:
        return datetime.strptime(f"{header['rec_date']} {header['rec_time']}", "%d.%m.%Y %H:%M:%S")
    except ValueError:
        return None
