"""What is sent for one scan, and how many may be under way."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

MAX_BYTES_IN_FLIGHT = 2**28  # of images; a larger scan travels alone

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Request:
    """A scan, with what an A/B test needs to know of it."""

    scan: Scan
    key: str | None = None  # requests with the same key get the same variant
    truth: str | None = None  # SMILES of all molecules in the frame

    def complete(self, graph: MoleculeGraph) -> MoleculeGraph:
        """The server's graph, with what only this side knows of the scan."""
        warnings = graph.warnings + self.scan.warnings
        return replace(graph, warnings=warnings, placement=self.scan.placement)


def as_request(item: Scan | Request) -> Request:
    return item if isinstance(item, Request) else Request(item)


class Window(Generic[Reply]):
    """The replies that one `predict_many` waits for, oldest first."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: deque[tuple[Reply, int]] = deque()

    def __bool__(self) -> bool:
        return bool(self._entries)

    def has_room(self, request: Request) -> bool:
        total = request.scan.df.nbytes + sum(size for _, size in self._entries)
        return not self or (len(self._entries) < self._size and total <= MAX_BYTES_IN_FLIGHT)

    def add(self, request: Request, reply: Reply) -> None:
        self._entries.append((reply, request.scan.df.nbytes))

    def pop(self) -> Reply:
        return self._entries.popleft()[0]
