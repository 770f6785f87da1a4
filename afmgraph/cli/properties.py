"""`afmgraph properties`."""

from pathlib import Path
from typing import Annotated

import typer

from afmgraph.cli.options import AsJson, Server, Tls, option
from afmgraph.errors import InputError
from afmgraph.formats.files import check_output


def properties(
    file: Annotated[Path, typer.Argument(help="A result (.json), or an XYZ or SDF file.")],
    output: Annotated[
        Path | None, option("Output", "FILE", "Write .json.", "-o", "--output")
    ] = None,
    as_json: AsJson = False,
    model: Annotated[
        str | None, option("Model", "NAME|DIR", "qm9, xtb or a bundle's folder; by default both.")
    ] = None,
    as_given: Annotated[
        bool,
        option("Model", None, "Skip relaxing, for a model of DFT geometries.", "--as-given"),
    ] = False,
    server: Server = None,
    tls: Tls = None,
    timeout: Annotated[float | None, option("Server", "SECONDS", "120 by default.")] = None,
) -> None:
    """Predict each molecule's dipole, orbital energies and more, with intervals."""
    from afmgraph.properties.result import SUFFIXES

    if server is None and (tls, timeout) != (None, None):
        raise InputError("--tls and --timeout need --server.")
    if output:
        check_output(output, SUFFIXES, [file])
    if server is None:
        from afmgraph.properties.predict import predict_properties

        result = predict_properties(file, model, as_given=as_given)
    else:
        from afmgraph_client import Client

        with Client(server, timeout=120 if timeout is None else timeout, tls=tls) as client:
            result = client.properties(file, model, as_given=as_given)
    if output:
        result.save(output)
    typer.echo(result.to_json() if as_json else str(result))
    for warning in result.warnings:
        typer.echo(f"warning: {warning}", err=True)
