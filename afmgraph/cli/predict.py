"""`afmgraph predict`: from a scan to its molecule graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import afmgraph
from afmgraph.errors import InputError
from afmgraph.formats import read_scan, scan_files
from afmgraph.formats.files import check_output, make_folder, naming
from afmgraph.formats.results import RESULT_SUFFIXES, json_text, write_results
from afmgraph.graph import MoleculeGraph
from afmgraph.report.summary import summarise
from afmgraph.scan import Scan

Predictor = Callable[[Scan], MoleculeGraph]


class First(StrEnum):
    closest = "closest"
    farthest = "farthest"


def _option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def predict(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="An .npz file, pictures, or a folder of pictures."),
    ],
    outputs: Annotated[
        list[Path] | None,
        _option("Output", "FILE", "Write .json, .xyz or .png. Repeatable.", "-o", "--output"),
    ] = None,
    as_json: Annotated[
        bool, _option("Output", None, "Print the result as JSON, not a summary.", "--json")
    ] = False,
    each: Annotated[
        bool, _option("Output", None, "Every PATH is a scan of its own.", "--each")
    ] = False,
    out_dir: Annotated[
        Path | None, _option("Output", "DIR", "With --each: write DIR/<stem>.json.")
    ] = None,
    width: Annotated[float | None, _option("Pictures", "Å", "The frame's width.")] = None,
    step: Annotated[
        float | None, _option("Pictures", "Å", "The height between pictures; 0.1 by default.")
    ] = None,
    first: Annotated[
        First | None, _option("Pictures", None, "Where the lowest-numbered picture was taken.")
    ] = None,
    model: Annotated[
        str | None, _option("Model", "NAME|DIR", "random (the default), y, z or a bundle's folder.")
    ] = None,
    order: Annotated[
        str | None, _option("Model", "NAME", "The construction order, if a bundle has several.")
    ] = None,
    average: Annotated[int, _option("Model", "N", "Average over this many random orders.")] = 1,
    server: Annotated[
        str | None, _option("Model", "HOST:PORT", "Ask a running `afmgraph serve`.")
    ] = None,
) -> None:
    """Find the atoms and bonds in a scan."""
    if server is not None and (order is not None or average != 1):
        raise InputError("--order and --average need a local model. With --server, use --model.")
    if each != (out_dir is not None):
        raise InputError("--each and --out-dir go together. For one scan, use -o FILE.")
    if each and (outputs or as_json):
        raise InputError("--each writes its results to --out-dir. Leave out -o and --json.")
    picture_options: dict[str, Any] = {"width": width, "step": step, "first": first}
    opened_predictor = _predictor(model, order, average, server)

    if out_dir is not None:
        targets = _targets(paths, out_dir)
        with opened_predictor as predictor:
            make_folder(out_dir)
            _predict_each(predictor, targets, picture_options)
        return

    files = scan_files(paths)
    for output in outputs or ():
        check_output(output, RESULT_SUFFIXES, files)
    scan = read_scan(files, **picture_options)
    with opened_predictor as predictor:
        graph = predictor(scan)
    write_results(outputs or (), graph, scan)
    typer.echo(json_text(graph).rstrip() if as_json else summarise(graph, scan))
    for warning in graph.warnings:
        typer.echo(f"warning: {warning}", err=True)


@contextmanager
def _predictor(
    model: str | None, order: str | None, average: int, server: str | None
) -> Iterator[Predictor]:
    if server is None:
        yield afmgraph.load_model(model, order=order, average=average).predict
    else:
        from afmgraph_client import Client

        with Client(server, model=model) as client:
            yield client.predict


def _targets(paths: list[Path], out_dir: Path) -> dict[Path, Path]:
    """The result file of each scan."""
    targets = {}
    owners: dict[str, Path] = {}
    for path in paths:
        target = out_dir / f"{path.resolve().name if path.is_dir() else path.stem}.json"
        # Windows and macOS do not tell capitals apart.
        owner = owners.setdefault(target.name.casefold(), path)
        if owner != path:
            raise InputError(
                f"{owner} and {path} would both be written to {target}. "
                "Rename one, or predict them into different folders."
            )
        if out_dir.is_dir():
            check_output(target, RESULT_SUFFIXES)
        targets[path] = target
    return targets


def _predict_each(
    predictor: Predictor, targets: dict[Path, Path], picture_options: dict[str, Any]
) -> None:
    failures = 0
    for path, target in targets.items():
        try:
            scan = read_scan(path, **({} if path.suffix.lower() == ".npz" else picture_options))
            with naming(path):
                graph = predictor(scan)
        except InputError as error:
            typer.echo(f"error: {error}", err=True)
            failures += 1
            continue
        graph.save(target)
        typer.echo(f"{path}: {summarise(graph, scan)}")
        for warning in graph.warnings:
            typer.echo(f"warning: {path}: {warning}", err=True)
    if failures:
        raise InputError(f"{failures} of {len(targets)} scans could not be predicted; see above.")
