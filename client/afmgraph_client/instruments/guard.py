"""Every move of the tip: checked before it is made, read back, and watched."""

import math
from collections.abc import Iterator

import numpy as np

from afmgraph_client.instruments.instrument import Instrument, InstrumentError, Reading
from afmgraph_client.instruments.plan import PICO, InitialState, Plan, Timing, amplitude_holds

Z_TOLERANCE = 0.02  # Å
XY_TOLERANCE = 0.2  # Å
BIAS_TOLERANCE = 5e-4  # V
_BIAS_STEP = 0.05  # V; a jump would shake the sensor
_JITTER = 0.1  # Å by which z moves under a settled feedback
_SETTLED = 0.1  # of the set point, which is 0.04 Å of height


class Guard:
    """Raises `InstrumentError` as soon as anything is not as it should be.

    Each comparison states what must hold, so that a NaN fails it.
    """

    def __init__(
        self, instrument: Instrument, plan: Plan, initial: InitialState, timing: Timing
    ) -> None:
        self._instrument, self._plan, self._initial, self._timing = (
            instrument,
            plan,
            initial,
            timing,
        )
        self.reference = math.nan  # the z of height 0
        self.height = math.nan  # the tip's, while the feedback is off

    def polls(self, seconds: float, goal: str) -> Iterator[None]:
        """Iterate while polling for `goal`. Raises `InstrumentError` after `seconds`."""
        deadline = self._timing.now() + seconds
        while self._timing.now() <= deadline:
            yield
            self._timing.sleep(self._timing.poll)
        yield  # this computer may have stalled, and not the controller
        raise InstrumentError(f"Waited {seconds:.0f} s in vain for {goal}.")

    def read(self) -> Reading:
        """Read the tip's state, and check SafeTip, the current and the amplitude."""
        reading = self._instrument.read()
        if not reading.protected:
            raise InstrumentError("SafeTip has fired or was switched off.")
        if not abs(current := reading.current * PICO) <= self._plan.max_current:
            raise InstrumentError(f"The current reached {current:.3g} pA, past --max-current.")
        if not amplitude_holds(reading, self._initial.setup, self._plan):
            share = reading.amplitude / self._initial.setup.amplitude
            raise InstrumentError(f"The amplitude went to {share:.0%} of its set point.")
        return reading

    def hold(self, towards: float | None = None) -> Reading:
        """`read`, and check that the feedback is off and z is at its height or moving `towards`."""
        reading = self.read()
        if reading.feedback:
            raise InstrumentError("The feedback came on by itself.")
        low, high = sorted((self.height, self.height if towards is None else towards))
        if not low - Z_TOLERANCE <= (height := reading.z - self.reference) <= high + Z_TOLERANCE:
            raise InstrumentError(f"The tip is at {height:+.2f} Å, where it was not sent.")
        return reading

    def settle(self) -> float:
        """Wait for the feedback to settle, check the drift, and return the mean z."""
        set_point, window = self._initial.setup.set_point, list[Reading]()
        for _ in self.polls(self._timing.settle, "the feedback to settle"):
            window = [*window, self.read()][-self._timing.samples :]
            if window[-1].z < self.reference - self._plan.max_drift - _JITTER:
                raise self._drifted(window[-1].z)
            z = [reading.z for reading in window if reading.feedback]
            current = abs(np.mean([reading.current for reading in window]))
            steady = len(z) == self._timing.samples and np.ptp(z) <= _JITTER
            if steady and abs(current - set_point) <= _SETTLED * set_point:
                break
        mean = float(np.mean(z))
        if abs(mean - self.reference) > self._plan.max_drift:  # never, before the first reference
            raise self._drifted(mean)
        return mean

    def open_feedback(self) -> None:
        """Switch the feedback off, with the tip at the reference."""
        self._instrument.set_feedback(False)
        for _ in self.polls(self._timing.respond, "the feedback to go off"):
            if not (reading := self.read()).feedback:
                break
        self.height = reading.z - self.reference
        if not abs(self.height) <= _JITTER:
            raise InstrumentError(f"The tip jumped {self.height:+.2f} Å as the feedback went off.")

    def steps_to(self, height: float) -> list[float]:
        """Equal steps from the tip's height, none larger than the plan's."""
        count = math.ceil(abs(height - self.height) / self._plan.step - 1e-9)
        return np.linspace(self.height, height, count + 1)[1:].tolist()

    def move(self, height: float) -> Reading:
        """Move one step to `height`, and wait for it. Nothing else sets z.

        The caller has just read that the tip is at its previous height.
        """
        if not abs(height - self.height) <= self._plan.step + 1e-6:
            raise InstrumentError(f"A move to {height:+.2f} Å would be larger than --step.")
        if not height >= min(self._plan.lowest, self.height):
            raise InstrumentError(f"A move to {height:+.2f} Å would go below --lowest.")
        self._instrument.set_z(self.reference + height)
        for _ in self.polls(self._timing.respond, f"the tip to reach {height:+.2f} Å"):
            reading = self.hold(towards=height)
            if abs(reading.z - self.reference - height) <= Z_TOLERANCE:
                break
        self.height = height
        return reading

    def ramp_bias(self, volts: float) -> None:
        """Change the bias in small steps. The feedback is off."""
        present = self._instrument.bias()
        count = math.ceil(abs(volts - present) / _BIAS_STEP - 1e-3)
        for value in np.linspace(present, volts, count + 1)[1:].tolist():
            self._instrument.set_bias(value)
            self._timing.sleep(self._timing.poll)
            self.hold()
        for _ in self.polls(self._timing.respond, f"the bias to reach {volts:.4g} V"):
            if abs(self._instrument.bias() - volts) <= BIAS_TOLERANCE:
                break
            self.hold()

    def return_to_spot(self) -> None:
        """Go sideways to the reference spot."""
        self._instrument.move_to(*self._initial.spot)
        for _ in self.polls(self._timing.travel, "the tip to reach the reference spot"):
            self.hold()
            if math.dist(self._instrument.position(), self._initial.spot) <= XY_TOLERANCE:
                break

    def _drifted(self, z: float) -> InstrumentError:
        return InstrumentError(
            f"The reference moved by {z - self.reference:+.2f} Å, past --max-drift. "
            "The tip or the surface under it may have changed."
        )
