"""`afmgraph demo`: a first prediction that needs no data."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

import afmgraph
from afmgraph.formats.files import make_folder
from afmgraph.reconstruct.bundle import DEMO_SCAN
from afmgraph.report.results import write_results
from afmgraph.report.summary import summarise


def demo(
    out_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the result and the picture go.")
    ] = Path(),
) -> None:
    """Turn a bundled, simulated scan into a graph and a picture."""
    make_folder(out_dir)
    outputs = _unused_paths(out_dir)
    scan = afmgraph.read_scan(DEMO_SCAN)
    graph = afmgraph.load_model().predict(scan)
    write_results(outputs, graph, scan)
    typer.echo(summarise(graph, scan))
    typer.echo(f"Wrote {outputs[0]} and {outputs[1]}.", err=True)
    typer.echo("For a scan of your own, see: afmgraph predict --help", err=True)


def _unused_paths(folder: Path) -> list[Path]:
    stems = ("afmgraph-demo" + (f"-{number}" if number > 1 else "") for number in count(1))
    pairs = ([folder / f"{stem}.json", folder / f"{stem}.png"] for stem in stems)
    return next(pair for pair in pairs if not any(path.exists() for path in pair))
