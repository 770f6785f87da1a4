"""One file of the folder: what its header says, why it cannot be used, and its thumbnail."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from afmgraph.errors import InputError
from afmgraph.formats import read_scan
from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.readers import has_reader, is_instrument_file, why_unsupported
from afmgraph.formats.instruments.survey import preview, read_frames
from afmgraph.formats.pictures.decode import decode
from afmgraph.formats.selection import is_scan_file
from afmgraph.formats.series import PICTURE_SUFFIXES, is_picture
from afmgraph.prepare.level import levelled
from afmgraph.report.images import picture, png_bytes, shrunk

_NO_IMAGE = np.eye(2, dtype=np.float32)


def digest(*parts: object) -> str:
    """A short, URL-safe hash of these values."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def file_id(path: Path) -> str:
    return digest(str(path))


def may_be_scan(path: Path) -> bool:
    """Whether the file's name is that of a scan or a picture."""
    known = path.suffix.lower() in (".npz", ".xsf", *PICTURE_SUFFIXES)
    return known or has_reader(path) or why_unsupported(path) is not None


@dataclass(frozen=True)
class File:
    """A file's metadata. Its images are not kept, since a folder may hold thousands."""

    root: Path
    path: Path
    state: tuple[int, int]  # size, and time of modification in ns
    is_read: bool = False
    header: Frame | None = None  # of a microscope's file; it decides the series
    size: tuple[float, float] | None = None  # Å
    images: int = 0  # how many there are to look at
    problem: str | None = None  # why no molecule can be predicted from it
    is_locked: bool = False  # the problem may pass without a change to the file

    @cached_property
    def id(self) -> str:
        return file_id(self.path)

    @cached_property
    def name(self) -> str:
        return self.path.relative_to(self.root).as_posix()

    @cached_property
    def time(self) -> datetime:
        """The time in the header, which survives copying, or else the time of modification."""
        if self.header and self.header.time:
            return self.header.time.replace(tzinfo=None)
        return datetime.fromtimestamp(max(self.state[1], 0) / 1e9)

    def check_inside(self) -> None:
        if not Path(os.path.realpath(self.path)).is_relative_to(self.root):
            raise InputError(
                "It is a link to a file outside the folder, and is not followed. "
                "Open that file's folder."
            )

    def read(self, channel: str | None) -> "File":
        """A copy with the file's metadata. A file that is no scan has no images and no problem."""
        done = File(self.root, self.path, self.state, is_read=True)
        try:
            self.check_inside()
            return _with_contents(done, channel)
        # Whatever is wrong with one file, the folder's others must still be read.
        except Exception as error:
            problem = str(error).removeprefix(f"{self.path}: ") or type(error).__name__
            is_locked = isinstance(error.__cause__ or error, PermissionError)
            done = replace(done, problem=problem, is_locked=is_locked)
        with suppress(Exception):
            self.check_inside()
            if has_reader(self.path) and (frame := preview(self.path, channel)):
                return _with_frames(done, [frame])
        return done


def _with_contents(file: File, channel: str | None) -> File:
    path = file.path
    if is_scan_file(path):
        scan = read_scan(path)
        count, rows, columns = scan.df.shape
        size = (columns * scan.pixel_size, rows * scan.pixel_size)
        return replace(file, size=None if scan.size_assumed else size, images=count)
    if is_picture(path):
        return replace(file, images=len(decode(path, 1).images))
    if not has_reader(path):
        raise InputError(why_unsupported(path))
    if path.suffix.lower() == ".dat" or is_instrument_file(path):
        return _with_frames(file, read_frames(path, channel))
    return file


def _with_frames(file: File, frames: list[Frame]) -> File:
    first = frames[0]
    size = None if first.size_assumed else first.size
    return replace(file, header=replace(first, image=_NO_IMAGE), size=size, images=len(frames))


@lru_cache(maxsize=1024)
def thumbnail(file: File, channel: str | None, side: int) -> bytes:
    """A PNG of the file's closest image, or of its first, at most `side` pixels each way."""
    file.check_inside()
    if is_picture(file.path):
        pixels = decode(file.path, 1).images[0]
        shown = Image.fromarray(pixels) if pixels.ndim == 3 else picture(pixels[::-1])
        shown.thumbnail((side, side))
        return png_bytes(shown)
    if is_scan_file(file.path):
        image = read_scan(file.path).closest_image
        width, depth = map(float, image.shape[::-1])
    else:
        frames = [preview(file.path, channel)] if file.problem else read_frames(file.path, channel)
        if (frame := min(frames, key=lambda frame: (frame and frame.height) or 0)) is None:
            raise InputError("The file holds no image.")
        image, (width, depth) = frame.image, frame.size
    # In its own units, such as metres, an STM image is too faint for float32's squares.
    image = shrunk(image / np.nanmax(np.abs(image), initial=1e-30), side)
    shown = picture(levelled(image[None])[0])
    scale = max(shown.size) / (max(width, depth) or 1)  # pixels may be oblong
    return png_bytes(shown.resize((max(round(scale * width), 1), max(round(scale * depth), 1))))
