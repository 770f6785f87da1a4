"""What a run may do, and how long it waits."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from afmgraph.errors import InputError

_CLEARANCE = 1.0  # Å; more than any drift that a run accepts
_MOST_FRAMES = 100


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Heights are in Å above the reference: the z at which the feedback holds the tip."""

    start: float  # the first and farthest height
    lowest: float  # no move goes down past it
    step: float  # between frames, and the largest single move
    bias: float = 0.0  # V, while imaging
    max_current: float = 100.0  # pA
    amplitude_tolerance: float = 20.0  # % of its set point
    max_drift: float = 0.2  # Å by which the reference may move from one frame to the next

    def __post_init__(self) -> None:
        # The ranges catch a slip of units, such as pm for Å or mV for V.
        for name, low, high, unit in (
            ("start", -5, 10, "Å"),
            ("lowest", -5, 10, "Å"),
            ("step", 0.05, 1, "Å"),
            ("bias", -1, 1, "V"),
            ("max_current", 1, 10_000, "pA"),
            ("amplitude_tolerance", 1, 50, "%"),
            ("max_drift", 0.02, 0.8, "Å"),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                option = name.replace("_", "-")
                raise InputError(f"--{option} is {value:g}. Give {low:g} to {high:g} {unit}.")
        if self.start < self.lowest:
            raise InputError(
                f"--start ({self.start:g} Å) is below --lowest ({self.lowest:g} Å). "
                "A series runs from far to near, and a larger height is farther."
            )
        if len(self.heights) > _MOST_FRAMES:
            raise InputError(
                f"This makes {len(self.heights)} frames; the limit is {_MOST_FRAMES}. "
                "Lower --start or raise --step."
            )

    @property
    def heights(self) -> list[float]:
        """Of the frames, from far to near."""
        steps = math.floor((self.start - self.lowest) / self.step + 1e-9)
        return [max(self.start - i * self.step, self.lowest) for i in range(steps + 1)]

    @property
    def travel_height(self) -> float:
        """Where the bias is changed, and the tip returns to the reference spot."""
        return max(self.start, 0.0) + _CLEARANCE


@dataclass(frozen=True, kw_only=True)
class Timing:
    """In seconds. Tests replace the clock."""

    poll: float = 0.1  # between readings
    samples: int = 10  # readings in a reference
    respond: float = 5.0  # for a setting to read back
    settle: float = 60.0  # for the feedback to reach its set point
    travel: float = 300.0  # for the way back to the reference spot
    rescue: float = 300.0  # of trying to withdraw
    prediction: float = 120.0  # after which the recording goes on without it
    now: Callable[[], float] = time.monotonic
    sleep: Callable[[float], None] = time.sleep
