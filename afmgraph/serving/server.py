"""Starting, checking and stopping a Triton server on the loopback interface."""

import logging
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NoReturn

from afmgraph.errors import InputError, ServerError
from afmgraph.reconstruct.bundle import ORDERS, SHIPPED_BUNDLE, Bundle, read_bundle
from afmgraph.serving import keeper
from afmgraph.serving.connection import Connection
from afmgraph.serving.health import check_predictions, check_round_trip
from afmgraph.serving.installation import SCRATCH, find_triton, set_up_backend
from afmgraph.serving.repository import assemble_repository

HOST = "127.0.0.1"
START_TIMEOUT = 120  # s

logger = logging.getLogger(__name__)


@contextmanager
def running_server(port: int, model: str | os.PathLike[str] | None = None) -> Iterator["Server"]:
    """Serve with gRPC on `port` and metrics on `port + 1`, once every order has answered a scan.

    `model` is the shipped model's default order, or a bundle's folder.
    """
    triton = find_triton()
    _check_ports(port)
    bundle, default_order = _choose_model(model)
    with tempfile.TemporaryDirectory(prefix="afmgraph-serve-") as folder:
        scratch = Path(folder)
        assemble_repository(scratch, bundle, default_order)
        server = Server(triton, scratch, port, bundle.manifest.orders, default_order)
        with closing(server):
            server.wait_until_ready()
            yield server


class Server:
    """A Triton process, from its launch to `close`."""

    def __init__(
        self, triton: Path, scratch: Path, port: int, orders: tuple[str, ...], default_order: str
    ) -> None:
        self.address = f"{HOST}:{port}"
        self.metrics_url = f"http://{HOST}:{port + 1}/metrics"
        self.orders = orders
        self.default_order = default_order
        self._scratch = scratch
        self._serving = False
        self._log: list[str] = []  # what Triton says while it starts or stops
        command = [str(triton / "bin" / "tritonserver"), *_options(scratch.name, port)]
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", keeper.__file__, scratch, *command],
            env=set_up_backend(triton, scratch),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches this process only
        )
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        with closing(Connection(self.address, START_TIMEOUT)) as connection:
            # By name, since another server may have taken the port in the meantime.
            while connection.server_name() != self._scratch.name:
                if self._keeper.poll() is not None:
                    self._fail_start(f"ended with status {self._keeper.returncode}")
                if time.monotonic() > deadline:
                    self._fail_start(f"was not ready after {START_TIMEOUT} s")
                time.sleep(0.1)
            # Scans pass through these files, which Triton lets every user of the machine read.
            for region in keeper.shared_memory(self._scratch):
                region.chmod(0o600)
            check_round_trip(connection)
            check_predictions(connection, self.orders)
        self._serving = True

    def wait(self) -> None:
        """Block while the server runs. Raises `ServerError` if it ends in failure."""
        if status := self._keeper.wait():
            self._log_reader.join(keeper.PATIENCE)
            raise ServerError(f"The Triton server ended unexpectedly, with status {status}.")

    def close(self) -> None:
        """Stop the server, and return when nothing is left of it."""
        self._serving = False
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._keeper.wait()
        self._log_reader.join(keeper.PATIENCE)  # its pipe ends with the last model's process

    def _read_log(self) -> None:
        assert self._keeper.stdout
        with self._keeper.stdout as lines:
            for line in lines:
                if self._serving:
                    logger.warning("triton: %s", line.rstrip())
                else:
                    self._log.append(line)

    def _fail_start(self, what: str) -> NoReturn:
        self.close()
        log = "".join(self._log)
        # One broken model fills many lines with tracebacks, and the others often repeat them.
        python_error = re.search(r"failed to load '.*?(?=\\n\\nAt:)", log)
        cause = python_error[0] if python_error else "\n".join(log.splitlines()[-20:])
        raise ServerError(f"The Triton server {what}:\n{cause}")


def _choose_model(model: str | os.PathLike[str] | None) -> tuple[Bundle, str]:
    """The bundle to serve, and the order for requests that name none."""
    if model in ORDERS:
        return read_bundle(SHIPPED_BUNDLE), str(model)
    bundle = read_bundle(SHIPPED_BUNDLE if model is None else model)
    return bundle, bundle.manifest.orders[0]


def _check_ports(port: int) -> None:
    if not 0 < port < 65535:
        raise InputError(f"The port must be from 1 to 65534, not {port}: metrics use the next one.")
    for number, use in (port, "gRPC"), (port + 1, "metrics"):
        with socket.socket() as trial:
            # This overlooks the closed connections of an earlier run. Unlike SO_REUSEPORT, which
            # gRPC servers set by default, it does not share the port with a listener.
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind((HOST, number))
            except OSError as error:
                raise ServerError(
                    f"Port {number} cannot be used for {use}: {error.strerror}. "
                    "Choose another with --port N; the server takes N and N + 1."
                ) from error


def _options(name: str, port: int) -> list[str]:
    return [
        f"--id={name}",
        f"--model-repository={SCRATCH}/models",
        f"--backend-directory={SCRATCH}/backends",
        f"--backend-config=python,shm-region-prefix-name={name}-",
        "--disable-auto-complete-config",
        "--model-control-mode=none",
        f"--grpc-address={HOST}",
        f"--grpc-port={port}",
        "--reuse-grpc-port=false",
        # These calls need a header that no client has. Other users can read it from the command
        # line, but HTTP/2 cannot carry a name with capitals.
        "--grpc-restricted-protocol=model-repository,shared-memory,trace,logging:"
        f"CLOSED={secrets.token_hex()}",
        f"--metrics-address={HOST}",
        f"--metrics-port={port + 1}",
        "--allow-http=false",
        "--allow-vertex-ai=false",
        "--allow-gpu-metrics=false",
        "--pinned-memory-pool-byte-size=0",
        "--log-info=false",
    ]
