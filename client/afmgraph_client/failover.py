"""Which server to ask first, when to retry, and which error to raise in the end."""

import asyncio
import random
import re
import time
from collections.abc import Iterable, Mapping

import numpy as np
from tritonclient.grpc import InferResult

from afmgraph.errors import (
    DeadlineError,
    InputError,
    ServerError,
    UnavailableError,
    UnreachableError,
)
from afmgraph_client.connection import Connection

COOLDOWN = 5.0  # s for which a server that failed is asked last

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", re.ASCII)

FIRST_PAUSE = 0.1  # s
MAX_PAUSE = 2.0  # s
QUICK_RETRIES = 3  # retries where waiting is unlikely to help

_REFUSED = re.compile("starting or stopping|unknown model")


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
    """A connection, with its load and its last failure."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._in_flight = 0
        self._last_used = 0.0
        self._cooldown_until = 0.0

    def rank(self) -> tuple[bool, int, float]:
        """A sort key: healthy servers first, then the least busy, then round robin."""
        return time.monotonic() < self._cooldown_until, self._in_flight, self._last_used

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
            self._cooldown_until = time.monotonic() + COOLDOWN
            raise
        finally:
            self._in_flight -= 1


class Attempts:
    """The retries of one request. Each round asks every server, with exponential backoff."""

    def __init__(self, timeout: float, retries: int | None) -> None:
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._retries = retries
        self._rounds = 0
        self._faults = 0  # rounds in which no server gave a reason to wait
        self._pause = FIRST_PAUSE
        self._errors: dict[str, ServerError] = {}  # the latest of each address
        # Whether a server went down while it held the scan, which may have been the cause.
        self.is_suspect = False

    def time_left(self) -> float:
        """The seconds until the deadline. Raises `DeadlineError` if it has passed."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise self._too_late()
        return left

    def record(self, address: str, error: ServerError) -> None:
        if isinstance(error, DeadlineError):
            raise self._too_late(f" from {address}") from None
        self._errors[address] = error
        self.is_suspect |= type(error) is UnavailableError and not _REFUSED.search(str(error))

    async def end_round(self, known: bool) -> None:
        """Pause before the next round, or raise. `known`: a server has been found before.

        A server that was there may be restarting. One that never was is rather a wrong address.
        """
        errors = list(self._errors.values())
        worth_waiting = any(
            isinstance(error, UnavailableError)
            and (known or not isinstance(error, UnreachableError))
            for error in errors
        )
        self._rounds += 1
        self._faults += not worth_waiting
        if self._faults > QUICK_RETRIES or (
            self._retries is not None and self._rounds > self._retries
        ):
            # A server that answered says more than one that is down.
            clearest = min(errors, key=lambda error: isinstance(error, UnreachableError))
            raise type(clearest)("\n".join(map(str, errors)))
        # Jitter, so that the clients of a restarted server do not all call at once.
        await asyncio.sleep(min(self._pause * random.uniform(0.5, 1), self.time_left()))
        self._pause = min(2 * self._pause, MAX_PAUSE)

    def _too_late(self, source: str = "") -> DeadlineError:
        lines = [f"No result came{source} within {self._timeout:g} s.", *self._errors.values()]
        return DeadlineError("\n".join(map(str, lines)))
