"""A folder with its results, kept up to date by one thread that reads and one that predicts."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from afmgraph.errors import AfmgraphError, InputError
from afmgraph.formats.files import make_folder
from afmgraph.knowledge import Knowledge
from afmgraph.workbench.entry import Entry, Notes, read_record, write_record
from afmgraph.workbench.files import File, digest
from afmgraph.workbench.folder import Folder, Series

if TYPE_CHECKING:
    from afmgraph.reconstruct.model import Model

_POLL = 1.0  # s; network shares send no change notifications
_READING = 0.25  # s between updates of the gallery while files are read
_OWN_FOLDERS = ("results", "added", "labelled")

_log = logging.getLogger("afmgraph.open")


class StaleError(AfmgraphError):
    """A change was made to a result that has been replaced meanwhile."""


def default_out_dir(folder: Path) -> Path:
    """A path that depends only on the folder, so that its corrections are found again."""
    return Path.home() / "afmgraph-workbench" / f"{folder.name}-{digest(str(folder))[:8]}"


class Workspace:
    """Only reads `folder`, and writes only to `out_dir`. `load` gives the model."""

    def __init__(
        self, folder: Path, out_dir: Path, load: Callable[[], "Model"], channel: str | None = None
    ) -> None:
        folder, out_dir = (Path(os.path.realpath(path)) for path in (folder, out_dir))
        if folder == out_dir or any(folder.is_relative_to(out_dir / n) for n in _OWN_FOLDERS):
            raise InputError(
                f"{out_dir}: This would write among the scans. Give another --out-dir."
            )
        self.out_dir, self.channel, self._load = out_dir, channel, load
        self.folder = Folder(folder, channel, skipped=out_dir)
        self.added = Folder(out_dir / "added", channel)
        self.folder.poll()
        make_folder(self.added.root)
        self._folder_lock = _lock_folder(out_dir)
        self.added.poll()
        self.told = read_record(out_dir / "folder.json")[1].told
        self.folder_error: str | None = None  # why nothing is read or predicted
        self.watched: str | None = None  # the file of the scan on the screen, which goes first
        self._entries: dict[str, Entry] = {}
        self._model: tuple[Model, str] | None = None
        self._lock, self._polling = threading.RLock(), threading.Lock()
        self._stopped, self._changed = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._watch, self._predict)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Stop both threads, and abandon any prediction that is under way."""
        self._stopped.set()
        self._changed.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()
        self._folder_lock.close()

    @property
    def series(self) -> list[Series]:
        """The series that have been read, newest first."""
        read = (each for each in self.added.series + self.folder.series if each.files[0].is_read)
        return sorted(read, key=lambda each: (each.files[-1].time, each.name), reverse=True)

    @property
    def unread(self) -> int:
        """The number of files that are still to be read."""
        return sum(not each.files[0].is_read for each in self.folder.series)

    def find(self, file_id: str) -> tuple[Series, File] | None:
        """The series and the file with this id. Requests give ids, and never paths."""
        for series in self.added.series + self.folder.series:
            for file in series.files:
                if file.id == file_id:
                    return series, file
        return None

    def loaded(self, series: Series) -> Entry | None:
        """The series' entry, if it is in memory and current."""
        entry = self._entries.get(series.id)
        if entry is None or entry.series is not series:
            return None
        return None if entry.is_blocked and not os.path.lexists(entry.record) else entry

    def entry(self, series: Series) -> Entry:
        with self._lock:
            if (entry := self.loaded(series)) is None:
                entry = self._entries[series.id] = self._stored(series)
            return entry

    def is_pending(self, entry: Entry) -> bool:
        name = self._model[1] if self._model else entry.notes.model
        return entry.needs_prediction(self.channel, name) or entry.needs_decoding(self.told)

    def replace(self, old: Entry, new: Entry) -> Entry:
        """Compare and swap: save `new`, or raise `StaleError` if `old` is no longer current."""
        with self._lock:
            if old.is_blocked:
                raise InputError(old.error)
            found = self.find(old.series.id)
            if not found or self.loaded(found[0]) is not old:
                raise StaleError("The result changed meanwhile. Look at it, and try again.")
            write_record(new.record, new.graph, new.notes)
            self._entries[old.series.id] = new
        self._changed.set()
        return new

    def tell(self, told: Knowledge) -> None:
        """Set the knowledge for every scan that has none of its own."""
        with self._lock:
            write_record(self.out_dir / "folder.json", None, Notes(told))
            self.told = told
        self._changed.set()

    def read_uploads(self) -> None:
        """Read newly uploaded pictures at once."""
        with self._polling:
            self.added.poll(settled=True)
            self.added.read(float("inf"))
        self._changed.set()

    def record_of(self, file: File) -> Path:
        base = self.out_dir / "results" if file.root == self.folder.root else file.root
        return base / f"{file.name}.json"

    def _stored(self, series: Series) -> Entry:
        """The series' entry from disk. If series have merged, a corrected record wins."""
        paths, stored = [self.record_of(file) for file in series.files], []
        for path in filter(os.path.exists, paths if series.is_usable else []):
            try:
                stored.append(Entry(series, path, *read_record(path)))
            except (InputError, OSError) as error:
                return Entry(series, path, error=str(error), is_blocked=True)
        return max(stored, key=lambda entry: entry.is_corrected, default=Entry(series, paths[0]))

    def _watch(self) -> None:
        self.read_uploads()
        while True:
            before = self.folder.series
            self.folder.read(_READING)
            if self.folder.series is not before:
                self._changed.set()
            if self._stopped.wait(0 if self.folder.is_reading else _POLL):
                return
            try:
                if not self.folder.is_reading:
                    self.folder.poll()
                self.folder_error = None
            except (InputError, OSError) as error:
                self.folder_error = f"The folder cannot be read, and is tried again: {error}"

    def _predict(self) -> None:
        while not self._stopped.is_set():
            self._changed.clear()
            if (entry := self._next()) is None:
                self._changed.wait(_POLL)
                continue
            try:
                self.replace(entry, self._updated(entry))
            except StaleError:
                continue
            # A failure in one series must not stop the others.
            except Exception as error:
                if not isinstance(error, AfmgraphError | OSError):
                    _log.exception("%s could not be predicted", entry.series.name)
                graph = entry.graph if entry.is_corrected else None
                with self._lock:
                    if self.loaded(entry.series) is entry:
                        cause = str(error).replace(f"{entry.series.files[0].root}{os.sep}", "")
                        failed = replace(entry, graph=graph, error=cause or type(error).__name__)
                        self._entries[entry.series.id] = failed

    def _next(self) -> Entry | None:
        """The next entry to update, the watched one first. Series wait until all files are read."""
        waiting = self.folder.is_reading
        entries = [
            self.entry(series)
            for series in self.series
            if series.is_usable and not (waiting and series.files[0].root == self.folder.root)
        ]
        entries.sort(key=lambda entry: all(file.id != self.watched for file in entry.series.files))
        # Only the loaded model tells whether stored results are its own.
        is_due = self.is_pending if self._model else lambda entry: not entry.error
        return next(filter(is_due, entries), None)

    def _updated(self, entry: Entry) -> Entry:
        if self._model is None:
            model = self._load()
            self._model = model, digest(model.name, model.manifest, version("afmgraph"))
        model, name = self._model
        if entry.needs_prediction(self.channel, name):
            predict = partial(model.predict, progress=self._raise_if_stopped)
            return entry.predicted(predict, name, self.channel, self.told)
        return entry.decoded(self.told) if entry.needs_decoding(self.told) else entry

    def _raise_if_stopped(self, *_progress: object) -> None:
        if self._stopped.is_set():
            raise StaleError("The workbench has ended.")


def _lock_folder(out_dir: Path) -> sqlite3.Connection:
    """A portable lock that ends with the process, so that two workbenches never share a folder."""
    try:
        lock = sqlite3.connect(out_dir / ".lock", timeout=0, check_same_thread=False)
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise InputError(
            f"{out_dir}: It is in use by another workbench, or cannot be written ({error}). "
            "Use that one's link, or give another --out-dir."
        ) from error
    return lock
