"""The servers behind one client, and which of them to ask first."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping

import numpy as np
from tritonclient.grpc import InferResult

from afmgraph.errors import InputError, ServerError
from afmgraph_client.connection import Connection

REST = 5.0  # s for which a server that failed is asked last

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", re.ASCII)


def parse_addresses(addresses: str | Iterable[str]) -> list[str]:
    """The different addresses of a list, or of a text with commas."""
    given = addresses.split(",") if isinstance(addresses, str) else list(addresses)
    different = list(dict.fromkeys(address.strip() for address in given))
    for address in different or [""]:
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match[1]) < 2**16:
            raise InputError(f"{address!r} is not a server address. Give HOST:PORT.")
    return different


class Server:
    """A connection, and what this client has seen of it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._in_flight = 0
        self._last_used = 0.0
        self._rests_until = 0.0

    def rank(self) -> tuple[bool, int, float]:
        """Lowest for the server to ask first: working, least busy, and then in turns."""
        return time.monotonic() < self._rests_until, self._in_flight, self._last_used

    async def ask(
        self,
        model: str,
        tensors: Mapping[str, np.ndarray],
        request_id: str,
        timeout: float,
        alone: bool,
    ) -> InferResult:
        self._in_flight += 1
        self._last_used = time.monotonic()
        try:
            call = self.connection.submit(model, tensors, request_id, timeout, alone)
            return await asyncio.wrap_future(call)
        except ServerError:
            self._rests_until = time.monotonic() + REST
            raise
        finally:
            self._in_flight -= 1
