"""What `acquire` needs of a controller. Lengths are in Å, and a larger z is farther."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from afmgraph.errors import AfmgraphError
from afmgraph.scan import Placement


class InstrumentError(AfmgraphError):
    """The controller failed, or the tip is not where or how it should be."""


@dataclass(frozen=True)
class ScanFrame:
    """The rectangle that the controller scans."""

    centre: tuple[float, float]
    size: tuple[float, float]  # along the frame's x and y
    angle: float  # degrees, anticlockwise
    shape: tuple[int, int]  # (y, x) pixels

    def contains(self, x: float, y: float) -> bool:
        """Whether this position of the instrument lies in the frame."""
        offset = np.subtract([(x, y)], self.centre)
        unturned = Placement((0.0, 0.0), -self.angle).to_instrument(offset)
        return bool((2 * np.abs(unturned) <= self.size).all())


@dataclass(frozen=True)
class Setup:
    """What the operator has set. `acquire` changes none of it, and ends if it changes."""

    frame: ScanFrame
    seconds: float  # that one frame takes
    set_point: float  # A, of the feedback
    amplitude: float  # the oscillation's set point, peak to peak
    problems: tuple[str, ...] = ()  # each says what to change before a run can start


@dataclass(frozen=True)
class Reading:
    """The tip's state now."""

    z: float
    current: float  # A
    amplitude: float  # peak to peak
    feedback: bool
    protected: bool  # the controller's own crash protection is armed, and has not fired


class Instrument(Protocol):
    """A controller's bare commands. Limits, ramps, waiting and reading back are `acquire`'s job.

    Each method returns within seconds, and raises if it fails. None repeats a command. After a
    failure the next call must work if it can, so it opens a lost connection again.
    """

    def setup(self) -> Setup:
        """Read the settings, and change nothing."""

    def read(self) -> Reading:
        """Measure anew, never from a cache."""

    def bias(self) -> float:
        """In V."""

    def position(self) -> tuple[float, float]:
        """The tip's x and y."""

    def scanning(self) -> bool:
        """Whether a scan is running."""

    def image(self) -> np.ndarray:
        """(y, x) Hz: the last scan's frequency shift, with y up and NaN where it did not get."""

    def set_feedback(self, on: bool) -> None:
        """Switch the z feedback, which regulates the current."""

    def set_bias(self, volts: float) -> None:
        """Set the bias at once."""

    def set_z(self, z: float) -> None:
        """Move the tip vertically. The feedback is off."""

    def move_to(self, x: float, y: float) -> None:
        """Start moving the tip sideways."""

    def start_scan(self) -> None:
        """Start one scan of the frame."""

    def stop(self) -> None:
        """Stop any scan or sideways move."""

    def withdraw(self) -> None:
        """Switch the feedback off and retract fully. Return only if that is confirmed."""
