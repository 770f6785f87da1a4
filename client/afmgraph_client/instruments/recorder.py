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
from afmgraph_client.instruments.plan import InitialState, Plan, Timing

FORMAT_VERSION = 1

_log = logging.getLogger(__name__)
_CURRENT_NOISE = 1e-12  # A
_RETRY = 1.0  # s


@dataclass(frozen=True, eq=False)
class RecordedFrame:
    """One frame."""

    image: np.ndarray  # (y, x) Hz, y up
    setup: Setup
    height: float  # Å above the reference
    reference: float  # Å, the controller's z
    bias: float  # V
    started: datetime


def write_frame(path: Path, recorded: RecordedFrame) -> None:
    """Save a frame as .sxm. Its Z is the height above the reference, free of vertical drift."""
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


class FrameRecorder:
    """Records frames. With the feedback off it uses neither disk nor console: both can block."""

    def __init__(
        self, instrument: Instrument, plan: Plan, initial: InitialState, timing: Timing, stop: Event
    ) -> None:
        self._instrument, self._plan, self._initial = instrument, plan, initial
        self._timing, self._stop = timing, stop
        self._guard = Guard(instrument, plan, initial, timing)

    @contextmanager
    def feedback_off(self) -> Iterator[bool]:
        """Take the reference and open the feedback loop, then restore the initial state.

        Yields False, with the feedback still on, if told to stop while taking the reference.
        After any failure it withdraws the tip and never switches the feedback on: an unanswered
        command may yet be carried out, and a late change of bias would crash a tip under feedback.
        """
        try:
            is_open = self._open_loop()
            yield is_open
            if is_open:
                self._close_loop()
        except BaseException as error:
            state = self._withdraw()
            if not isinstance(error, Exception):
                _log.warning(state)
                raise
            cause = str(error) if isinstance(error, InstrumentError) else f"{error!r}."
            raise InstrumentError(f"{cause} {state}") from error

    def scan(self, height: float) -> RecordedFrame | None:
        """Descend and scan. None, if told to stop meanwhile."""
        guard, instrument, setup = self._guard, self._instrument, self._initial.setup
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
        return RecordedFrame(image, setup, height, guard.reference, self._plan.bias, started)

    def _open_loop(self) -> bool:
        guard, instrument, initial = self._guard, self._instrument, self._initial
        if not (
            instrument.setup() == initial.setup
            and abs(instrument.bias() - initial.bias) <= BIAS_TOLERANCE
            and math.dist(instrument.position(), initial.spot) <= XY_TOLERANCE
            and not instrument.scanning()
        ):
            raise InstrumentError("The controller's settings were changed during the run.")
        guard.reference = guard.settle()
        if self._stop.is_set():
            return False
        guard.open_feedback()
        for higher in guard.steps_to(self._plan.travel_height):
            if (
                not abs(guard.move(higher).current)
                <= 1.5 * initial.setup.set_point + _CURRENT_NOISE
            ):
                raise InstrumentError("The current rose with z. A larger z must be farther.")
        guard.ramp_bias(self._plan.bias)
        return True

    def _close_loop(self) -> None:
        guard = self._guard
        self._instrument.stop()
        for _ in guard.polls(self._timing.respond, "the scan to stop"):
            guard.hold()
            if not self._instrument.scanning():
                break
        for higher in guard.steps_to(self._plan.travel_height):
            guard.move(higher)
        guard.return_to_spot()
        guard.ramp_bias(self._initial.bias)
        self._instrument.set_feedback(True)
        guard.settle()

    def _withdraw(self) -> str:
        """Withdraw the tip, retrying until the deadline. Returns its state, for the operator."""
        instrument, bias = self._instrument, self._initial.bias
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
