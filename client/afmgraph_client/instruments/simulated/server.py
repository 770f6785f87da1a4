"""The simulated controller's TCP port."""

import socket
import socketserver
import threading
from contextlib import suppress
from typing import Self

from afmgraph_client.instruments.nanonis import wire
from afmgraph_client.instruments.simulated.controller import Controller

HOST = "127.0.0.1"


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
