"""`afmgraph compare`."""

from pathlib import Path
from typing import Annotated

import typer

from afmgraph.cli.analysis import AsJson, Outputs, report

_TOLERANCE_HELP = "An atom within this has not moved. 0.7 with a prediction, otherwise 0.35."


def compare(
    before: Annotated[
        Path, typer.Argument(metavar="A", help="Before: a result (.json), or an XYZ or SDF file.")
    ],
    after: Annotated[Path, typer.Argument(metavar="B", help="After.")],
    outputs: Outputs = None,
    as_json: AsJson = False,
    tolerance: Annotated[float | None, typer.Option(metavar="Å", help=_TOLERANCE_HELP)] = None,
) -> None:
    """Align two structures, and list the atoms and bonds that changed."""
    from afmgraph.compare import compare_molecules

    report(lambda: compare_molecules(before, after, tolerance), [before, after], outputs, as_json)
