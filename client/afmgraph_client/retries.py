"""When a scan that failed is sent again, and which error is raised when it is not."""

import asyncio
import random
import re
import time

from afmgraph.errors import DeadlineError, ServerError, UnavailableError, UnreachableError

FIRST_PAUSE = 0.1  # s
MAX_PAUSE = 2.0  # s
FEW = 3  # retries where waiting is unlikely to help

_REFUSED = re.compile("starting or stopping|unknown model")


class Attempts:
    """The failures of one scan. A round asks every server once; pauses double between rounds."""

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
        """In s. Raises `DeadlineError` when there is none."""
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
        if self._faults > FEW or (self._retries is not None and self._rounds > self._retries):
            # A server that answered says more than one that is down.
            telling = min(errors, key=lambda error: isinstance(error, UnreachableError))
            raise type(telling)("\n".join(map(str, errors)))
        # At random, so that the clients of a server that returns do not all call at once.
        await asyncio.sleep(min(self._pause * random.uniform(0.5, 1), self.time_left()))
        self._pause = min(2 * self._pause, MAX_PAUSE)

    def _too_late(self, source: str = "") -> DeadlineError:
        lines = [f"No result came{source} within {self._timeout:g} s.", *self._errors.values()]
        return DeadlineError("\n".join(map(str, lines)))
