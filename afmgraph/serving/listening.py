"""Where a server listens, and the rule that only mutual TLS may leave the machine."""

import ipaddress
import secrets
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from afmgraph.errors import InputError, ServerError

LOOPBACK = "127.0.0.1"
CONTAINER_MARKS = Path("/.dockerenv"), Path("/run/.containerenv")


@dataclass(frozen=True)
class Listening:
    port: int  # gRPC; metrics take the next one
    host: str = LOOPBACK
    metrics_host: str = LOOPBACK
    tls: Path | None = None  # a folder from `afmgraph certificates`
    published_on: str | None = None  # where a container's engine publishes the port

    @property
    def address(self) -> str:
        """HOST:PORT for a client on this machine."""
        return f"{_reachable(self.host)}:{self.port}"

    @property
    def metrics_url(self) -> str:
        return f"http://{_reachable(self.metrics_host)}:{self.port + 1}/metrics"

    @property
    def own_client(self) -> Path | None:
        """The certificate with which the launcher checks its server."""
        return self.tls and self.tls / "clients" / "local"

    def check(self) -> None:
        """Raise unless it is safe and possible to listen like this."""
        if not 0 < self.port < 65535:
            raise InputError(
                f"The port must be from 1 to 65534, not {self.port}: metrics use the next one."
            )
        if self.published_on and not any(mark.exists() for mark in CONTAINER_MARKS):
            raise InputError("--published-on is only for a server inside a container. Use --host.")
        public = self.published_on or self.host
        if self.tls:
            _check_certificates(self.tls)
        elif not _parse(public).is_loopback:
            raise InputError(
                f"Other machines can reach {public}, so it needs mutual TLS. Make certificates "
                "with `afmgraph certificates`, and add --tls DIR."
            )
        if _parse(self.metrics_host).version != 4:
            raise InputError("Triton serves metrics on IPv4 only. Give another --metrics-host.")
        _check_port(self.host, self.port, "gRPC")
        _check_port(self.metrics_host, self.port + 1, "metrics")

    def triton_options(self) -> list[str]:
        options = [
            f"--grpc-address={_literal(self.host)}",
            f"--grpc-port={self.port}",
            "--reuse-grpc-port=false",
            # Clients ping during a call, to notice a frozen server. Triton would hang up on that.
            "--grpc-http2-max-ping-strikes=0",
            "--grpc-http2-min-recv-ping-interval-without-data=1000",
            # These calls need a header that no client has. Other users can read it from the
            # command line, but HTTP/2 cannot carry a name with capitals.
            "--grpc-restricted-protocol=model-repository,shared-memory,trace,logging:"
            f"CLOSED={secrets.token_hex()}",
            f"--metrics-address={_literal(self.metrics_host)}",
            f"--metrics-port={self.port + 1}",
            "--allow-http=false",
            "--allow-vertex-ai=false",
        ]
        if self.tls:
            folder = self.tls.absolute()
            options += [
                "--grpc-use-ssl=true",
                "--grpc-use-ssl-mutual=true",
                f"--grpc-root-cert={folder / 'ca.pem'}",
                f"--grpc-server-cert={folder / 'server.pem'}",
                f"--grpc-server-key={folder / 'server.key'}",
            ]
        return options


def _parse(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(LOOPBACK if host == "localhost" else host.strip("[]"))
    except ValueError as error:
        raise InputError(
            f"{host!r} is not an IP address. Give one of this machine's, or 0.0.0.0 for all."
        ) from error


def _literal(host: str) -> str:
    address = _parse(host)
    return f"[{address}]" if address.version == 6 else str(address)


def _reachable(host: str) -> str:
    return LOOPBACK if _parse(host).is_unspecified else _literal(host)


def _check_certificates(folder: Path) -> None:
    """Triton would take a missing file for an empty one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_verify_locations(folder / "ca.pem")
        context.load_cert_chain(folder / "server.pem", folder / "server.key", password="")
    except OSError as error:
        raise InputError(
            f"{folder} has no usable ca.pem, server.pem and server.key ({error.strerror}). "
            "Make them with `afmgraph certificates`."
        ) from error


def _check_port(host: str, port: int, use: str) -> None:
    address = _parse(host)
    with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as trial:
        # This overlooks the closed connections of an earlier run. Unlike SO_REUSEPORT, which
        # gRPC servers set by default, it does not share the port with a listener.
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((str(address), port))
        except OSError as error:
            raise ServerError(
                f"Port {port} cannot be used for {use}: {error.strerror}. Check that {address} is "
                "this machine's, or choose another --port N; the server takes N and N + 1."
            ) from error
