"""Checks that a running server can be reached and answers a scan."""

import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from afmgraph.doctor import Finding, Level
from afmgraph.errors import AfmgraphError, DeadlineError, OverloadedError
from afmgraph.serving.health import check_round_trip, probe_scan
from afmgraph.serving.routing import HEALTH_KEY
from afmgraph_client.connection import ROUTER, Connection, reply_graph
from afmgraph_client.credentials import client_certificate
from afmgraph_client.request import request_tensors

NOTICE = timedelta(days=30)  # before a certificate expires


def check_servers(addresses: list[str], tls: Path | None, timeout: float) -> Iterator[Finding]:
    if tls:
        try:
            yield _expiry(str(tls), client_certificate(tls), "copy this folder again")
        except AfmgraphError as error:
            yield Finding(Level.FIX, str(tls), str(error))
            return
    for address in addresses:
        try:
            yield _prediction(address, tls, timeout)
            if tls:
                yield _expiry(address, _shown_certificate(address, tls, timeout), "restart it")
        except OverloadedError as error:
            # A health check that failed here would take a busy server out of service.
            yield Finding(Level.NOTE, address, f"{error} If this lasts, add a server.")
        except DeadlineError as error:
            yield Finding(Level.FIX, address, f"{error} Check the firewall and the server's log.")
        except (AfmgraphError, OSError) as error:
            yield Finding(Level.FIX, address, str(error))


def _prediction(address: str, tls: Path | None, timeout: float) -> Finding:
    tensors = request_tensors(probe_scan(), key=HEALTH_KEY)
    with closing(Connection(address, timeout, tls)) as connection:
        check_round_trip(connection)
        start = time.perf_counter()
        reply = connection.submit(ROUTER, tensors).result()
        milliseconds = 1000 * (time.perf_counter() - start)
    graph = reply_graph(reply)
    variant = f"{graph.served.variant} ({graph.served.version})" if graph.served else graph.model
    return Finding(Level.OK, address, f"{variant} answered a scan in {milliseconds:.0f} ms.")


def _shown_certificate(address: str, tls: Path, timeout: float) -> x509.Certificate:
    """A server that was not restarted after a renewal still shows its old certificate."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    context = ssl.create_default_context(cafile=tls / "ca.pem")
    context.load_cert_chain(tls / "client.pem", tls / "client.key")
    context.set_alpn_protocols(["h2"])
    with (
        socket.create_connection((host, int(port)), timeout) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return x509.load_der_x509_certificate(secure.getpeercert(binary_form=True) or b"")


def _expiry(subject: str, certificate: x509.Certificate, step: str) -> Finding:
    end = certificate.not_valid_after_utc
    text = f"The certificate lasts until {end:%Y-%m-%d}."
    if end - datetime.now(UTC) > NOTICE:
        return Finding(Level.OK, subject, text)
    return Finding(Level.NOTE, subject, f"{text} Renew with `afmgraph certificates`, and {step}.")
