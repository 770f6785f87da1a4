"""Noticing a change of the tip: a frame that is suddenly unlike its neighbour in height."""

import numpy as np

from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.regrid import regrid, square_pixels
from afmgraph.prepare.level import levelled
from afmgraph.prepare.match import match_pairs
from afmgraph.prepare.resample import binned

_CELL = 0.25  # Å; pixels are binned to about this size
_LARGEST_STEP = 0.305  # Å; over more, the contrast of an unchanged tip may invert
# A frame may be `_NOISE` times as unlike its neighbour as that was unlike its own, plus what the
# contrast changes in a step. That grows with the square of the step.
_NOISE, _CHANGE, _STEP = 2.0, 0.1, 0.1


class Runs:
    """A series, cut where the tip changed. A run is the frames that one tip recorded."""

    def __init__(self) -> None:
        self.runs: list[list[Frame]] = [[]]
        self.changes: list[Frame] = []  # in no run: a tip mostly changes in the middle of a frame
        self._unlikeness: dict[Frame, float] = {}

    def add(self, frame: Frame) -> None:
        """Frames come in the order in which they were recorded."""
        if self._shows_change(frame):
            self.changes.append(frame)
            self.runs.append([])
        else:
            self.runs[-1].append(frame)

    def _shows_change(self, frame: Frame) -> bool:
        def step_to(other: Frame) -> float:
            return abs((frame.height or 0) - (other.height or 0))

        # The images of one file, such as a grid, were not recorded one after the other.
        earlier = (other for other in reversed(self.runs[-1]) if other.path != frame.path)
        neighbour = min(earlier, key=step_to, default=None)
        if neighbour is None or (step := step_to(neighbour)) > _LARGEST_STEP:
            return False
        self._unlikeness[frame] = _unlikeness(frame, neighbour)
        usual = self._unlikeness.get(neighbour, np.inf)
        return self._unlikeness[frame] > _NOISE * usual + _CHANGE * max(1, step / _STEP) ** 2


def _unlikeness(frame: Frame, neighbour: Frame) -> float:
    """(1 - score) / score of their best match, whatever their drift, slope, offset and unit."""
    pixel_size, shape, placement = square_pixels(frame)
    binning = max(1, round(_CELL / pixel_size))
    if min(shape) < 8 * binning:
        return 0.0
    pair = np.array([regrid(each, pixel_size, shape, placement) for each in (frame, neighbour)])
    cells = binned(levelled(pair), binning)
    _, (score,) = match_pairs(cells, np.array([0]), np.array([1]), binning * pixel_size)
    return float((1 - score) / max(score, 1e-3))
