"""`afmgraph microscope`: a simulated microscope on which to rehearse `afmgraph acquire`."""

import logging
import math
import time
from contextlib import suppress
from typing import Annotated

import typer

from afmgraph.errors import InputError


def microscope(
    structure: Annotated[str, typer.Argument(help="The molecule: a structure file, or SMILES.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    frame_seconds: Annotated[float, typer.Option(min=1, help="How long a frame takes.")] = 10.0,
    noise: Annotated[float, typer.Option(min=0, metavar="Hz", help="In each pixel.")] = 0.02,
    drift: Annotated[
        tuple[float, float, float],
        typer.Option(metavar="X Y Z", help="Å in each frame. A positive Z is towards the tip."),
    ] = (0.05, -0.03, 0.03),
    seed: Annotated[int, typer.Option(min=0, help="Of the noise.")] = 0,
) -> None:
    """Simulate a Nanonis microscope on this computer, until Ctrl-C. Fails if its tip crashed."""
    from afmgraph_client.instruments import simulated
    from afmgraph_client.instruments.simulated.controller import HOST
    from afmgraph_client.instruments.simulated.microscope import BEST_HEIGHT

    if not math.isfinite(frame_seconds + noise + sum(drift)):
        raise InputError("--frame-seconds, --noise and --drift must be finite numbers.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger(simulated.__name__).setLevel(logging.INFO)
    scope = simulated.Microscope(
        simulated.Specimen.of(structure),
        frame_seconds=frame_seconds,
        drift=drift,
        noise=noise,
        seed=seed,
    )
    controller = simulated.Controller(scope)
    with simulated.Server(controller, port) as server, suppress(KeyboardInterrupt):
        typer.echo("The simulated microscope is ready. In another terminal, run:", err=True)
        typer.echo(
            f"afmgraph acquire {HOST}:{server.port} --out-dir rehearsal "
            f"--start {BEST_HEIGHT + 0.8:g} --lowest {BEST_HEIGHT:g} --step 0.2"
        )
        while True:
            time.sleep(0.1)
            controller.advance()  # a tip that its client has left goes on drifting
    typer.echo("The tip crashed." if scope.crashed else "The tip is intact.", err=True)
    raise typer.Exit(int(scope.crashed))
