"""The Nanonis commands that `acquire` uses, served over TCP on the simulated microscope."""

import logging
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Any, Self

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

HOST = "127.0.0.1"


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


class Server(socketserver.TCPServer):
    """Serves one client after another, as a Nanonis port does. Port 0 takes a free one."""

    def __init__(self, controller: Controller, port: int = 0) -> None:
        super().__init__((HOST, port), socketserver.BaseRequestHandler)
        self.controller = controller
        self.port = self.server_address[1]
        self._client: socket.socket | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._client is not None:
            with suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

    def finish_request(self, request: socket.socket, _: object) -> None:  # type: ignore[override]
        self._client = request
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A client that leaves or sends nonsense only loses its connection.
        with suppress(OSError, ValueError), request.makefile("rb") as stream:
            while len(header := stream.read(wire.HEADER.size)) == wire.HEADER.size:
                name, size, wants_reply = wire.read_header(header)
                if len(body := stream.read(size)) == size:
                    self.answer(request, name, body, wants_reply)

    def answer(self, client: socket.socket, name: str, body: bytes, wants_reply: bool) -> None:
        """Carry out one request. A subclass can make it go wrong."""
        reply = self.controller.reply(name, body)
        if wants_reply:
            client.sendall(wire.message(name, reply))
