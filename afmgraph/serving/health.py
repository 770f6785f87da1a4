"""Checks that a server works. Triton's own readiness says only that its models were loaded."""

from collections.abc import Iterable

import numpy as np

from afmgraph.errors import ServerError
from afmgraph.scan import Scan
from afmgraph.serving.connection import ROUTER, Connection, reply_graph, request_tensors


def check_round_trip(connection: Connection) -> None:
    """Under NumPy 2 this Triton build garbles tensors, and reports no error."""
    sent = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    reply = connection.submit("echo", {"sent": sent}).result().get_response()
    # As bytes, since a garbled reply may not even fill its shape.
    if list(reply.raw_output_contents) != [sent.tobytes()]:
        raise ServerError(
            f"Triton corrupts tensors with NumPy {np.__version__}: one came back changed. "
            'Run: pip install "numpy<2"'
        )


def check_predictions(connection: Connection, orders: Iterable[str]) -> None:
    """Have each order answer a scan."""
    scan = _bright_hexagon()
    for order in orders:
        reply_graph(connection.submit(ROUTER, request_tensors(scan, order)).result())


def _bright_hexagon() -> Scan:
    """Something like a ring of atoms, so that the step networks have points to place."""
    y, x = 0.125 * (np.indices((64, 64)) - 32)
    corners = 1.4 * np.exp(1j * np.pi / 3 * np.arange(6))
    distances = np.abs((x + 1j * y)[..., None] - corners)
    repulsion, attraction = (np.exp(-((distances / width) ** 2)).sum(-1) for width in (0.7, 2.0))
    return Scan(4 * repulsion - attraction, 0.125, np.zeros(1))
