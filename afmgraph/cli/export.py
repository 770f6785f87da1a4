"""`afmgraph export`"""

from pathlib import Path
from typing import Annotated

import typer


def export(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="A new folder, or a bundle to be replaced."
        ),
    ],
    checkpoint: Annotated[
        Path | None,
        typer.Argument(help="What `afmgraph train` wrote.", show_default="the shipped weights"),
    ] = None,
) -> None:
    """Turn trained weights into a bundle for `predict --model` and `serve`."""
    from afmgraph_export import export_bundle
    from afmgraph_training.checkpoint import SHIPPED_WEIGHTS, load_checkpoint

    difference = export_bundle(load_checkpoint(checkpoint or SHIPPED_WEIGHTS), output)
    typer.echo(f"Wrote {output}. ONNX Runtime agrees with PyTorch to {difference:.1g}.", err=True)
