"""`afmgraph serve`: predictions over gRPC from a Triton server."""

import signal
from typing import Annotated

import typer


def serve(
    port: Annotated[int, typer.Option(metavar="N", help="gRPC on N, metrics on N + 1.")] = 8001,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|DIR",
            help="The order for requests that name none (random, y or z), or a bundle's folder.",
        ),
    ] = None,
) -> None:
    """Serve predictions to this machine until Ctrl-C."""
    from afmgraph.serving.installation import find_triton

    # Before gRPC is imported: installing the extra is no advice where the server cannot run.
    find_triton()
    from afmgraph.serving.server import running_server

    for stop_signal in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop_signal, signal.default_int_handler)
    try:
        typer.echo("Starting Triton...", err=True)
        with running_server(port, model) as server:
            typer.echo(
                f"Ready at {server.address} with {', '.join(server.orders)} "
                f"(default: {server.default_order}).\n"
                f"Metrics: {server.metrics_url}\n"
                f"Try: afmgraph predict SCAN --server {server.address}",
                err=True,
            )
            server.wait()
    except KeyboardInterrupt:
        pass
    typer.echo("Stopped.", err=True)
