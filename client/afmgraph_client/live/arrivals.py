"""Which files of a folder are finished. It polls, since network shares send no notices."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from afmgraph.errors import InputError
from afmgraph_client.live.sources import Reader, Source

State = tuple[int, int]  # size and time of modification


@dataclass
class _File:
    state: State
    since: float  # when it was first seen in this state, by our own clock: a share's may be off
    due: float  # when to read it
    source: Source | None = None
    problem: str | None = None


class Arrivals:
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

    def look(self, now: float) -> None:
        """Raises `OSError`, and forgets nothing, if the folder cannot be listed."""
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
            # A lock or the network may be the cause, so it is tried again, ever more rarely.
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
