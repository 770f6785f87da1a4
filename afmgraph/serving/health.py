"""Checks that a server works. Triton's own readiness says only that its models were loaded.

They ask for fast predictions, which pass through the same models as thorough ones.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from afmgraph.errors import ServerError
from afmgraph.formats import read_scan
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE
from afmgraph.scan import Scan
from afmgraph.serving.routing import HEALTH_KEY, Variant, pipeline_name
from afmgraph_client.connection import ROUTER, Connection, reply_graph
from afmgraph_client.request import request_tensors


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


@cache
def probe_scan() -> Scan:
    """A scan of a molecule: without atoms, no step network would run."""
    return read_scan(SHIPPED_BUNDLE.with_name("demo.npz"))


def check_predictions(connection: Connection, variants: Iterable[str]) -> None:
    """Have each variant answer a scan, as it would for a client."""
    for variant in variants:
        tensors = request_tensors(probe_scan(), variant, key=HEALTH_KEY, fast=True)
        reply_graph(connection.submit(ROUTER, tensors).result())


def check_pipeline(connection: Connection, variant: Variant) -> None:
    """Have a variant answer a scan, whether or not the router offers it yet."""
    tensors = request_tensors(probe_scan(), fast=True)
    tensors["order"] = np.array([variant.order], object)
    reply_graph(connection.submit(pipeline_name(variant.version), tensors).result())
