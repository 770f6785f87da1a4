"""`afmgraph doctor`: what is wrong with an installation or a server, and what to do."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from afmgraph.doctor import Level
from afmgraph.errors import InputError


def doctor(
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Check this server, or several with commas."),
    ] = None,
    tls: Annotated[
        Path | None, typer.Option(metavar="DIR", help="This client's folder of certificates.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=3600, help="For each of its answers.")
    ] = 30,
) -> None:
    """Check this installation, or a running server, and say what to fix."""
    if server is not None:
        from afmgraph.doctor.server import check_servers
        from afmgraph_client.failover import parse_addresses

        findings = check_servers(parse_addresses(server), tls, timeout)
    elif tls is not None:
        raise InputError("--tls goes with --server HOST:PORT.")
    else:
        from afmgraph.doctor.installation import check_installation

        findings = check_installation()

    healthy = True
    for level, subject, text in findings:
        typer.echo(f"{level:5} {subject}: {textwrap.indent(text, 6 * ' ').lstrip()}")
        healthy &= level != Level.FIX
    if not healthy:
        raise typer.Exit(1)
