"""The `Instrument` protocol in Nanonis's commands, which use metres and peak amplitudes."""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.instruments.frame import METRE
from afmgraph_client.instruments.instrument import InstrumentError, Reading, ScanFrame, Setup
from afmgraph_client.instruments.nanonis.connection import Connection, RefusedError

# The specification's enumerations.
START, STOP = 0, 1  # Scan.Action
UP = FORWARD = 1
AUTOSAVE_ALL = 0  # in Scan.PropsGet; Scan.PropsSet counts differently
OFF, ON, SWITCHING_OFF, SAFE_TIP = 1, 2, 4, 5  # ZCtrl.StatusGet
MODULATION, CONTROLLER = 0, 1  # AtomTrack.StatusGet; a drift measurement moves nothing

_NEWEST, _FIRST_PLL = 1, 1
_SIGNALS = {
    "current": r"Current \(A\)",
    "amplitude": r"(OC D1 )?Amplitude \(m\)",
    "frequency shift": r"(OC M1 )?Freq(\.|uency) Shift \(Hz\)",
}
_FIRST_RELEASE = 11798  # earlier ones number scan channels by their slot in the Signals Manager
# As in "Cannot access the ... module. Please make sure it is running."
_NO_MODULE = re.compile("module|licen[cs]e", re.IGNORECASE)
_END_OF_RANGE = 0.1  # the share of the z range, at either end, in which no run starts
_WITHDRAW_WAIT = 2000  # ms; less than a reply may take


class Nanonis:
    """Writes only z, the feedback switch, the bias, the tip's position and the scan's start."""

    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    def setup(self) -> Setup:
        x, y, width, depth, clockwise = self._call("Scan.FrameGet")
        channels, columns, rows = self._call("Scan.BufferGet")
        if self._signals["frequency shift"] not in channels and self._numbers_by_slot():
            raise InputError(
                f"This Nanonis release is older than R{_FIRST_RELEASE}, and numbers scan channels "
                "by slot. Update it, or record the series by hand and use `afmgraph watch`."
            )
        _, _, forward, backward, _, _ = self._call("Scan.SpeedGet")
        centre, size = (x * METRE, y * METRE), (width * METRE, depth * METRE)
        return Setup(
            ScanFrame(centre, size, 0.0 - clockwise, (rows, columns)),
            seconds=rows * (forward + backward),
            set_point=abs(self._call("ZCtrl.SetpntGet")[0]),
            amplitude=2 * METRE * self._call("PLL.AmpCtrlSetpntGet", _FIRST_PLL)[0],
            problems=self._problems(channels),
        )

    def read(self) -> Reading:
        signals = [self._signals["current"], self._signals["amplitude"]]
        ((current, amplitude),) = self._call("Signals.ValsGet", signals, _NEWEST)
        # The module's status runs ahead of the real-time controller's, so both must say off.
        (status,), (running,) = self._call("ZCtrl.StatusGet"), self._call("ZCtrl.OnOffGet")
        if status not in (OFF, ON, SWITCHING_OFF, SAFE_TIP):
            raise InstrumentError(f"The Z-controller is on hold or withdrawing (status {status}).")
        return Reading(
            z=METRE * self._call("ZCtrl.ZPosGet")[0],
            current=current,
            amplitude=2 * METRE * amplitude,
            feedback=running != 0 or status in (ON, SWITCHING_OFF),
            protected=self._call("SafeTip.OnOffGet") == [1] and status != SAFE_TIP,
        )

    def bias(self) -> float:
        return self._call("Bias.Get")[0]

    def position(self) -> tuple[float, float]:
        x, y = self._call("FolMe.XYPosGet", _NEWEST)
        return x * METRE, y * METRE

    def scanning(self) -> bool:
        return self._call("Scan.StatusGet") != [0]

    def image(self) -> np.ndarray:
        name, rows, _ = self._call("Scan.FrameDataGrab", self._signals["frequency shift"], FORWARD)
        if not re.fullmatch(_SIGNALS["frequency shift"], name):
            raise InstrumentError(f"The controller sent {name!r} for the frequency shift.")
        return rows[::-1].astype(np.float32)  # the first row is the top

    def set_feedback(self, on: bool) -> None:
        self._call("ZCtrl.OnOffSet", int(on))

    def set_bias(self, volts: float) -> None:
        self._call("Bias.Set", volts)

    def set_z(self, z: float) -> None:
        self._call("ZCtrl.ZPosSet", z / METRE)

    def move_to(self, x: float, y: float) -> None:
        self._call("FolMe.XYPosSet", x / METRE, y / METRE, 0)

    def start_scan(self) -> None:
        self._call("Scan.Action", START, UP)

    def stop(self) -> None:
        self._call("Scan.Action", STOP, UP)
        self._call("FolMe.Stop")

    def withdraw(self) -> None:
        self._call("ZCtrl.Withdraw", 1, _WITHDRAW_WAIT)
        if not (self._call("ZCtrl.OnOffGet") == [0] and self._extension() > 1 - _END_OF_RANGE / 2):
            raise InstrumentError("The tip has not reached the top of its range.")

    @cached_property
    def _signals(self) -> dict[str, int]:
        (names,) = self._call("Signals.NamesGet")
        found = {}
        for signal, pattern in _SIGNALS.items():
            fitting = [i for i, name in enumerate(names) if re.fullmatch(pattern, name)]
            if len(fitting) != 1:
                raise InputError(
                    f"{len(fitting)} of the controller's signals are named as the {signal}. "
                    "One is needed, under Nanonis's own name; an external PLL is not supported."
                )
            found[signal] = fitting[0]
        return found

    def _extension(self) -> float:
        """The tip's z as a fraction of its range, from 0 at the bottom to 1 at the top."""
        (high, low), (z,) = self._call("ZCtrl.LimitsGet"), self._call("ZCtrl.ZPosGet")
        return (z - low) / (high - low) if high > low else np.nan

    def _numbers_by_slot(self) -> bool:
        """Whether the release is before R11798. Old ones have slots, new ones a version query."""
        with suppress(RefusedError):
            _, _, release, _ = self._call("Util.VersionGet")
            return release < _FIRST_RELEASE
        with suppress(RefusedError):
            self._call("Signals.InSlotsGet")
            return True
        return False

    def _is_tracking(self) -> bool:
        """Whether atom tracking is on. The module is optional, and refuses calls while closed."""
        try:
            return any(
                self._call("AtomTrack.StatusGet", c) != [0] for c in (MODULATION, CONTROLLER)
            )
        except RefusedError as error:
            if _NO_MODULE.search(str(error)):
                return False
            raise

    def _problems(self, channels: list[int]) -> tuple[str, ...]:
        continuous, _, autosave, _, _ = self._call("Scan.PropsGet")
        recovers, _, _ = self._call("SafeTip.PropsGet")
        needs = {
            "Continuous scan is on. Switch it off.": not continuous,
            "Autosave is not set to All. Set it, to keep every channel.": autosave == AUTOSAVE_ALL,
            "The scan does not record the frequency shift. Add that channel.": (
                self._signals["frequency shift"] in channels
            ),
            "SafeTip's auto recovery could close the feedback at 0 V. Switch it off.": not recovers,
            "Atom tracking moves the tip. Switch its controller and modulation off.": (
                not self._is_tracking()
            ),
            "TipLift is not 0. Set it to 0.": self._call("ZCtrl.TipLiftGet") == [0],
            "Z is near an end of its range. Centre it, to leave room for withdrawing.": (
                _END_OF_RANGE < self._extension() < 1 - _END_OF_RANGE
            ),
        }
        return tuple(problem for problem, holds in needs.items() if not holds)
