"""`afmgraph shape`."""

from pathlib import Path
from typing import Annotated

import typer

from afmgraph.cli.analysis import AsJson, Outputs, report


def shape(
    file: Annotated[Path, typer.Argument(help="A result (.json), or an XYZ or SDF file.")],
    outputs: Outputs = None,
    as_json: AsJson = False,
) -> None:
    """Measure a molecule's convex hull: area, volume, specific area and density."""
    from afmgraph.shape import measure_shape

    report(lambda: measure_shape(file), [file], outputs, as_json)
