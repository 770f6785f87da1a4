"""Bounded queues, so that overload is refused at once and no kind of request starves another."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from afmgraph.errors import OverloadedError

MAX_BYTES = 2**30  # of the scans in one lane

Result = TypeVar("Result")


class Lane:
    """Holds up to `places` jobs, and runs up to `threads` of them at a time, in order."""

    def __init__(self, name: str, places: int, threads: int) -> None:
        self._name = name
        self._places = places
        self._sizes: list[int] = []
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(threads, name)

    def submit(self, size: int, work: Callable[[], Result], then: Callable[[Result], None]) -> None:
        """Queue `work` on `size` bytes, or raise `OverloadedError`.

        Its place is free again before `then` gets its result: a client that waits for a reply
        before it sends again must find room.
        """
        with self._lock:
            if len(self._sizes) >= self._places or sum(self._sizes) + size > MAX_BYTES:
                raise OverloadedError(
                    f"The server is overloaded: it holds {len(self._sizes)} {self._name} "
                    "requests already. Try again shortly."
                )
            self._sizes.append(size)

        def run() -> None:
            try:
                result = work()
            finally:
                with self._lock:
                    self._sizes.remove(size)
            then(result)

        self._pool.submit(run)
