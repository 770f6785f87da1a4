"""The files of a watched folder: which are finished, and the series and frames that they hold.

The folder is polled, since network shares send no change notifications.
"""

import hashlib
import math
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats import read_scan
from afmgraph.formats.files import naming
from afmgraph.formats.instruments import survey
from afmgraph.formats.instruments.channels import is_backward
from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.readers import has_reader, is_export, is_instrument_file
from afmgraph.formats.instruments.stack import signed_frames
from afmgraph.formats.selection import is_scan_file
from afmgraph.formats.series import is_picture, is_within, picture_series, sort_by_number
from afmgraph.scan import stack_shape
from afmgraph_client.live.frames import frames_of

# A grid is written a point at a time, and nothing in it says that it was stopped.
GRID_TIMEOUT = 600  # s
_NO_IMAGE = np.eye(2, dtype=np.float32)

State = tuple[int, int]  # size and time of modification


@dataclass(frozen=True)
class Source:
    """A finished file. Its images are not kept, since a folder may hold years of them."""

    header: Frame  # what decides its series
    alone: bool  # it is a whole series
    sha256: str
    modified: float

    @property
    def path(self) -> Path:
        return self.header.path


@dataclass(frozen=True)
class Reader:
    """The options are those of `read_scan`. Each applies only to the files that take it."""

    channel: str | None = None
    width: float | None = None
    step: float | None = None
    first: str | None = None

    def __post_init__(self) -> None:
        for name, length in (("width", self.width), ("step", self.step)):
            if length is not None and not 0 < length < math.inf:
                raise InputError(f"--{name} is {length:g}. Give a positive length in Å.")

    def takes(self, path: Path) -> bool:
        """Whether the file's name is that of a scan. Pictures count only if there is a width."""
        known = has_reader(path) or is_scan_file(path) or (bool(self.width) and is_picture(path))
        return known and not path.name.startswith(".")

    def source(self, path: Path, quiet: float) -> Source | None:
        """The metadata of a file unchanged for `quiet` seconds, or None if it is no scan."""
        if has_reader(path) and not is_instrument_file(path):
            return None
        frame, *others = self._frames_in(path)
        if path.suffix.lower() == ".3ds" and frame.warnings and quiet < GRID_TIMEOUT:
            raise InputError(f"{path}: The grid is unfinished. It is read once it stops growing.")
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        # Multipass files make a series together, as single frames do.
        stacked = bool(others) and path.suffix.lower() != ".sxm"
        alone = stacked or (is_scan_file(path) and frame.angle is None)
        header = replace(frame, image=_NO_IMAGE, height=None if is_picture(path) else frame.height)
        return Source(header, alone, sha256, path.stat().st_mtime)

    def frames(self, series: list[Source], unread: Iterable[Path]) -> tuple[list[Frame], list[str]]:
        """A series' frames in the order of recording, and warnings. `unread` are other files."""
        paths = [source.path for source in series]
        if is_export(paths[0]):
            # Both passes of a line may have a file, and only one of them counts as a height.
            forward = [source.path for source in series if not is_backward(source.header.title)]
            paths = forward or paths
        if series[0].header.height is None:
            paths = sort_by_number(paths)
            for path in unread:
                if path.suffix == paths[0].suffix and is_within(path, paths):
                    raise InputError(f"{path}: Without it, the heights after it are unknown.")
        if is_picture(paths[0]):
            scan = read_scan(paths, self.width, self.step, self.first)
            return frames_of(scan, paths), list(scan.warnings)
        frames = []
        for path in paths:
            frames += self._frames_in(path)
            stack_shape((len(frames), *frames[-1].image.shape))
        aborted = survey.remove_unused(frames)
        step = self.step if frames[0].height is None else None
        first = None if frames[0].signed and frames[0].height is not None else self.first
        return signed_frames(survey.Survey([frames], aborted), step, first)

    def _frames_in(self, path: Path) -> list[Frame]:
        if is_scan_file(path) or is_picture(path):
            scan = (
                read_scan(path, self.width, first="closest")
                if is_picture(path)
                else read_scan(path)
            )
            with naming(path):
                return frames_of(scan, [path])
        with naming(path):
            frames = survey.read_frames(path, self.channel)
            # A copy may set a file's length first, and fill it later.
            if path.suffix.lower() == ".sxm" and not frames[0].image.any(axis=1).all():
                raise InputError("Rows of zeros show that it is not completely written.")
        return [frame.with_width(self.width) for frame in frames]


