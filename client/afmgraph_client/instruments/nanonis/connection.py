"""One command at a time. Anything but a whole, fitting reply in time is an error."""

import math
import socket
import time
from collections import deque
from typing import Any, Self

from afmgraph_client.instruments.instrument import InstrumentError
from afmgraph_client.instruments.nanonis import wire


class RefusedError(InstrumentError):
    """The controller answered a command with an error."""


class Connection:
    """Connects when it is needed, and never sends a command twice.

    A port serves one client, and may stay busy after a break. So each break moves on to the next
    of the ports given. `timeout` is in seconds, for a whole reply.
    """

    def __init__(self, host: str, port: int, *spare_ports: int, timeout: float = 5.0) -> None:
        self.timeout = timeout
        self._host, self._ports = host, deque([port, *spare_ports])
        self._socket: socket.socket | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the port."""
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def call(self, name: str, *arguments: Any) -> list[Any]:
        """The values of the reply. Raises `InstrumentError`."""
        request, reply = wire.COMMANDS[name]
        if any(isinstance(value, float) and not math.isfinite(value) for value in arguments):
            raise InstrumentError(f"{name} was not sent, since {arguments} is not finite.")
        address = f"{self._host}:{self._ports[0]}"
        try:
            values, error = wire.split_reply(self._exchange(name, wire.pack(request, arguments)))
            if error is not None:
                raise RefusedError(f"The controller refused {name}: {error.strip(' .')!r}.")
            return wire.unpack(reply, values)
        except OSError as error:
            cause = error.strerror or error
            raise InstrumentError(f"{address} did not answer {name} ({cause}).") from error
        except ValueError as error:
            raise InstrumentError(
                f"The reply of {address} to {name} does not fit the protocol: {error}."
            ) from error

    def _exchange(self, name: str, body: bytes) -> bytes:
        try:
            if self._socket is None:
                self._socket = socket.create_connection((self._host, self._ports[0]), self.timeout)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.sendall(wire.message(name, body, wants_reply=True))
            deadline = time.monotonic() + self.timeout
            answered, size, _ = wire.read_header(_receive(self._socket, wire.HEADER.size, deadline))
            if answered != name:
                raise ValueError(f"it answers {answered!r}")
            return _receive(self._socket, size, deadline)
        except BaseException:
            # The rest of this reply would be taken for the next one.
            self.close()
            self._ports.rotate(-1)
            raise


def _receive(source: socket.socket, size: int, deadline: float) -> bytes:
    data = bytearray()
    while len(data) < size:
        # What has already arrived counts, even if this computer stalled past the deadline.
        source.settimeout(max(deadline - time.monotonic(), 1e-3))
        if not (part := source.recv(min(size - len(data), 2**20))):
            raise ConnectionError("the connection was closed")
        data += part
    return bytes(data)
