"""One series with its result and the user's notes: its record on disk, and each change to it."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Self

from PIL import Image
from pydantic import TypeAdapter

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats import options_for, read_scan
from afmgraph.formats.ownership import check_replaceable
from afmgraph.formats.result_json import FORMAT_VERSION
from afmgraph.formats.series import is_picture
from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import Knowledge
from afmgraph.report import images
from afmgraph.scan import Scan
from afmgraph.workbench.files import File
from afmgraph.workbench.folder import Series

Predict = Callable[..., MoleculeGraph]

_UNDO_STEPS = 100
_revisions = itertools.count(1)


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_scan`, for files that do not record these."""

    width: float | None = None
    step: float | None = None
    first: Literal["closest", "farthest"] | None = None


@dataclass(frozen=True)
class Notes:
    told: Knowledge = field(default_factory=Knowledge)  # if empty, the folder's holds
    history: tuple[Knowledge, ...] = ()  # `told` and the corrections, before each change
    reading: ReadOptions = field(default_factory=ReadOptions)
    # What the result was predicted from:
    files: tuple[str, ...] = ()
    closest: str = ""  # which of them that is, among pictures
    signature: str = ""  # the series'
    channel: str | None = None
    model: str = ""  # a digest


_NOTES = TypeAdapter(Notes)


def read_record(path: Path) -> tuple[MoleculeGraph | None, Notes]:
    """A record's graph and notes. A damaged one raises, so that no corrections are overwritten."""
    if not path.exists() or not path.stat().st_size:
        return None, Notes()
    check_replaceable(path)
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] <= FORMAT_VERSION:
            graph = MoleculeGraph.from_dict(stored) if "atoms" in stored else None
            return graph, _NOTES.validate_python(stored.get("workbench", {}))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}: This record is damaged. Move it away to start anew.") from error
    raise InputError(f"{path}: This record comes from a later release. Upgrade afmgraph.")


def write_record(path: Path, graph: MoleculeGraph | None, notes: Notes) -> None:
    """Write a record. With a graph, it is also an ordinary JSON result."""
    stored = graph.to_dict() if graph else {"format_version": FORMAT_VERSION}
    stored["workbench"] = _NOTES.dump_python(notes)
    path.parent.mkdir(parents=True, exist_ok=True)
    check_replaceable(path)
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(stored, allow_nan=False) + "\n", encoding="utf-8")


@dataclass(frozen=True, eq=False)
class Entry:
    """Immutable: each change returns a new entry, with a new revision."""

    series: Series
    record: Path
    graph: MoleculeGraph | None = None
    notes: Notes = field(default_factory=Notes)
    error: str | None = None  # why it could not be predicted; it is tried again after a change
    is_blocked: bool = False  # its record cannot be read, and so must not be replaced
    # A page sends it with each change, since atoms are numbered anew in every graph.
    revision: int = field(default_factory=_revisions.__next__, init=False)

    @property
    def is_corrected(self) -> bool:
        return bool(self.graph and self.graph.knowledge.atoms)

    @property
    def is_outdated(self) -> bool:
        """Whether the files have changed since the prediction."""
        return self.graph is not None and self.notes.signature != self.series.signature

    @cached_property
    def files(self) -> tuple[File, ...]:
        """The files that the graph was predicted from or, without one, will be."""
        every = self.series.files + self.series.gaps
        return tuple(file for file in every if not self.graph or file.path.name in self.notes.files)

    def scan(self, channel: str | None) -> Scan:
        return _read(self.files, self.notes.reading, self.notes.channel if self.graph else channel)

    def needs_prediction(self, channel: str | None, model: str) -> bool:
        """Whether files, channel or model have changed. A corrected result is never replaced."""
        if self.error or not self.series.is_usable or self.is_corrected:
            return False
        is_same = (self.notes.channel, self.notes.model) == (channel, model)
        return not self.graph or self.is_outdated or not is_same

    def needs_decoding(self, default: Knowledge) -> bool:
        """Whether the knowledge has changed since decoding. `default` is the folder's."""
        if self.error or self.graph is None:
            return False
        return self.graph.knowledge.keywords() != (self.notes.told or default).keywords()

    def predicted(
        self, predict: Predict, model: str, channel: str | None, default: Knowledge
    ) -> Self:
        """The entry with a new prediction. `model` is the digest of `predict`'s model."""
        fresh = replace(self, graph=None)
        scan, names = fresh.scan(channel), tuple(file.path.name for file in fresh.files)
        graph = predict(scan, **(self.notes.told or default).keywords())
        is_pictured = is_picture(fresh.files[0].path) and len(names) == len(scan.heights)
        notes = replace(
            self.notes,
            history=(),
            files=names,
            closest=names[scan.heights.argmin()] if is_pictured else "",
            signature=self.series.signature,
            channel=channel,
            model=model,
        )
        return replace(self, graph=graph, notes=notes)

    def decoded(self, default: Knowledge) -> Self:
        """The entry decoded with the scan's own knowledge, or else with the folder's `default`."""
        told = (self.notes.told or default).keywords()
        return replace(self, graph=self.graph and self.graph.with_knowledge(**told), error=None)

    def told(self, told: Knowledge, default: Knowledge) -> Self:
        state = replace(told, atoms=self._state.atoms, bonds=self._state.bonds)
        return self._restored(state, default, self._steps)

    def corrected(self, edit: Callable[[MoleculeGraph], MoleculeGraph]) -> Self:
        if self.graph is None:
            raise InputError("There is no structure to correct yet.")
        return replace(self, graph=edit(self.graph), notes=replace(self.notes, history=self._steps))

    def uncorrected(self, default: Knowledge) -> Self:
        return self._restored(self.notes.told, default, self._steps)

    def undone(self, default: Knowledge) -> Self:
        if not self.notes.history:
            raise InputError("There is nothing to undo.")
        return self._restored(self.notes.history[-1], default, self.notes.history[:-1])

    def read_as(self, reading: ReadOptions, channel: str | None) -> Self:
        """The entry without its graph, to be read with these options. Bad ones are refused."""
        if self.is_corrected:
            raise InputError("The corrections belong to the scan as it is read now. Remove them.")
        entry = replace(self, graph=None, error=None, notes=Notes(self.notes.told, (), reading))
        entry.scan(channel)
        return entry

    @property
    def _state(self) -> Knowledge:
        """The scan's knowledge together with its corrections: one step of the undo history."""
        pins = self.graph.knowledge if self.graph else Knowledge()
        return replace(self.notes.told, atoms=pins.atoms, bonds=pins.bonds)

    @property
    def _steps(self) -> tuple[Knowledge, ...]:
        return (*self.notes.history, self._state)[-_UNDO_STEPS:]

    def _restored(
        self, state: Knowledge, default: Knowledge, history: tuple[Knowledge, ...]
    ) -> Self:
        notes = replace(self.notes, told=replace(state, atoms=(), bonds=()), history=history)
        graph = self.graph and replace(self.graph, knowledge=state)
        return replace(self, graph=graph, notes=notes).decoded(default)


@lru_cache(maxsize=3)
def _read(files: tuple[File, ...], reading: ReadOptions, channel: str | None) -> Scan:
    for file in files:
        file.check_inside()
    paths = [file.path for file in files]
    return read_scan(paths, **options_for(paths, channel=channel, **vars(reading)))


@lru_cache(maxsize=3)
def pictures_of(scan: Scan) -> dict[float, Image.Image]:
    """The scan's pictures, cached so that a correction need not level and align them again."""
    return images.height_series(scan, images.MAX_HEIGHTS)
