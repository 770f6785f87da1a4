"""Making and renewing the folder of certificates for mutual TLS.

    ca.pem  ca.key  server.pem  server.key  clients/NAME/{ca.pem, client.pem, client.key}

A key is never replaced. So certificates from before and after a renewal accept each other, and a
run that is cut short leaves no certificate beside the wrong key.
"""

import ipaddress
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, make_folder
from afmgraph.serving.authority import Authority, host_names, is_own, private_key
from afmgraph_client.credentials import read_certificate

LOCAL_CLIENT = "local"  # for the server's own health checks
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
DAYS = 730
MAX_DAYS = 3650

_LABEL = r"[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?"


class Issued(NamedTuple):
    """What the folder's certificates now cover."""

    hosts: list[str]
    clients: list[str]
    expiry: datetime


def make_certificates(
    folder: PathLike, hosts: Iterable[str] = (), clients: Iterable[str] = (), days: int = DAYS
) -> Issued:
    """Renew every certificate in `folder`, which may be new, and add these hosts and clients."""
    folder = Path(folder)
    if not 0 < days <= MAX_DAYS:
        raise InputError(f"Certificates can last from 1 to {MAX_DAYS} days, not {days}.")
    hosts, clients = list(hosts), [_checked_client(name) for name in clients]
    if (folder / "server.pem").is_file():
        hosts = host_names(read_certificate(folder / "server.pem")) + hosts
    addresses = list(dict.fromkeys(map(_address, [*LOCAL_HOSTS, *hosts])))
    known = [key.parent.name for key in folder.glob("clients/*/client.key")]
    clients = sorted({LOCAL_CLIENT, *known, *clients})

    _claim(folder)
    expiry = datetime.now(UTC) + timedelta(days)
    authority = Authority(private_key(folder / "ca.key"), expiry)
    own = [
        folder / "clients" / name / file for name in clients for file in ("ca.pem", "client.pem")
    ]
    for path in folder / "ca.pem", folder / "server.pem", *own:
        if path.exists() and not is_own(path):
            raise InputError(
                f"{path}: This was not written by afmgraph, so it is not replaced. "
                "Move it, or give a new folder."
            )
    if not (folder / ".gitignore").exists():
        with atomic_path(folder / ".gitignore") as temporary:
            temporary.write_text("*\n")
    authority.write_own(folder / "ca.pem")
    authority.issue_server(folder, addresses)
    for name in clients:
        authority.issue_client(folder / "clients" / name)
    return Issued([str(address.value) for address in addresses], clients, expiry)


def _claim(folder: Path) -> None:
    """A new authority in a copy that lacks the key of the old one would lock every client out."""
    make_folder(folder)
    if not (folder / "ca.key").exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty and has no ca.key. To renew, give the folder in which the "
            "certificates were made. To start anew, give a new folder."
        )
    folder.chmod(0o700)


def _checked_client(name: str) -> str:
    # Lower case, since Windows and macOS do not tell the folders' capitals apart.
    if not re.fullmatch(_LABEL, name.lower()):
        raise InputError(
            f"{name!r} cannot name a client. Use up to 63 letters and digits, with - or _ between."
        )
    return name.lower()


def _address(host: str) -> x509.GeneralName:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        name = host.lower()
        if len(name) < 254 and re.fullmatch(rf"({_LABEL}\.)*(?![0-9]+$){_LABEL}", name):
            return x509.DNSName(name)
    else:
        if not address.is_unspecified and "%" not in host:
            return x509.IPAddress(address)
    raise InputError(
        f"{host!r} cannot name a server. Give the host name or IP address that clients call, "
        "without a port."
    )
