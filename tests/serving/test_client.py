import numpy as np
import pytest
from typer.testing import CliRunner

from afmgraph import Scan
from afmgraph.cli import app
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph.errors import InputError, ServerError
from afmgraph_client import Client
from afmgraph_client import client as client_module
from serving.launching import reserved_ports

EMPTY = Scan(np.zeros((1, 32, 32)), 0.125, [0])


@pytest.fixture
def reserved():
    """A socket that holds a port, and its address."""
    with reserved_ports() as (holder, _):
        yield holder, f"127.0.0.1:{holder.getsockname()[1]}"


def test_an_unreachable_server_is_named(reserved):
    _, address = reserved
    with (
        Client(address) as client,
        pytest.raises(ServerError, match=f"{address} cannot be reached"),
    ):
        client.predict(EMPTY)
    result = CliRunner().invoke(app, ["predict", str(DEMO_SCAN), "--server", address])
    assert result.exit_code == 1
    assert "afmgraph serve" in result.stderr


@pytest.mark.parametrize(("byte_limit", "sent"), [(2**28, 8), (3 * EMPTY.df.nbytes, 3), (1, 1)])
def test_a_silent_server_gets_few_scans_and_a_deadline(reserved, monkeypatch, byte_limit, sent):
    holder, address = reserved
    holder.listen()
    monkeypatch.setattr(client_module, "MAX_BYTES_IN_FLIGHT", byte_limit)
    scans = iter(100 * [EMPTY])
    with Client(address, timeout=0.2) as client, pytest.raises(ServerError, match=r"within 0\.2 s"):
        client.predict_many(scans)
    assert len(list(scans)) == 100 - sent - 1  # one more was read, and waited for room


def test_a_web_proxy_is_not_used(server, reserved, monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://{reserved[1]}")
    monkeypatch.setenv("no_grpc_proxy", "")
    with Client(server.address) as client:
        assert client.predict(EMPTY).elements == ()


def test_an_unknown_model_is_bad_input(server):
    with Client(server.address, "x") as client, pytest.raises(InputError, match="offers: random"):
        client.predict(EMPTY)


def test_no_scans_give_no_graphs(client):
    assert client.predict_many([]) == []


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(ServerError, match="closed"):
        client.predict(EMPTY)


@pytest.mark.parametrize(
    "address", ["", "localhost", ":8001", "localhost:0", "localhost:65536", "http://localhost:8001"]
)
def test_an_address_needs_a_host_and_a_port(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        Client(address)


@pytest.mark.parametrize("timeout", [None, 0, -1, np.inf, np.nan])
def test_there_is_always_a_deadline(reserved, timeout):
    with pytest.raises(InputError, match="timeout"):
        Client(reserved[1], timeout=timeout)
