"""A table of many predictions, as CSV for a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from afmgraph.atomic import atomic_path
from afmgraph.graph import MoleculeGraph

COLUMNS = ("scan", "result", "formula", "smiles", "confidence", "warnings", "error")

Row = Mapping[str, str | float | None]


def rows_of(scan: str, result: str, graph: MoleculeGraph) -> Iterator[Row]:
    """One row for each molecule, or one for a scan without any."""
    shared = {"scan": scan, "result": result, "warnings": " ".join(graph.warnings)}
    if not graph.molecules:
        yield shared
    for molecule in graph.molecules:
        confidence = round(molecule.confidence, 3)
        yield shared | {
            "formula": molecule.formula,
            "smiles": molecule.smiles,
            "confidence": confidence,
        }


def write_table(path: Path, rows: Iterable[Row]) -> None:
    # The byte order mark tells Excel that this is UTF-8.
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        # Quoted, a cell stays whole where the spreadsheet splits at semicolons.
        writer = csv.DictWriter(file, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)


def _as_text(value: str | float | None) -> str | float | None:
    """A file's name must not run as a formula."""
    runs = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if runs else value
