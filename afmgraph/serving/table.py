"""The file through which the launcher tells the router its variants.

A request holds a shared lock on the table that it was routed by. So the launcher can tell when a
replaced table's last request has ended, and a router that dies holds nothing.
"""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from afmgraph.atomic import atomic_path
from afmgraph.serving.routing import Variant

TABLE_FILE = "table.json"


@contextmanager
def current_variants(path: Path) -> Iterator[list[Variant]]:
    """The router's side. These variants stay loaded until the block ends."""
    while True:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            # Between opening and locking, it may have been replaced and found unused.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield [Variant(*row) for row in json.load(file)]
                return


class Table:
    """The launcher's side. It starts with no variants, which refuses every request."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._published: list[tuple[IO[bytes], set[str]]] = []  # the last is current
        self.publish([])

    def publish(self, variants: Sequence[Variant]) -> None:
        with atomic_path(self._path) as temporary:
            temporary.write_text(json.dumps(variants), "ascii")
        self._published.append((self._path.open("rb"), {each.version for each in variants}))

    def versions_in_use(self) -> set[str]:
        """Those of the current table, and of earlier ones that still have a request in flight."""
        for file, versions in self._published[:-1]:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            file.close()
            self._published.remove((file, versions))
        return {version for _, versions in self._published for version in versions}

    def close(self) -> None:
        for file, _ in self._published:
            file.close()
