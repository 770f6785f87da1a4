"""What makes a prediction, and how to spare it the same one twice."""

import hashlib
from typing import Protocol

from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

_KEPT = 32


class Predictor(Protocol):
    """A local model or a `Client`."""

    def predict(self, scan: Scan) -> MoleculeGraph: ...


class Remembering:
    """Keeps the latest graphs. Advice asks again for those of the frames before the last."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._graphs: dict[tuple, MoleculeGraph] = {}

    def predict(self, scan: Scan) -> MoleculeGraph:
        images = hashlib.sha256(scan.df.data).digest(), scan.df.shape, scan.heights.tobytes()
        key = (*images, scan.pixel_size, scan.placement, scan.amplitude, scan.warnings)
        graph = self._graphs.pop(key, None) or self._predictor.predict(scan)
        self._graphs[key] = graph
        if len(self._graphs) > _KEPT:
            del self._graphs[next(iter(self._graphs))]
        return graph
