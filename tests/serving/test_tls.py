"""`afmgraph certificates`, and the real server with them."""

import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from tritonclient.grpc import service_pb2, service_pb2_grpc
from typer.testing import CliRunner

from afmgraph import predict_properties
from afmgraph.cli import app
from afmgraph.errors import InputError, TlsError, UnreachableError
from afmgraph.serving.authority import Authority, host_names, private_key
from afmgraph.serving.certificates import make_certificates
from afmgraph.serving.health import check_round_trip, probe_scan
from afmgraph_client import Client
from afmgraph_client.connection import Connection
from afmgraph_client.credentials import PEM, read_certificate, read_key
from properties.specimens import PHENOL, scanned
from serving.launching import Launch


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Certificates in "tls" that were renewed, with a client's copy from before in "old"."""
    home = tmp_path_factory.mktemp("Zoë's server")
    make_certificates(home / "tls", ["afm.example"], ["stm1"])
    shutil.copytree(home / "tls/clients/stm1", home / "old")
    make_certificates(home / "tls", days=20)
    return home


@pytest.fixture(scope="module")
def secure(home, tmp_path_factory):
    with Launch(tmp_path_factory.mktemp("secure"), "--tls", str(home / "tls")) as launch:
        launch.wait_until_ready()
        yield launch


def predict(address, tls):
    with Client(address, "y", tls=tls, retries=0) as client:
        return client.predict(probe_scan())


