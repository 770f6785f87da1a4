"""`afmgraph certificates`: the files for mutual TLS between a server and its clients."""

from pathlib import Path
from typing import Annotated

import typer


def certificates(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or one that this command made.")
    ],
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--host", metavar="NAME", help="Add a name or IP address of the server. Repeatable."
        ),
    ] = None,
    clients: Annotated[
        list[str] | None,
        typer.Option("--client", metavar="NAME", help="Add a client. Repeatable."),
    ] = None,
    days: Annotated[int, typer.Option(metavar="N", help="How long the certificates last.")] = 730,
) -> None:
    """Make or renew the certificates for serving other machines."""
    from afmgraph.serving.certificates import make_certificates

    issued = make_certificates(folder, hosts or (), clients or (), days)
    typer.echo(
        f"The certificates in {folder} last until {issued.expiry:%Y-%m-%d}.\n"
        f"Server:  {', '.join(issued.hosts)}\n"
        f"Clients: {', '.join(issued.clients)}\n"
        f"Start or restart the server with --tls {folder}, and copy "
        f"{folder / 'clients' / 'NAME'} to each client's machine.",
        err=True,
    )
