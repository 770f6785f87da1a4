"""Starting and stopping. These servers run the tiny bundle that the format's tests keep."""

import os
import platform
import shutil
import signal
import socket
import sys
from contextlib import closing

import numpy as np
import pytest
from tritonclient.grpc import InferenceServerClient
from typer.testing import CliRunner

import afmgraph
from afmgraph.cli import app
from afmgraph.errors import ServerError
from afmgraph.reconstruct.bundle import read_bundle
from afmgraph.serving import listening
from afmgraph.serving.health import check_round_trip
from afmgraph.serving.routing_file import version_of
from afmgraph_client import Client
from afmgraph_client.connection import Connection
from serving.launching import Launch, free_port, reserved_ports
from serving.toys import SPOT_BUNDLE, without_served


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(SPOT_BUNDLE, tmp_path / "Zoë's model")


@pytest.fixture
def launch(tmp_path, bundle):
    with Launch(tmp_path, "--model", bundle.name) as launch:
        launch.wait_until_ready()
        assert launch.processes()
        assert launch.shared_memory()
        yield launch


def refusal(*options, port=None):
    """The status and message of a `serve` that ends before it starts a server."""
    result = CliRunner().invoke(app, ["serve", "--port", str(port or free_port()), *options])
    return result.exit_code, result.stderr


def test_a_bundle_is_served_until_ctrl_c(launch, bundle, scan):
    version = version_of(read_bundle(bundle))
    with InferenceServerClient(launch.address) as raw:
        (stats,) = raw.get_inference_statistics(f"detect-{version}").model_stats
        assert stats.execution_count >= 2  # ready means that each order has run
    with Client(launch.address, "y", fast=True) as client:
        served = client.predict(scan)
    expected = afmgraph.load_model(bundle, order="y", thorough=False).predict(scan)
    assert without_served(served) == without_served(expected)
    os.killpg(launch.process.pid, signal.SIGINT)
    status, said = launch.finish()
    assert (status, said.splitlines()[-1]) == (0, "Stopped.")
    assert not launch.scratch.exists()
    assert launch.leftovers() == []


def test_the_server_ends_with_a_killed_launcher(launch):
    launch.process.kill()
    assert launch.leftovers() == []


def test_a_failed_start_gives_its_cause(tmp_path, bundle, monkeypatch):
    """Only the models import ONNX Runtime, so this also shows that they share our import path."""
    packages = tmp_path / "Zoë's packages"
    packages.mkdir()
    (packages / "onnxruntime.py").write_text("raise ImportError('found the stand-in')")
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
    with Launch(tmp_path, "--model", bundle) as launch:
        status, said = launch.finish()
    assert status == 1
    assert "ImportError: found the stand-in" in said
    assert len(said.splitlines()) == 3
    assert list(launch.temporary.glob("afmgraph*")) == []


def test_garbled_tensors_fail_the_round_trip(server):
    class Garbling(Connection):
        def submit(self, model, tensors):
            """As under NumPy 2, every value becomes the first."""
            sent = tensors["sent"]
            return super().submit(model, {"sent": np.full_like(sent, sent.flat[0])})

    with closing(Garbling(server.address, 60)) as bad, pytest.raises(ServerError, match="numpy<2"):
        check_round_trip(bad)


def test_the_port_of_a_running_server_is_refused(server):
    status, said = refusal(port=server.port)
    assert status == 1
    assert f"Port {server.port} cannot be used for gRPC: Address already in use" in said


def test_a_busy_metrics_port_is_refused():
    with reserved_ports() as (first, second):
        port = first.getsockname()[1]
        first.close()
        second.listen()
        assert f"Port {port + 1} cannot be used for metrics" in refusal(port=port)[1]


def test_a_port_that_its_listener_would_share_is_refused():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        assert "already in use" in refusal(port=listener.getsockname()[1])[1]


@pytest.mark.parametrize("port", [-1, 65535])
def test_a_port_out_of_range_is_bad_input(port):
    status, said = refusal(port=port)
    assert status == 2
    assert "1 to 65534" in said


@pytest.mark.parametrize(
    ("options", "in_container", "message"),
    [
        ("--host 0.0.0.0", False, "needs mutual TLS"),
        ("--host ::", True, "needs mutual TLS"),
        ("--host 0.0.0.0 --published-on 0.0.0.0", True, "needs mutual TLS"),
        ("--host 0.0.0.0 --published-on 127.0.0.1", False, "only for a server inside a container"),
        ("--host lab-pc", False, "not an IP address"),
        ("--tls nowhere", False, "no usable ca.pem"),
        ("--model y --routing r.toml", False, "not both"),
        ("--routing absent.toml", False, "absent.toml cannot be read"),
    ],
)
def test_unsafe_or_unclear_options_are_refused(
    tmp_path, monkeypatch, options, in_container, message
):
    monkeypatch.setattr(listening, "CONTAINER_MARKS", [tmp_path] if in_container else [])
    # Should a refusal ever be missed, nothing may be bound.
    monkeypatch.setattr(listening, "_check_port", lambda *_: pytest.fail("not refused"))
    status, said = refusal(*options.split())
    assert status == 2
    assert message in said


def test_a_container_published_on_loopback_needs_no_tls(tmp_path, monkeypatch):
    monkeypatch.setattr(listening, "CONTAINER_MARKS", [tmp_path])
    monkeypatch.setattr(listening, "_check_port", lambda *_: None)
    inside = listening.Listening(8001, "0.0.0.0", published_on="127.0.0.1")
    inside.check()
    assert {"--grpc-address=0.0.0.0", "--metrics-address=127.0.0.1"} < set(inside.triton_options())


def test_a_folder_without_a_model_is_bad_input(tmp_path):
    status, said = refusal("--model", str(tmp_path))
    assert status == 2
    assert "is not a model" in said


def test_another_platform_is_told_what_is_needed(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    status, said = refusal()
    assert status == 1
    assert "needs Linux on x86_64 with Python 3.11 or 3.12" in said


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pytriton", None)
    status, said = refusal()
    assert status == 1
    assert 'pip install ".[serve]"' in said
