"""Reading a client's folder of certificates. gRPC itself gives no reason for refusing one."""

from datetime import UTC, datetime
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from afmgraph.errors import InputError, TlsError
from afmgraph.formats.files import decoding, naming

Key = ec.EllipticCurvePrivateKey

PEM = serialization.Encoding.PEM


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


def key_text(key: Key) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def read_key(path: Path) -> Key:
    with naming(path), decoding("a key from `afmgraph certificates`"):
        key = serialization.load_pem_private_key(path.read_bytes(), None)
        if not isinstance(key, Key):
            raise ValueError("it is no elliptic-curve key")
        return key


def read_certificate(path: Path) -> x509.Certificate:
    with naming(path), decoding("a PEM certificate"):
        return x509.load_pem_x509_certificate(path.read_bytes())
