"""A private certificate authority: keys, X.509 certificates and their files."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from afmgraph.atomic import atomic_path
from afmgraph_client.credentials import PEM, Key, key_text, read_key

_AUTHORITY = "afmgraph authority"
_CLOCK_ERROR = timedelta(days=2)  # an instrument PC's clock may be behind
# Clients keep their copy of ca.pem, which must outlast every renewal of the server's certificate.
_AUTHORITY_MARGIN = timedelta(days=20 * 365)


class Authority:
    """Issues certificates that end at `expiry`. The same key always gives the same authority."""

    def __init__(self, key: Key, expiry: datetime) -> None:
        self._key = key
        self._expiry = expiry
        digest = x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest
        self._name = f"{_AUTHORITY} {digest.hex()[:16]}"
        self._own = self._sign(self._name, key, [], is_authority=True)

    def write_own(self, path: Path) -> None:
        _write(path, self._own)

    def issue_server(self, folder: Path, addresses: list[x509.GeneralName]) -> None:
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        key, names = private_key(folder / "server.key"), x509.SubjectAlternativeName(addresses)
        _write(folder / "server.pem", self._sign("afmgraph server", key, [use, names]))

    def issue_client(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        key = private_key(folder / "client.key")
        _write(folder / "client.pem", self._sign(folder.name, key, [use]))
        self.write_own(folder / "ca.pem")

    def _sign(
        self, name: str, key: Key, extensions: list[x509.ExtensionType], is_authority: bool = False
    ) -> bytes:
        usage = x509.KeyUsage(
            digital_signature=not is_authority,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        builder = (
            x509.CertificateBuilder()
            .subject_name(_common_name(name))
            .issuer_name(_common_name(self._name))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(min(datetime.now(UTC), self._expiry) - _CLOCK_ERROR)
            .not_valid_after(self._expiry + is_authority * _AUTHORITY_MARGIN)
            .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
            .add_extension(usage, critical=True)
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)


def private_key(path: Path) -> Key:
    """The key in this file, which is made if there is none."""
    if not path.exists():
        _write(path, key_text(ec.generate_private_key(ec.SECP256R1())))
    return read_key(path)


def is_own(path: Path) -> bool:
    """Whether an authority of afmgraph issued every certificate in this file."""
    try:
        certificates = x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        return not path.stat().st_size
    return all(
        each.issuer.rfc4514_string().startswith(f"CN={_AUTHORITY} ") for each in certificates
    )


def host_names(certificate: x509.Certificate) -> list[str]:
    """The names and addresses under which a server may show this certificate."""
    return [
        str(name.value)
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    ]


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _write(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.touch(0o600)
        temporary.write_bytes(content)
