"""Checks that a server works. Triton's own readiness says only that its models were loaded."""

from collections.abc import Iterable

import numpy as np

from afmgraph.errors import ServerError
from afmgraph.formats import read_scan
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE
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
    """Have each order answer a scan of a molecule: without atoms, no step network would run."""
    scan = read_scan(SHIPPED_BUNDLE.with_name("demo.npz"))
    for order in orders:
        reply_graph(connection.submit(ROUTER, request_tensors(scan, order)).result())
