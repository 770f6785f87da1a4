"""The gRPC client, with the same `predict` and `predict_many` as a local model."""

import re
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Self

from afmgraph.errors import InputError, ServerError
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan
from afmgraph.serving.connection import ROUTER, Connection, reply_graph, request_tensors

MAX_IN_FLIGHT = 8  # scans sent and not yet answered, in one `predict_many`
MAX_BYTES_IN_FLIGHT = 2**28  # of images; a larger scan travels alone
MAX_TIMEOUT = 86_400  # s

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})")


class Client:
    """A connection to `afmgraph serve`, which threads may share.

    `address` is HOST:PORT. `model` names a construction order; without it the server uses its
    default. `timeout` is the deadline of each scan, in seconds.

    A scan or a name that the server refuses raises `InputError`, any other failure `ServerError`.
    """

    def __init__(
        self, address: str = "localhost:8001", model: str | None = None, timeout: float = 120
    ) -> None:
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match[1]) < 2**16:
            raise InputError(f"{address!r} is not a server address. Give HOST:PORT.")
        if timeout is None or not 0 < timeout <= MAX_TIMEOUT:
            raise InputError(f"timeout is {timeout}. Give more than 0 and up to {MAX_TIMEOUT} s.")
        self.model = model
        self._connection = Connection(address, timeout)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._connection.close()

    def predict(self, scan: Scan) -> MoleculeGraph:
        """The graph of one scan."""
        return self.predict_many([scan])[0]

    def predict_many(self, scans: Iterable[Scan]) -> list[MoleculeGraph]:
        """The graphs in the order of `scans`, which is read only as replies make room."""
        if self._closed:
            raise ServerError("The client is closed.")
        graphs = []
        in_flight: deque[tuple[Future, Scan]] = deque()
        for scan in scans:
            while in_flight and (
                len(in_flight) == MAX_IN_FLIGHT
                or scan.df.nbytes + sum(sent.df.nbytes for _, sent in in_flight)
                > MAX_BYTES_IN_FLIGHT
            ):
                graphs.append(_graph(*in_flight.popleft()))
            reply = self._connection.submit(ROUTER, request_tensors(scan, self.model))
            in_flight.append((reply, scan))
        return graphs + [_graph(*sent) for sent in in_flight]


def _graph(reply: Future, scan: Scan) -> MoleculeGraph:
    """The server's graph, with what only this side knows of the scan."""
    graph = reply_graph(reply.result())
    return replace(graph, warnings=graph.warnings + scan.warnings, placement=scan.placement)
