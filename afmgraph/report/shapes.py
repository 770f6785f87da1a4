"""What every drawing is made of, so that Matplotlib and the web page show the same thing.

Lengths are in Å with y up, or in bond lengths of 1.5 in a structural formula.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

INK = "#15171a"
DASHES = (0.2, 0.14)  # on, off


@dataclass(frozen=True)
class Lines:
    segments: np.ndarray  # (n, 2 ends, 2)
    colour: str
    width: float
    dashed: bool = False


@dataclass(frozen=True)
class Marks:
    centres: np.ndarray  # (n, 2)
    radius: float  # half its width and height
    fill: str  # or "none"
    edge: str
    width: float  # of the edge
    form: Literal["circle", "square", "triangle"] = "circle"


@dataclass(frozen=True)
class Label:
    position: np.ndarray  # (2,); half way up a capital letter
    text: str
    colour: str
    size: float
    align: Literal["left", "center", "right"] = "center"

    @property
    def baseline(self) -> tuple[float, float]:
        """Where the text stands. Centring by the font's box would shift it with each subscript."""
        return float(self.position[0]), float(self.position[1]) - 0.36 * self.size


Drawing = list[Lines | Marks | Label]  # from the bottom up


@dataclass(frozen=True)
class Box:
    left: float
    bottom: float
    width: float
    height: float

    @classmethod
    def around(cls, points: np.ndarray, margin: float) -> "Box":
        """The bounds of `points` (n, 2), or of the origin if there are none."""
        points = points if len(points) else np.zeros((1, 2))
        return cls(*(points.min(axis=0) - margin), *(np.ptp(points, axis=0) + 2 * margin))

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def top(self) -> float:
        return self.bottom + self.height

    def resized(self, width: float, height: float) -> "Box":
        """With the same centre."""
        left, bottom = (self.left + self.right - width) / 2, (self.bottom + self.top - height) / 2
        return Box(left, bottom, width, height)

    def scale_to_fit(self, room: "Box") -> float:
        return min(room.width / self.width, room.height / self.height)


def bar_length(width: float) -> float:
    """A round length for the scale bar of a view of this width."""
    return max(
        (length for length in (1, 2, 5, 10, 20, 50, 100) if length <= 0.36 * width), default=0.5
    )