def grouped(sources: Iterable[Source]) -> list[list[Source]]:
    """The series, the latest first. Each is in the order of recording."""
    by_path = {source.path: source for source in sorted(sources, key=_when)}
    alone, pictures = [], []
    by_place: list[list[Frame]] = []
    for path, source in by_path.items():
        if source.alone:
            alone.append([source])
        elif is_picture(path):
            pictures.append(path)
        else:
            by_place = survey.with_frame(by_place, source.header)
    placed = (sorted((by_path[frame.path] for frame in frames), key=_when) for frames in by_place)
    named = ([by_path[path] for path in paths] for paths in picture_series(pictures))
    return sorted([*alone, *named, *placed], key=lambda series: -series[-1].modified)


def _when(source: Source) -> tuple[datetime, float, str]:
    """A sort key: the header's time, which survives copying, then the file's time and name."""
    return source.header.time or datetime.min, source.modified, source.path.name


@dataclass
class _File:
    state: State
    since: float  # when it was first seen in this state, by our own clock: a share's may be off
    due: float  # when to read it
    source: Source | None = None
    problem: str | None = None


class FolderPoller:
    """A file is finished when it has not changed for `settle` seconds, and reads as a whole."""

    def __init__(self, folder: Path, reader: Reader, settle: float) -> None:
        self._folder, self._reader, self._settle = folder, reader, settle
        self._files: dict[Path, _File] = {}

    @property
    def finished(self) -> list[Source]:
        return [file.source for file in self._files.values() if file.source]

    @property
    def unread(self) -> list[Path]:
        return [path for path, file in self._files.items() if not file.source]

    @property
    def refused(self) -> dict[Path, str]:
        return {path: file.problem for path, file in self._files.items() if file.problem}

    @property
    def newest_if_refused(self) -> Path | None:
        """The last changed of the files that were used or refused, if it was refused."""
        read = {path: file for path, file in self._files.items() if file.source or file.problem}
        newest = max(read, key=lambda path: (read[path].since, read[path].state[1]), default=None)
        return newest if newest and read[newest].problem else None

    def poll(self, now: float) -> None:
        """List the folder and read settled files. An `OSError` leaves the state as it was."""
        states = dict(self._states())
        for path in self._files.keys() - states.keys():
            del self._files[path]
        for path, state in states.items():
            file = self._files.get(path)
            if file is None or file.state != state:
                # Until the new content is finished, the series keeps the file as it was.
                source = file.source if file else None
                self._files[path] = _File(state, now, now + self._settle, source)
            elif now >= file.due:
                self._read(path, file, now)

    def _states(self) -> Iterator[tuple[Path, State]]:
        for path in sorted(filter(self._reader.takes, self._folder.iterdir())):
            if state := _state(path):
                yield path, state

    def _read(self, path: Path, file: _File, now: float) -> None:
        try:
            source = self._reader.source(path, quiet=now - file.since)
        except (InputError, OSError) as error:
            # A lock or the network may be the cause, so retry with exponential backoff.
            file.source, file.problem = None, str(error).removeprefix(f"{path}: ")
            file.due = now + (now - file.since)
            return
        if _state(path) == file.state:
            file.source, file.problem, file.due = source, None, float("inf")


def _state(path: Path) -> State | None:
    # Not from the listing, where Windows gives an open file its old size.
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except PermissionError:
        return (-1, -1)  # its reader reports this
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
