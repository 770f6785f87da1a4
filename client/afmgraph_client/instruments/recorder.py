"""Recording one frame with the feedback off, and saving it as a Nanonis scan."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Event

import numpy as np

from afmgraph.atomic import atomic_path
from afmgraph_client.instruments.guard import BIAS_TOLERANCE, XY_TOLERANCE, Guard
from afmgraph_client.instruments.instrument import Instrument, InstrumentError, Setup
from afmgraph_client.instruments.plan import Home, Plan, Timing

FORMAT_VERSION = 1

_log = logging.getLogger(__name__)
_CURRENT_NOISE = 1e-12  # A
_RETRY = 1.0  # s


@dataclass(frozen=True, eq=False)
class Recorded:
    """One frame."""

    image: np.ndarray  # (y, x) Hz, y up
    setup: Setup
    height: float  # Å above the reference
    reference: float  # Å, the controller's z
    bias: float  # V
    started: datetime


def write_frame(path: Path, recorded: Recorded) -> None:
    """The file's Z is the height above the reference, which is free of vertical drift."""
    setup, frame = recorded.setup, recorded.setup.frame
    rows, columns = frame.shape
    header = {
        "NANONIS_VERSION": "2",
        "SCANIT_TYPE": "              FLOAT            MSBFIRST",
        "REC_DATE": f"{recorded.started:%d.%m.%Y}",
        "REC_TIME": f"{recorded.started:%H:%M:%S}",
        "ACQ_TIME": f"{setup.seconds:.1f}",
        "SCAN_PIXELS": f"{columns} {rows}",
        "SCAN_TIME": " ".join(2 * [f"{setup.seconds / rows / 2:.3E}"]),
        "SCAN_RANGE": _metres(*frame.size),
        "SCAN_OFFSET": _metres(*frame.centre),
        "SCAN_ANGLE": f"{0.0 - frame.angle:.6E}",  # Nanonis counts clockwise
        "SCAN_DIR": "up",
        "BIAS": f"{recorded.bias:.6E}",
        "Z-Controller>Z (m)": _metres(recorded.height),
        "Z-Controller>Controller status": "OFF",
        "Oscillation Control>Amplitude Setpoint (m)": _metres(setup.amplitude / 2),
        "afmgraph>Format version": str(FORMAT_VERSION),
        "afmgraph>Reference Z (m)": _metres(recorded.reference),
        "DATA_INFO": "\tChannel\tName\tUnit\tDirection\tCalibration\tOffset\n"
        "\t0\tFrequency_Shift\tHz\tboth\t1.000E+0\t0.000E+0\n",
    }
    text = "".join(f":{key}:\n{value}\n" for key, value in header.items()) + ":SCANIT_END:\n\n\n"
    # Common readers expect two passes, so the backward one is there, as not scanned.
    passes = np.array([recorded.image, np.full(frame.shape, np.nan)], ">f4")
    # Nanonis's NaN has every bit set, and Gwyddion takes no other as not scanned.
    passes.view(">u4")[np.isnan(passes)] = 0xFFFFFFFF
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(text.encode("ascii") + b"\x1a\x04" + passes.tobytes())
        file.flush()
        os.fsync(file.fileno())


def _metres(*lengths: float) -> str:
    return " ".join(f"{length * 1e-10:.8E}" for length in lengths)


