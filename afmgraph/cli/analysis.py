"""Input and output that the commands `shape` and `compare` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afmgraph.formats.files import check_output

if TYPE_CHECKING:
    from afmgraph.report.analysis import Analysis

Outputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write .json, or the picture as .png, .svg or .pdf. Repeatable.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, not a summary.")]


def report(
    analyse: Callable[[], "Analysis"], inputs: list[Path], outputs: list[Path] | None, as_json: bool
) -> None:
    """Check the outputs, then analyse, write and print."""
    from afmgraph.report.analysis import SUFFIXES

    for output in outputs or ():
        check_output(output, SUFFIXES, inputs)
    result = analyse()
    for output in outputs or ():
        result.save(output)
    typer.echo(result.to_json() if as_json else str(result))
    for warning in result.warnings:
        typer.echo(f"warning: {warning}", err=True)
