"""`afmgraph predict --each`: many scans, a result for each, and a table of all."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import typer

from afmgraph.errors import InputError
from afmgraph.formats import options_for, read_scan, split_series
from afmgraph.formats.files import check_output, make_folder, naming, span
from afmgraph.formats.table import Row, rows_of, write_table
from afmgraph.graph import MoleculeGraph
from afmgraph.report.summary import summarise
from afmgraph.scan import Scan

TABLE = "summary.csv"

Predictor = Callable[[Scan], MoleculeGraph]


class Job(NamedTuple):
    name: str  # as messages and the table give it
    paths: list[Path]
    target: Path


def plan(paths: list[Path], out_dir: Path, channel: str | None) -> list[Job]:
    """The scans in `paths`. Refuses, before any work, results that cannot all be written."""
    jobs: dict[str, Job] = {}
    for path in dict.fromkeys(paths):
        scans = _scans_in(path, channel)
        for files in scans:
            stem = path.resolve().name if path.is_dir() else path.stem
            name = str(path) if len(scans) == 1 else span(files)
            stem += f"-{files[0].stem}" if len(scans) > 1 else ""
            job = Job(name, files, out_dir / f"{stem}.json")
            # Windows and macOS do not tell capitals apart.
            if (other := jobs.setdefault(stem.casefold(), job)) is not job:
                raise InputError(
                    f"{other.name} and {name} would both be written to {job.target}. "
                    "Rename one, or predict them into different folders."
                )
    if out_dir.is_dir():
        for target in [out_dir / TABLE, *(job.target for job in jobs.values())]:
            check_output(target, [target.suffix])
    return list(jobs.values())


def predict_each(
    predictor: Predictor, jobs: list[Job], out_dir: Path, options: dict[str, Any]
) -> None:
    """A bad scan is reported, and the others go on."""
    make_folder(out_dir)
    rows: list[Row] = []
    try:
        for job in jobs:
            rows += _predict(predictor, job, options)
    finally:
        if rows:  # an interrupted run keeps the table of what it did
            write_table(out_dir / TABLE, rows)
    if failures := sum("error" in row for row in rows):
        raise InputError(f"{failures} of {len(jobs)} scans could not be predicted; see above.")


def _scans_in(path: Path, channel: str | None) -> list[list[Path]]:
    try:
        return split_series(path, channel) if path.is_dir() else [[path]]
    except (InputError, OSError):
        return [[path]]  # reading it reports the cause in its turn


def _predict(predictor: Predictor, job: Job, options: dict[str, Any]) -> list[Row]:
    try:
        scan = read_scan(job.paths, **options_for(job.paths, **options))
        with naming(job.name):
            graph = predictor(scan)
    except (InputError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        return [{"scan": job.name, "error": str(error)}]
    graph.save(job.target)
    typer.echo(f"{job.name}: {summarise(graph, scan)}")
    for warning in graph.warnings:
        typer.echo(f"warning: {job.name}: {warning}", err=True)
    return list(rows_of(job.name, job.target.name, graph))
