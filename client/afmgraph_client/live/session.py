"""A series that grows by a frame at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.stack import stack
from afmgraph.formats.instruments.survey import Survey
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Placement, Scan
from afmgraph_client.live.advice import Advice, advise


class Predictor(Protocol):
    """A local model or a `Client`."""

    def predict(self, scan: Scan) -> MoleculeGraph: ...


@dataclass(frozen=True)
class Update:
    """What is known after a frame."""

    graph: MoleculeGraph
    advice: Advice
    scan: Scan  # the frames that the graph comes from


class Session:
    """The frames of one series, in the order in which they were recorded."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._frames: list[Frame] = []
        self._graphs: list[MoleculeGraph] = []

    def add(
        self,
        image: np.ndarray,
        height: float,
        pixel_size: float,
        placement: Placement | None = None,
        amplitude: float | None = None,
    ) -> Update:
        """Add `image` (y, x), with y up. Lengths are in Å, and a larger height is farther.

        If the prediction fails, its error is raised and the frame is kept.
        """
        one = Scan(image, pixel_size, np.array([height]))
        size = one.pixel_size * np.array(one.df.shape[:0:-1])
        middle = (size - one.pixel_size) / 2
        x, y = placement.to_instrument(middle[None])[0] if placement else (0.0, 0.0)
        self._frames.append(
            Frame(
                Path(f"frame {len(self._frames) + 1}"),
                one.df[0].copy(),
                (size[0], size[1]),
                (x, y),
                placement.angle if placement else None,
                float(height),
                amplitude=amplitude,
            )
        )
        scan = stack(Survey([self._frames], {}), None, None)
        self._graphs.append(self._predictor.predict(scan))
        return Update(self._graphs[-1], advise(self._graphs), scan)