class Pilot:
    """While the feedback is off it touches neither the disk nor the console: both can block."""

    def __init__(
        self, instrument: Instrument, plan: Plan, home: Home, timing: Timing, stop: Event
    ) -> None:
        self._instrument, self._plan, self._home = instrument, plan, home
        self._timing, self._stop = timing, stop
        self._guard = Guard(instrument, plan, home, timing)

    @contextmanager
    def aloft(self) -> Iterator[bool]:
        """Leave the recorded state and restore it. After any failure, withdraw instead.

        It gives False, and leaves the feedback on, if told to stop while it took the reference.
        A command that got no answer may yet be carried out, and a late change of bias would crash
        a tip under feedback. So a failure is never followed by switching the feedback on.
        """
        try:
            flying = self._take_off()
            yield flying
            if flying:
                self._land()
        except BaseException as error:
            state = self._withdraw()
            if not isinstance(error, Exception):
                _log.warning(state)
                raise
            cause = str(error) if isinstance(error, InstrumentError) else f"{error!r}."
            raise InstrumentError(f"{cause} {state}") from error

    def scan(self, height: float) -> Recorded | None:
        """Descend and scan. None, if told to stop meanwhile."""
        guard, instrument, setup = self._guard, self._instrument, self._home.setup
        for lower in guard.steps_to(height):
            if self._stop.is_set():
                return None
            guard.move(lower)
        started = datetime.now()
        instrument.start_scan()
        for _ in guard.polls(self._timing.respond, "the scan to start"):
            if instrument.scanning():
                break
            guard.hold()
        for _ in guard.polls(1.5 * setup.seconds + self._timing.travel, "the scan to end"):
            guard.hold()
            if self._stop.is_set():
                return None
            if not instrument.scanning():
                break
        image = instrument.image()
        if image.shape != setup.frame.shape or instrument.setup().frame != setup.frame:
            raise InstrumentError("The frame was changed during the scan.")
        if not abs(instrument.bias() - self._plan.bias) <= BIAS_TOLERANCE:
            raise InstrumentError("The bias was changed during the scan.")
        return Recorded(image, setup, height, guard.reference, self._plan.bias, started)

    def _take_off(self) -> bool:
        guard, instrument, home = self._guard, self._instrument, self._home
        if not (
            instrument.setup() == home.setup
            and abs(instrument.bias() - home.bias) <= BIAS_TOLERANCE
            and math.dist(instrument.position(), home.spot) <= XY_TOLERANCE
            and not instrument.scanning()
        ):
            raise InstrumentError("The controller's settings were changed during the run.")
        guard.reference = guard.settle()
        if self._stop.is_set():
            return False
        guard.open_feedback()
        for higher in guard.steps_to(self._plan.travel_height):
            if not abs(guard.move(higher).current) <= 1.5 * home.setup.set_point + _CURRENT_NOISE:
                raise InstrumentError("The current rose with z. A larger z must be farther.")
        guard.ramp_bias(self._plan.bias)
        return True

    def _land(self) -> None:
        guard = self._guard
        self._instrument.stop()
        for _ in guard.polls(self._timing.respond, "the scan to stop"):
            guard.hold()
            if not self._instrument.scanning():
                break
        for higher in guard.steps_to(self._plan.travel_height):
            guard.move(higher)
        guard.return_to_spot()
        guard.ramp_bias(self._home.bias)
        self._instrument.set_feedback(True)
        guard.settle()

    def _withdraw(self) -> str:
        """Keep trying, and say in what state the tip is left."""
        instrument, bias = self._instrument, self._home.bias
        deadline = self._timing.now() + self._timing.rescue
        withdrawn, attempts = False, 0
        while True:
            try:
                try:
                    instrument.withdraw()
                    withdrawn = True
                finally:
                    instrument.stop()
                # So that the operator does not switch the feedback on at 0 V.
                instrument.set_bias(bias)
                if abs(instrument.bias() - bias) <= BIAS_TOLERANCE:
                    return f"The tip is withdrawn. Check that the bias is {bias:.4g} V, as before."
            except Exception as error:
                if (attempts := attempts + 1) == 3 and not withdrawn:
                    _log.error("Withdraw the tip by hand now! Still trying: %s", error)
            if self._timing.now() > deadline:
                state = "The tip is withdrawn" if withdrawn else "WITHDRAW THE TIP BY HAND NOW"
                return f"{state}. Set the bias to {bias:.4g} V before switching the feedback on."
            self._timing.sleep(_RETRY)
