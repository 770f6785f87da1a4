"""`afmgraph experiment`"""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from afmgraph.errors import InputError


class Experiment(StrEnum):
    qm9 = "qm9"
    md17 = "md17"
    c2h2f2cl2 = "c2h2f2cl2"
    rs = "rs"
    hplc = "hplc"
    ablations = "ablations"


def experiment(
    name: Annotated[Experiment, typer.Argument(help="See docs/property-models.md.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Holds rmd17/, c2h2f2cl2.npz or cmrt.csv.gz."),
    ] = None,
    out_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="For the sets and runs. A second call resumes.")
    ] = Path("runs/experiments"),
    length: Annotated[float, typer.Option(help="Train this many times as long.")] = 1.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Repeat an experiment of the CFFN paper as a short run, beside its figure and a baseline."""
    if not 0 < length <= 10_000:
        raise InputError("--length must be above 0, and at most 10000.")
    from afmgraph.formats.files import make_folder
    from afmgraph_training.properties.experiments.plans import EXPERIMENTS, DatasetCache
    from afmgraph_training.properties.experiments.trials import report, run_trial

    make_folder(out_dir)
    typer.echo(f"Preparing the data in {out_dir}.", err=True)
    rows = []
    for trial in list(EXPERIMENTS[name](DatasetCache(out_dir, data))):
        typer.echo(f"Training {trial.name}.", err=True)
        rows += run_trial(trial, out_dir, length)
    typer.echo(json.dumps([asdict(row) for row in rows], indent=2) if as_json else report(rows))
