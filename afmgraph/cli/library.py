"""`afmgraph library`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer


def library(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .npz file to write.")
    ] = Path("molecules.npz"),
    count: Annotated[
        int, typer.Option(min=1, max=100_000, help="How many entries to build.")
    ] = 26_000,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws other molecules.")] = 0,
) -> None:
    """Build a library of molecules to train on, from PubChem's records and generated structures."""
    from rich.console import Console
    from rich.progress import Progress

    from afmgraph.formats.files import check_output
    from afmgraph_training.library.build import build_library

    check_output(output, (".npz",))
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Building", total=count)
        built = build_library(count, seed, lambda: progress.advance(task))
    built.save(output)
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(built.kinds.tolist()).most_common())
    typer.echo(f"Wrote {output}: {kinds}.", err=True)
