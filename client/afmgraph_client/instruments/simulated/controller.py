"""The Nanonis commands that `acquire` uses, carried out on the simulated microscope."""

import logging
import threading
from typing import Any

import numpy as np

from afmgraph.formats.instruments.frame import METRE
from afmgraph_client.instruments.nanonis import driver, wire
from afmgraph_client.instruments.simulated import microscope as model

_log = logging.getLogger(__name__)
_CURRENT, _AMPLITUDE, _FREQUENCY_SHIFT = 0, 75, 76
_NAMED = {
    _CURRENT: "Current (A)",
    _AMPLITUDE: "OC D1 Amplitude (m)",
    _FREQUENCY_SHIFT: "OC M1 Freq. Shift (Hz)",
}
_NOTHING = {"s": "", "n": [], "v": [], "w": [], "m": np.empty((0, 0))}


class Controller:
    """`settings` holds the replies that never change, by command."""

    def __init__(self, microscope: model.Microscope) -> None:
        self.microscope = microscope
        self._lock = threading.Lock()
        frame = microscope.frame
        line = microscope.frame_seconds / frame.shape[0] / 2
        speed = frame.size[0] / METRE / line
        amplitude = model.AMPLITUDE / 2 / METRE
        self.settings: dict[str, tuple[Any, ...]] = {
            "PLL.AmpCtrlSetpntGet": (amplitude,),
            "SafeTip.PropsGet": (0, 1, model.SAFE_TIP_BELOW * amplitude),
            "Scan.BufferGet": ([_FREQUENCY_SHIFT], *frame.shape[::-1]),
            "Scan.FrameGet": (*np.divide([*frame.centre, *frame.size], METRE), -frame.angle),
            "Scan.PropsGet": (0, 0, driver.AUTOSAVE_ALL, "rehearsal", ""),
            "Scan.SpeedGet": (speed, speed, line, line, 1, 1.0),
            "Signals.NamesGet": ([_NAMED.get(i, f"Signal {i} (V)") for i in range(128)],),
            "Util.VersionGet": ("Nanonis SPM Control Software", "Simulated", 13742, 13742),
            "ZCtrl.LimitsGet": (model.Z_RANGE / METRE, -model.Z_RANGE / METRE),
            "ZCtrl.SetpntGet": (model.SET_POINT,),
            "ZCtrl.TipLiftGet": (0.0,),
        }

    def reply(self, name: str, body: bytes) -> bytes:
        """Carry out a request, and give the body of its reply."""
        if name not in wire.COMMANDS:
            return wire.error_block("The simulated microscope does not know this command")
        request, reply = wire.COMMANDS[name]
        with self._lock:
            self.microscope.advance()
            try:
                command = [name, *wire.unpack(request, body)]
                values = self.settings.get(name) or self._get(command)
                if not reply:
                    self._set(command)
                return wire.pack(reply, values) + wire.error_block()
            except ValueError as error:
                return refusal(name, str(error))

    def advance(self) -> None:
        """Let the microscope catch up with the clock, as it does before each command."""
        with self._lock:
            self.microscope.advance()

    def _get(self, command: list[Any]) -> tuple[Any, ...]:
        scope = self.microscope
        match command:
            case "AtomTrack.StatusGet", control:
                return (control in scope.atom_tracking,)
            case ("Bias.Get",):
                return (scope.bias,)
            case "FolMe.XYPosGet", _:
                return tuple(scope.position / METRE)
            case ("SafeTip.OnOffGet",):
                return (scope.safe_tip_armed,)
            case "Scan.FrameDataGrab", channel, _:
                if channel != _FREQUENCY_SHIFT:
                    raise ValueError("This channel is not recorded")
                return _NAMED[channel], scope.image[::-1], driver.UP
            case ("Scan.StatusGet",):
                return (scope.row is not None,)
            case ("Signals.InSlotsGet",):
                raise ValueError("This release has no slots")
            case "Signals.ValsGet", signals, _:
                values = {_CURRENT: scope.current, _AMPLITUDE: scope.amplitude / 2 / METRE}
                return ([values.get(signal, 0.0) for signal in signals],)
            case ("ZCtrl.OnOffGet",):
                return (scope.feedback,)
            case ("ZCtrl.StatusGet",):
                if scope.safe_tip_fired:
                    return (driver.SAFE_TIP,)
                on = driver.ON if scope.switching_off is None else driver.SWITCHING_OFF
                return (on if scope.feedback else driver.OFF,)
            case ("ZCtrl.ZPosGet",):
                return (scope.z / METRE,)
        return ()

    def _set(self, command: list[Any]) -> None:
        scope = self.microscope
        if not np.isfinite(command[1:]).all():
            raise ValueError("A value is not finite")
        match command:
            case "Bias.Set", volts:
                scope.bias = min(max(volts, -10.0), 10.0)
            case ("FolMe.Stop",):
                scope.destination = scope.position
            case "FolMe.XYPosSet", x, y, 0 if scope.row is None:
                scope.destination = np.clip([x, y], -1e-6, 1e-6) * METRE
            case "Scan.Action", driver.START, driver.UP:
                scope.start_scan()
                _log.info("Scanning at a height of %+.2f Å and %.3g V.", scope.height, scope.bias)
            case "Scan.Action", driver.STOP, _:
                scope.row = None
            case "ZCtrl.OnOffSet", on:
                scope.switch_feedback(bool(on))
            case "ZCtrl.Withdraw", _, _:
                scope.withdraw()
                _log.info("Withdrawn.")
            case "ZCtrl.ZPosSet", z if not scope.feedback:
                scope.z = min(max(z * METRE, -model.Z_RANGE), model.Z_RANGE)
            case _:
                raise ValueError("This is not possible now, or not simulated")


def refusal(name: str, description: str) -> bytes:
    """The body of an error reply: empty values, then the description."""
    layout = wire.COMMANDS[name][1].rstrip("*")
    values = [_NOTHING.get(kind, 0) for kind in layout]
    return wire.pack(layout, values) + wire.error_block(description)
