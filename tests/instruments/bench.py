"""A simulated microscope on its own loopback port, under a clock that never really waits."""

import socket
import time

import numpy as np

from afmgraph import Scan
from afmgraph_client.instruments import Nanonis, Plan, Timing, acquire
from afmgraph_client.instruments.nanonis import Connection, wire
from afmgraph_client.instruments.simulated import Controller, Microscope, Server, Specimen
from afmgraph_client.instruments.simulated.controller import HOST, refusal
from afmgraph_client.instruments.simulated.microscope import FIRST_BIAS, Z_RANGE

PATIENT = 60  # s
PLAN = Plan(start=1.8, lowest=1.0, step=0.8, bias=0.0)
# Its frequency shift tells the place and the height: x + 10·y + 100·height.
_HEIGHTS, _AXIS = np.array([0.0, 4.0]), np.arange(-10.0, 11)
RAMP = Specimen(
    np.array([[-1.0, 0.0], [1.0, 0.0]]),
    Scan(_AXIS + 10 * _AXIS[:, None] + 100 * _HEIGHTS[:, None, None], 1.0, _HEIGHTS),
)


def changes(name):
    """Whether a command changes the instrument."""
    return not wire.COMMANDS[name][1]


class Clock:
    def __init__(self):
        self.seconds = 0.0

    def now(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class FaultyServer(Server):
    fault = None  # of the request that is on its way

    def answer(self, client, name, body, wants_reply):
        fault, self.fault = self.fault, None
        if fault == "error":
            client.sendall(wire.message(name, refusal(name, "Injected fault")))
        elif fault == "dropped before":
            client.shutdown(socket.SHUT_RDWR)
        else:
            reply = wire.message(name, self.controller.reply(name, body))
            if fault == "dropped during":
                client.sendall(reply[:-3])
                client.shutdown(socket.SHUT_RDWR)
            elif fault != "silence":
                client.sendall(reply)


class Bench(Connection):
    """A connection that knows its microscope. `before(name)` runs ahead of each command.

    It may return a fault for that command. Only silence shortens the timeout, so a slow machine
    cannot add faults of its own.
    """

    def __init__(self, server, specimen=RAMP, **options):
        super().__init__(HOST, server.port, timeout=PATIENT)
        self.clock, self.server = Clock(), server
        options = {"pixels": 16, "frame_seconds": 0.25, "noise": 0} | options
        self.scope = Microscope(specimen, clock=self.clock.now, **options)
        server.controller = self.controller = Controller(self.scope)
        self.spot = self.scope.position
        self.before = lambda name: None
        self.sent = []  # (name, arguments)
        self.direct = 0  # so many commands skip the socket, which is most of a run's time
        self.heights = []  # the true ones at which scans started

    def call(self, name, *arguments):
        self.server.fault = fault = self.before(name)
        self.sent.append((name, arguments))
        if (name, *arguments[:1]) == ("Scan.Action", 0):
            self.heights.append(self.scope.height)
        if fault == "silence":
            self.server.fault = None
            super().call("Bias.Get")  # connects, and waits until the server is listening to us
            self.server.fault, self.timeout = fault, 0.001
        try:
            return super().call(name, *arguments)
        finally:
            self.timeout = PATIENT
            while self.server.fault:  # the request is still on its way
                time.sleep(0.001)

    def _exchange(self, name, body):
        if len(self.sent) <= self.direct:
            return self.controller.reply(name, body)
        return super()._exchange(name, body)

    def when(self, condition, action):
        """Do something once, before the first command at which `condition()` holds."""
        pending = [action]

        def before(_):
            if pending and condition():
                pending.pop()()

        self.before = before

    def timing(self, **options):
        options = {"samples": 2, "prediction": PATIENT} | options
        return Timing(now=self.clock.now, sleep=self.clock.sleep, **options)

    def run(self, folder, plan=PLAN, session=None, timing=None, **options):
        with self:
            timing = timing or self.timing()
            return acquire(Nanonis(self), plan, folder, session, timing=timing, **options)

    def state(self):
        """How the tip fares if nobody comes for a minute: "restored", "withdrawn" or worse."""
        scope = self.scope
        idle = scope.row is None and abs(scope.bias - FIRST_BIAS) < 1e-6
        self.clock.sleep(60)
        self.controller.advance()
        if scope.crashed:
            return "crashed"
        if scope.safe_tip_fired:
            return "saved by SafeTip"
        if idle and scope.feedback and np.allclose(scope.position, self.spot, atol=1e-6):
            return "restored"
        return "withdrawn" if idle and not scope.feedback and scope.z == Z_RANGE else "astray"

    def scanning(self, frame):
        """A condition: the scan of this frame, counted from 1, is under way."""
        return lambda: len(self.heights) == frame and self.scope.row is not None
