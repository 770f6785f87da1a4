"""The options with which a user tells what was deposited."""

from pathlib import Path
from typing import Annotated

from afmgraph.cli.options import option
from afmgraph.errors import InputError
from afmgraph.formats.files import decoding, naming
from afmgraph.knowledge import Knowledge, listed_smiles

_PANEL = "What you know"
_MOST_BYTES = 10**6

Elements = Annotated[str | None, option(_PANEL, "C,H,O", "The molecules' elements.", "--elements")]
Formula = Annotated[str | None, option(_PANEL, "C24H8O6", "The molecules' formula.", "--formula")]
Candidates = Annotated[
    Path | None,
    option(_PANEL, "FILE", "The molecules that it may be: one SMILES a line.", "--candidates"),
]


def knowledge_from(elements: str | None, formula: str | None, candidates: Path | None) -> Knowledge:
    """Checked before any scan is read."""
    return Knowledge.of(elements, formula, _read_smiles(candidates) if candidates else None)


def _read_smiles(path: Path) -> list[str]:
    with naming(path), decoding("a list of SMILES"):
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"The file is larger than {_MOST_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        return list(Knowledge.of(candidates=listed_smiles(text)).candidates)
