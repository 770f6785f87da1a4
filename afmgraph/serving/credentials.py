"""Reading a client's folder of certificates. gRPC itself gives no reason for refusing one."""

from datetime import UTC, datetime
from pathlib import Path

import grpc
from cryptography import x509

from afmgraph.errors import InputError, TlsError
from afmgraph.serving.authority import PEM, key_text, read_certificate, read_key


def client_certificate(folder: Path) -> x509.Certificate:
    """The certificate in a client's folder, if it is valid now."""
    path = folder / "client.pem"
    if not path.is_file():
        raise InputError(
            f"{folder} has no client.pem. Give a client's folder: "
            "`afmgraph certificates DIR --client NAME` makes DIR/clients/NAME."
        )
    certificate = read_certificate(path)
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start <= datetime.now(UTC) <= end:
        raise TlsError(
            f"{path} is valid only from {start:%Y-%m-%d} to {end:%Y-%m-%d}. Check this machine's "
            "clock, or renew with `afmgraph certificates` and copy the client's folder again."
        )
    return certificate


def client_credentials(folder: Path) -> grpc.ChannelCredentials:
    certificate, key = client_certificate(folder), read_key(folder / "client.key")
    if key.public_key() != certificate.public_key():
        raise InputError(
            f"{folder}: client.key does not belong to client.pem. Copy the whole folder again."
        )
    authority = read_certificate(folder / "ca.pem")
    return grpc.ssl_channel_credentials(
        authority.public_bytes(PEM), key_text(key), certificate.public_bytes(PEM)
    )
