"""What the workbench keeps of each scan: its result, and the user's notes in the same file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats.ownership import check_replaceable
from afmgraph.formats.result_json import FORMAT_VERSION
from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import Knowledge


@dataclass(frozen=True)
class Reading:
    """The options of `read_scan`, for files that do not record these."""

    width: float | None = None
    step: float | None = None
    first: Literal["closest", "farthest"] | None = None


@dataclass(frozen=True)
class Notes:
    told: Knowledge = field(default_factory=Knowledge)  # if empty, the folder's holds
    history: tuple[Knowledge, ...] = ()  # `told` and the corrections, before each change
    reading: Reading = field(default_factory=Reading)
    # What the result was predicted from:
    files: tuple[str, ...] = ()
    closest: str = ""  # which of them that is, among pictures
    signature: str = ""  # the series'
    channel: str | None = None
    model: str = ""  # a digest


_NOTES = TypeAdapter(Notes)


def read_record(path: Path) -> tuple[MoleculeGraph | None, Notes]:
    """A damaged record is refused, since predicting over it could lose the user's corrections."""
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
    """With a graph, the file is a result like any other."""
    stored = graph.to_dict() if graph else {"format_version": FORMAT_VERSION}
    stored["workbench"] = _NOTES.dump_python(notes)
    path.parent.mkdir(parents=True, exist_ok=True)
    check_replaceable(path)
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(stored, allow_nan=False) + "\n", encoding="utf-8")
