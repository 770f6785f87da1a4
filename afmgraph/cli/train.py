"""`afmgraph train`."""

import math
from pathlib import Path
from typing import Annotated

import typer


def train(
    config: Annotated[Path, typer.Argument(help="A TOML file; see docs/training.md.")],
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long. The next call resumes.")
    ] = None,
) -> None:
    """Train or fine-tune a model of scans or of properties, or resume a run."""
    from afmgraph_training import trainer
    from afmgraph_training.config import read_config

    settings = read_config(config)
    checkpoint = trainer.train(settings, math.inf if minutes is None else minutes)
    weights = settings.output / trainer.WEIGHTS
    if checkpoint.progress.stage < len(settings.stages):
        typer.echo(
            f"Paused; run the same command to go on. The weights so far: {weights}", err=True
        )
    else:
        typer.echo(f"Finished. Next: afmgraph export {weights} -o my-model", err=True)
