"""`afmgraph export`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from afmgraph.errors import InputError


class Precision(StrEnum):
    fp32 = "fp32"
    fp16 = "fp16"


def export(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="A new folder, or a bundle to be replaced."
        ),
    ],
    checkpoint: Annotated[
        Path | None,
        typer.Argument(
            help="What `afmgraph train` wrote; with --tensorrt, a bundle will also do.",
            show_default="the shipped weights",
        ),
    ] = None,
    tensorrt: Annotated[
        bool, typer.Option("--tensorrt", help="Add TensorRT engines for this machine's GPU.")
    ] = False,
    precision: Annotated[
        Precision | None, typer.Option(help="Of the CNN's engine.", show_default="fp32")
    ] = None,
) -> None:
    """Turn trained weights into a bundle for `predict`, `properties` and `serve`."""
    if tensorrt:
        _with_engines(checkpoint, output, precision or Precision.fp32)
        return
    if precision:
        raise InputError("--precision applies to engines. Add --tensorrt, or leave it out.")
    from afmgraph_export import export_bundle
    from afmgraph_training.checkpoint import SHIPPED_WEIGHTS, load_checkpoint

    difference = export_bundle(load_checkpoint(checkpoint or SHIPPED_WEIGHTS), output)
    typer.echo(f"Wrote {output}. ONNX Runtime agrees with PyTorch to {difference:.1g}.", err=True)


def _with_engines(source: Path | None, output: Path, precision: Precision) -> None:
    from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
    from afmgraph_export.engines import open_tensorrt

    toolkit = open_tensorrt()
    from afmgraph_export.engines.export import export_engines

    if source is None or source.is_dir():
        bundle = read_bundle(source or SHIPPED_BUNDLE)
    else:
        from afmgraph_export.bundle import checked_bundle
        from afmgraph_training.checkpoint import load_checkpoint

        bundle, _ = checked_bundle(load_checkpoint(source), output)
    typer.echo(f"Building engines for {toolkit.machine}.", err=True)
    difference = export_engines(bundle, output, precision.value, toolkit)
    typer.echo(
        f"Wrote {output}. The engines agree with ONNX Runtime to {difference:.1g}.", err=True
    )
