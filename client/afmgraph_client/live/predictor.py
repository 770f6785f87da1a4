"""What makes a prediction, and how to spare it the same one twice."""

import hashlib
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

_KEPT = 32


class Predictor(Protocol):
    """A local model or a `Client`."""

    def predict(
        self,
        scan: Scan,
        *,
        elements: str | Iterable[str] | None = None,
        formula: str | None = None,
        candidates: str | Iterable[str] | None = None,
    ) -> MoleculeGraph: ...


class Remembering:
    """Keeps the latest graphs. Advice asks again for those of the frames before the last."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._graphs: dict[tuple, MoleculeGraph] = {}

    def predict(self, scan: Scan, **told: Any) -> MoleculeGraph:
        """`told` is as `Knowledge.keywords` gives it."""
        images = hashlib.sha256(scan.df.data).digest(), scan.df.shape, scan.heights.tobytes()
        others = (value for value in vars(scan).values() if not isinstance(value, np.ndarray))
        key = (*images, *others, *told.items())
        graph = self._graphs.pop(key, None) or self._predictor.predict(scan, **told)
        self._graphs[key] = graph
        if len(self._graphs) > _KEPT:
            del self._graphs[next(iter(self._graphs))]
        return graph
