"""The files of a folder, grouped into series, as the microscope adds to them."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

from afmgraph.errors import InputError
from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.survey import with_frame
from afmgraph.formats.series import PICTURE_SUFFIXES, is_within, picture_series, sort_by_number
from afmgraph.workbench.files import File, digest, may_be_scan

MAX_FILES = 5000
_DEPTH = 2  # levels of subfolders
_SCREENSHOT = "A picture beside scans is taken for a screenshot. Open it and crop it to predict it."


@dataclass(frozen=True)
class Series:
    """The files of one scan, in the order of their names."""

    files: tuple[File, ...]
    problem: str | None = None  # why it is not predicted
    gaps: tuple[File, ...] = ()  # unreadable files that are numbered among these

    @property
    def id(self) -> str:
        return self.files[0].id

    @property
    def is_usable(self) -> bool:
        return self.files[0].is_read and self.problem is None

    @cached_property
    def signature(self) -> str:
        """A hash of the files' names, sizes and times."""
        return digest([(file.path.name, file.state) for file in self.files + self.gaps])

    @cached_property
    def name(self) -> str:
        first, last = self.files[0], self.files[-1]
        return first.name if first is last else f"{first.name} to {last.path.name}"


class Folder:
    """The series in `root`, without the subfolder `skipped`. Only one thread may poll or read."""

    def __init__(self, root: Path, channel: str | None, skipped: Path | None = None) -> None:
        self.root, self._channel, self._skipped = root, channel, skipped
        self.series: list[Series] = []  # replaced as a whole, so that any thread may use it
        self._files: dict[Path, File] = {}
        self._listed: dict[Path, tuple[int, int]] | None = None
        self._due: list[File] = []  # the newest last
        # Refused frames, such as STM images, make series with those refused for the same reason.
        self._chains: dict[tuple[Path, str | None], list[list[Frame]]] = defaultdict(list)

    @property
    def is_reading(self) -> bool:
        return bool(self._due)

    def poll(self, settled: bool = False) -> None:
        """List the folder. A file is due to be read once it is unchanged between two polls.

        With `settled`, and at the first poll, all files are. A failure leaves the state as it was.
        """
        listed: dict[Path, tuple[int, int]] = {}
        for path, state in self._walk(self.root, _DEPTH):
            listed[path] = state
            if len(listed) > MAX_FILES:
                raise InputError(
                    f"{self.root}: It holds more than {MAX_FILES:,} scans and pictures. "
                    "Open one of its subfolders."
                )
        before = listed if settled or self._listed is None else self._listed
        self._listed, is_changed = listed, self._files.keys() != listed.keys()
        for path in self._files.keys() - listed.keys():
            self._unchain(self._files.pop(path))
        due = []
        for path, state in listed.items():
            file = self._files.setdefault(path, new := File(self.root, path, state))
            if before.get(path) == state and (
                file.state != state or not file.is_read or file.is_locked
            ):
                due.append(new)
        self._due = sorted(due, key=lambda file: file.state[1])
        if is_changed:
            self._regroup()

    def read(self, seconds: float) -> None:
        """Read the files that are due, newest first, for about this long."""
        end, is_changed = time.monotonic() + seconds, False
        while self._due and time.monotonic() < end:
            file = self._due[-1].read(self._channel)
            if file != self._files[file.path]:
                self._unchain(self._files[file.path])
                self._files[file.path], is_changed = file, True
                self._chain(file)
            if len(self._due) == 1 and is_changed:  # the series are whole before reading ends
                self._regroup()
                is_changed = False
            self._due.pop()
        if is_changed:
            self._regroup()

    def _walk(self, folder: Path, depth: int) -> Iterator[tuple[Path, tuple[int, int]]]:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        for entry in entries:
            path = folder / entry.name
            with suppress(OSError):  # it has gone, or is another user's
                if entry.is_dir(follow_symlinks=False):
                    if depth and path != self._skipped:
                        yield from self._walk(path, depth - 1)
                elif may_be_scan(path) and entry.is_file():
                    status = path.stat()  # in the listing, Windows gives an open file its old size
                    yield path, (status.st_size, status.st_mtime_ns)

    def _chain(self, file: File) -> None:
        """Add a file's frame to the series. Only nearby ones are compared, for speed."""
        if frame := file.header:
            key, reach = (file.path.parent, file.problem), max(frame.size)
            near: list[list[Frame]] = []
            far: list[list[Frame]] = []
            for chain in self._chains[key]:
                is_near = any(math.dist(frame.centre, other.centre) <= reach for other in chain)
                (near if is_near else far).append(chain)
            self._chains[key] = far + with_frame(near, frame)

    def _unchain(self, file: File) -> None:
        """Remove a file's frame from its series, which may then split in two."""
        if file.header:
            chains = self._chains[file.path.parent, file.problem]
            own = next(chain for chain in chains if file.header in chain)
            chains.remove(own)
            rest = (frame for frame in own if frame is not file.header)
            chains += reduce(with_frame, rest, list[list[Frame]]())

    def _regroup(self) -> None:
        files = self._files
        groups = [[frame.path for frame in c] for each in self._chains.values() for c in each]
        pictures, scanned, damaged = defaultdict(list), set(), defaultdict(list)
        for path, file in files.items():
            if _is_picture(file) and file.images == 1:
                pictures[path.parent].append(path)
            elif not file.header and (file.images or file.problem or not file.is_read):
                groups.append([path])
            if file.problem:
                damaged[path.parent, path.suffix.lower()].append(file)
            elif file.images and not _is_picture(file):
                scanned.add(path.parent)
        groups += [paths for own in pictures.values() for paths in picture_series(sorted(own))]

        known, found = {series.files: series for series in self.series}, []
        for paths in groups:
            members = tuple(files[path] for path in _ordered(paths))
            first, gaps = members[0], list[File]()
            problem = first.problem
            if _is_picture(first) and first.images == 1 and first.path.parent in scanned:
                problem = _SCREENSHOT
            # Where only the numbers give the heights, a missing file would shift all after it.
            has_heights = first.header is not None and first.header.height is not None
            if len(paths) > 1 and not problem and not has_heights:
                others = damaged[first.path.parent, first.path.suffix.lower()]
                gaps = [each for each in others if is_within(each.path, [m.path for m in members])]
            series = Series(members, problem, tuple(gaps))
            found.append(known[members] if known.get(members) == series else series)
        self.series = found


def _is_picture(file: File) -> bool:
    return file.path.suffix.lower() in PICTURE_SUFFIXES


def _ordered(paths: list[Path]) -> list[Path]:
    if len(paths) > 1:
        with suppress(InputError):
            return sort_by_number(sorted(paths))
    return sorted(paths)
