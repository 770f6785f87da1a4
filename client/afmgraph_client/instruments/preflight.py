"""The checks before a run, and its description. Nothing here changes the instrument."""

from dataclasses import dataclass

from afmgraph.errors import InputError
from afmgraph.scan import MAX_PIXELS, MAX_SIDE, MIN_PIXELS, MIN_SIDE
from afmgraph_client.instruments.instrument import Instrument, Reading, Setup
from afmgraph_client.instruments.plan import Plan

PICO = 1e12
# With less, an offset can cancel the current, and the feedback then drives the tip in.
_LEAST_BIAS = 0.005  # V


@dataclass(frozen=True)
class Home:
    """The state in which a run starts, and to which it returns after each frame."""

    setup: Setup
    bias: float  # V
    spot: tuple[float, float]  # Å; where the reference is taken


def dry_run(instrument: Instrument, plan: Plan) -> str:
    """Describe what `acquire` would do, or raise `InputError` with every reason against it."""
    return describe(checked_home(instrument, plan), plan)


def checked_home(instrument: Instrument, plan: Plan) -> Home:
    """The instrument's state, if a run can start from it."""
    home = Home(instrument.setup(), instrument.bias(), instrument.position())
    problems = [*home.setup.problems, *_problems(home, instrument.read(), plan)]
    if instrument.scanning():
        problems.append("A scan is running. Stop it.")
    if problems:
        raise InputError("The microscope is not ready." + "".join(f"\n- {p}" for p in problems))
    return home


def amplitude_holds(reading: Reading, setup: Setup, plan: Plan) -> bool:
    """Whether the oscillation is near its set point."""
    allowed = setup.amplitude * plan.amplitude_tolerance / 100
    return abs(reading.amplitude - setup.amplitude) < allowed


def describe(home: Home, plan: Plan) -> str:
    """The plan, for the operator to check against the controller's screen."""
    setup, frame, heights = home.setup, home.setup.frame, plan.heights
    return "\n".join(
        [
            f"Frame      {frame.size[0]:.1f} × {frame.size[1]:.1f} Å at {_place(frame.centre)}, "
            f"{frame.shape[1]} × {frame.shape[0]} pixels",
            f"Reference  {setup.set_point * PICO:.3g} pA at {home.bias:.4g} V over "
            f"{_place(home.spot)}, taken again before each frame",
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


def _problems(home: Home, reading: Reading, plan: Plan) -> list[str]:
    setup, frame = home.setup, home.setup.frame
    # Each is what must hold, so that a NaN fails it.
    needs = [
        (
            reading.protected,
            "SafeTip is off or has fired. Arm it: nothing else acts if the connection is lost.",
        ),
        (reading.feedback, "The feedback is off. Switch it on over the reference spot."),
        (
            abs(home.bias) >= _LEAST_BIAS,
            f"The bias is {home.bias:.3g} V. The feedback needs at least {_LEAST_BIAS:g} V.",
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
            frame.contains(*home.spot),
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
