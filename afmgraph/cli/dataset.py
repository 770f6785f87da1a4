"""`afmgraph dataset`"""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from afmgraph.errors import InputError

_XTB_COUNT = 12_000


class Source(StrEnum):
    qm9 = "qm9"
    qm9_relaxed = "qm9-relaxed"
    xtb = "xtb"


def dataset(
    source: Annotated[Source, typer.Argument(help="See docs/property-models.md.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .npz file to write.")
    ],
    count: Annotated[
        int | None,
        typer.Option(min=1, help="How many molecules.", show_default=f"all; {_XTB_COUNT} for xtb"),
    ] = None,
    library: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What xtb labels.", show_default="the shipped library"),
    ] = None,
) -> None:
    """Build a set of labelled molecules, to train a property model on."""
    from afmgraph.formats.files import check_output

    if library and source != Source.xtb:
        raise InputError("--library applies to xtb. Leave it out.")
    check_output(output, (".npz",), [library] if library else [])
    typer.echo("Building the set, which can take ten minutes.", err=True)
    if source == Source.xtb:
        from afmgraph_training.library import SHIPPED_LIBRARY, Library
        from afmgraph_training.properties.sources.xtb import xtb_set

        built = xtb_set(count or _XTB_COUNT, Library.load(library or SHIPPED_LIBRARY))
    else:
        from afmgraph_training.properties.sources.qm9 import qm9_set

        built = qm9_set(count, relaxed=source == Source.qm9_relaxed)
    built.save(output)
    sizes = ", ".join(f"{n} {split}" for split, n in Counter(built.splits.tolist()).most_common())
    typer.echo(f"Wrote {output}: {sizes}.", err=True)
