"""What a run may do, and the checks before it. Nothing here changes the instrument."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from afmgraph.errors import InputError
from afmgraph.scan import MAX_PIXELS, MAX_SIDE, MIN_PIXELS, MIN_SIDE
from afmgraph_client.instruments.instrument import Instrument, Reading, Setup

_CLEARANCE = 1.0  # Å; more than any drift that a run accepts
_MOST_FRAMES = 100

PICO = 1e12
# With less, an offset can cancel the current, and the feedback then drives the tip in.
_LEAST_BIAS = 0.005  # V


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


@dataclass(frozen=True)
class InitialState:
    """The state in which a run starts, and to which it returns after each frame."""

    setup: Setup
    bias: float  # V
    spot: tuple[float, float]  # Å; where the reference is taken


def dry_run(instrument: Instrument, plan: Plan) -> str:
    """Describe what `acquire` would do, or raise `InputError` with every reason against it."""
    return describe(checked_state(instrument, plan), plan)


def checked_state(instrument: Instrument, plan: Plan) -> InitialState:
    """The instrument's state, if a run can start from it."""
    initial = InitialState(instrument.setup(), instrument.bias(), instrument.position())
    problems = [*initial.setup.problems, *_problems(initial, instrument.read(), plan)]
    if instrument.scanning():
        problems.append("A scan is running. Stop it.")
    if problems:
        raise InputError("The microscope is not ready." + "".join(f"\n- {p}" for p in problems))
    return initial


def amplitude_holds(reading: Reading, setup: Setup, plan: Plan) -> bool:
    """Whether the oscillation is near its set point."""
    allowed = setup.amplitude * plan.amplitude_tolerance / 100
    return abs(reading.amplitude - setup.amplitude) < allowed


def describe(initial: InitialState, plan: Plan) -> str:
    """The plan, for the operator to check against the controller's screen."""
    setup, frame, heights = initial.setup, initial.setup.frame, plan.heights
    return "\n".join(
        [
            f"Frame      {frame.size[0]:.1f} × {frame.size[1]:.1f} Å at {_place(frame.centre)}, "
            f"{frame.shape[1]} × {frame.shape[0]} pixels",
            f"Reference  {setup.set_point * PICO:.3g} pA at {initial.bias:.4g} V over "
            f"{_place(initial.spot)}, taken again before each frame",
            f"Heights    {' '.join(f'{height:+.2f}' for height in heights)} Å above it, "
            f"at {plan.bias:g} V",
            f"Moves      at most {plan.step:g} Å each, never down past {plan.lowest:+.2f} Å; "
            f"back to the reference at {plan.travel_height:+.2f} Å",
            f"Withdraws  above {plan.max_current:g} pA, outside {50 * setup.amplitude:.3g} pm "
            f"± {plan.amplitude_tolerance:g}% of peak amplitude, "
            f"or after {plan.max_drift:g} Å of drift in a frame",
            f"Time       {len(heights)} × {setup.seconds / 60:.1f} min of scanning",
        ]
    )


def _place(position: tuple[float, float]) -> str:
    return f"({position[0]:.1f}, {position[1]:.1f}) Å"


def _problems(initial: InitialState, reading: Reading, plan: Plan) -> list[str]:
    setup, frame = initial.setup, initial.setup.frame
    # Each is what must hold, so that a NaN fails it.
    needs = [
        (
            reading.protected,
            "SafeTip is off or has fired. Arm it: nothing else acts if the connection is lost.",
        ),
        (reading.feedback, "The feedback is off. Switch it on over the reference spot."),
        (
            abs(initial.bias) >= _LEAST_BIAS,
            f"The bias is {initial.bias:.3g} V. The feedback needs at least {_LEAST_BIAS:g} V.",
        ),
        (
            0 < setup.set_point < 2 * abs(reading.current) < 4 * setup.set_point,
            f"The current ({reading.current:.3g} A) is not at the set point "
            f"({setup.set_point:.3g}). Use a feedback on the current, and let it settle.",
        ),
        (
            2 * setup.set_point * PICO <= plan.max_current,
            f"--max-current is {plan.max_current:g} pA. Give at least twice the set point.",
        ),
        (
            amplitude_holds(reading, setup, plan),
            "The amplitude is not at its set point. Switch the oscillation on, and let it settle.",
        ),
        (
            # Then the tip never crosses ground that the operator has not chosen to scan.
            frame.contains(*initial.spot),
            "The tip is outside the frame. Move it to bare surface inside the frame.",
        ),
        (
            all(MIN_SIDE <= side <= MAX_SIDE for side in frame.size)
            and all(MIN_PIXELS <= side <= MAX_PIXELS for side in frame.shape),
            f"The frame needs {MIN_SIDE:g} to {MAX_SIDE:g} Å and {MIN_PIXELS} to {MAX_PIXELS} "
            "pixels a side. Choose a close-up of the molecule.",
        ),
    ]
    return [problem for holds, problem in needs if not holds]