def answers(address, authority, holder=None):
    """Whether a plain gRPC client that trusts the server gets an answer, as `holder` or nobody."""
    own = [(holder.with_suffix(end)).read_bytes() for end in (".key", ".pem")] if holder else []
    credentials = grpc.ssl_channel_credentials(authority.read_bytes(), *own)
    with grpc.secure_channel(address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        return stub.ServerLive.future(service_pb2.ServerLiveRequest(), 60).exception() is None


def expired_client(home, folder):
    Authority(read_key(home / "tls/ca.key"), datetime.now(UTC) - timedelta(1)).issue_client(folder)
    return folder


def test_clients_from_before_and_after_a_renewal_are_served(secure, home):
    make_certificates(home / "tls", clients=["new"])  # while the server runs
    for folder in "old", "tls/clients/stm1", "tls/clients/new":
        assert predict(f"localhost:{secure.port}", home / folder).served.variant == "y"


def test_properties_need_the_same_certificates(secure, home):
    graph = scanned(PHENOL)
    with Client(secure.address, tls=home / "old") as client:
        assert client.properties(graph, "qm9") == predict_properties(graph, "qm9")
    with Client(secure.address, retries=0) as client, pytest.raises(UnreachableError):
        client.properties(graph)


def test_only_its_own_clients_are_answered(secure, home, tmp_path):
    make_certificates(tmp_path / "foreign")
    authority = home / "tls/ca.pem"
    assert answers(secure.address, authority, home / "old/client")
    assert not answers(secure.address, authority)
    assert not answers(secure.address, authority, tmp_path / "foreign/clients/local/client")
    assert not answers(secure.address, authority, expired_client(home, tmp_path / "x") / "client")
    assert not answers(secure.address, authority, home / "tls/server")


def test_a_client_without_tls_is_told_of_it(secure):
    with pytest.raises(UnreachableError, match="If it uses TLS"):
        predict(secure.address, None)


def test_a_client_refuses_a_foreign_server_and_one_without_tls(secure, server, tmp_path):
    make_certificates(tmp_path / "foreign")
    for launch, cause in (secure, "does not vouch"), (server, "does not use TLS"):
        with pytest.raises(TlsError, match=cause):
            predict(launch.address, tmp_path / "foreign/clients/local")


def test_the_server_has_only_the_names_that_it_was_given(secure, home):
    with closing(Connection(secure.address, 60, home / "old", "afm.example")) as connection:
        check_round_trip(connection)
    with (
        closing(Connection(secure.address, 60, home / "old", "other.example")) as connection,
        pytest.raises(TlsError, match="--host NAME"),
    ):
        check_round_trip(connection)


def test_the_doctor_sees_a_server_that_was_not_restarted(secure, home):
    result = run("doctor", "--server", secure.address, "--tls", home / "old")
    assert result.exit_code == 0
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok", "ok", "note"]
    assert "restart it" in result.stdout


def test_a_folder_that_went_through_notepad_still_works(secure, home, tmp_path):
    for file in (home / "old").iterdir():
        (tmp_path / file.name).write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert run("doctor", "--server", secure.address, "--tls", tmp_path).exit_code == 0


def test_a_client_says_what_is_wrong_with_its_folder(home, tmp_path):
    def refusal(folder):
        with pytest.raises((InputError, TlsError)) as raised:
            Client(tls=folder)
        return str(raised.value)

    assert "DIR/clients/NAME" in refusal(home / "tls")
    assert "valid only from" in refusal(expired_client(home, tmp_path / "expired"))
    copy = shutil.copytree(home / "old", tmp_path / "copy")
    shutil.copy(home / "tls/clients/local/client.key", copy)
    assert "does not belong" in refusal(copy)
    (copy / "client.key").write_text("")
    assert "client.key: The file is truncated" in refusal(copy)


def test_keys_are_private_and_a_renewal_keeps_them_and_the_names(tmp_path):
    folder = tmp_path / "tls"
    options = "--host", "AFM.example", "--host", "192.0.2.7", "--client", "STM1", "--days", 1
    assert run("certificates", folder, *options).exit_code == 0
    before = contents(folder)
    assert run("certificates", folder).exit_code == 0
    after = contents(folder)

    assert {path.suffix for path in after if before[path] != after[path]} == {".pem"}
    assert {path.stat().st_mode & 0o777 for path in folder.rglob("*.key")} == {0o600}
    assert folder.stat().st_mode & 0o777 == 0o700
    names = host_names(read_certificate(folder / "server.pem"))
    assert names == ["localhost", "127.0.0.1", "::1", "afm.example", "192.0.2.7"]
    for file in "server.pem", "clients/stm1/client.pem", "clients/local/client.pem":
        assert (read_certificate(folder / file).not_valid_after_utc - datetime.now(UTC)).days == 729


def test_a_copy_without_the_authority_is_left_alone(home, tmp_path):
    copy = shutil.copytree(home / "tls", tmp_path / "copy", ignore=shutil.ignore_patterns("ca.key"))
    before = contents(copy)
    result = run("certificates", copy)
    assert (result.exit_code, contents(copy)) == (2, before)
    assert "no ca.key" in result.stderr


@pytest.mark.parametrize(
    "option",
    [
        *(f"--host={host}" for host in ("", "0.0.0.0", "a.example:8001", "10.0.0", "*.x", "zoë")),
        *(f"--client={name}" for name in ("", "..", "a/b", "a b", 64 * "a")),
        "--days=0",
    ],
)
def test_a_bad_option_makes_nothing(tmp_path, option):
    assert run("certificates", tmp_path / "tls", option).exit_code == 2
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["ca.pem", "server.pem", "clients/local/client.pem"])
def test_a_renewal_replaces_no_file_of_the_users(tmp_path, name):
    make_certificates(tmp_path)
    (tmp_path / ".gitignore").write_text("*.key\n")
    make_certificates(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "*.key\n"

    # A chain, with a certificate from elsewhere behind afmgraph's own.
    key, other = private_key(tmp_path / "ca.key"), x509.Name.from_rfc4514_string("CN=University")
    now = datetime.now(UTC)
    foreign = x509.CertificateBuilder(other, other, key.public_key(), 1, now, now + timedelta(1))
    with (tmp_path / name).open("ab") as file:
        file.write(foreign.sign(key, hashes.SHA256()).public_bytes(PEM))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.pem")}
    with pytest.raises(InputError, match="not written by afmgraph"):
        make_certificates(tmp_path)
    assert {path: path.read_bytes() for path in before} == before
