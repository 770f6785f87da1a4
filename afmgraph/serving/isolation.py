"""Finding the scan that crashes a model, so that it fails and the scans beside it do not.

A client that loses a server sends its scans again as suspects, to any replica. Each suspect runs
alone. If a model's process then ends, the launcher leaves a notice before it restarts the server,
and the router refuses that scan for good.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from afmgraph.errors import InputError, UnavailableError

NOTICE_FILE = "crashed"
GRACE = 0.5  # s between the notice and the end of the server
_NOTICE_DELAY = 1.0  # s; the most by which the notice may follow a failed call
_POLL = 0.02  # s

Result = TypeVar("Result")


class Isolation:
    """A readers-writer lock: a suspect waits for the running scans, and holds back later ones."""

    def __init__(self, scratch: Path) -> None:
        self._notice = scratch / NOTICE_FILE
        self._entry = threading.Lock()
        self._changed = threading.Condition()
        self._running = 0
        self._thread = ThreadPoolExecutor(1)  # a call to a model that has died never returns

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._entry, self._changed:
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def alone(self, work: Callable[[], Result | Exception]) -> Result | Exception:
        """The outcome of `work`, or an `InputError` if a model's process ended while it ran."""
        with self._entry:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            if self._notice.exists():
                return UnavailableError("The server is restarting.")
            outcome = self._thread.submit(work)
            while not (outcome.done() or self._notice.exists()):
                wait([outcome], _POLL)
            if outcome.done() and not isinstance(outcome.result(), UnavailableError):
                return outcome.result()
            deadline = time.monotonic() + _NOTICE_DELAY
            while not self._notice.exists():
                if time.monotonic() > deadline:
                    return outcome.result()
                time.sleep(_POLL)
            return InputError(
                "This scan crashed the server, also when it ran alone. It may need more memory "
                "than the server has: crop it, or predict it locally."
            )
