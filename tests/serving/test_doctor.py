import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from afmgraph.cli import app
from afmgraph.errors import OverloadedError
from serving.launching import reserved_ports

INSTALLATION = "afmgraph.doctor.installation"


def doctor(*options):
    """The exit status, and each finding by its subject."""
    result = CliRunner().invoke(app, ["doctor", *options], catch_exceptions=False)
    lines = result.stdout.replace("\n      ", " ").splitlines()
    return result.exit_code, {line.split()[1].rstrip(":"): line for line in lines}


@pytest.fixture(autouse=True)
def sound_machine(monkeypatch):
    """Whatever /dev/shm the tests run with, and without the slow look at every package."""
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**31))
    monkeypatch.setattr(metadata, "packages_distributions", dict)


def test_a_sound_installation_passes():
    status, findings = doctor()
    assert status == 0
    assert list(findings) == ["afmgraph", "predict", "client", "serve"]
    assert all(line.startswith("ok") for line in findings.values())


def test_a_base_install_on_windows_passes(monkeypatch):
    monkeypatch.setitem(sys.modules, "tritonclient", None)
    monkeypatch.setattr("platform.system", lambda: "Windows")
    status, findings = doctor()
    assert status == 0
    assert findings["client"].startswith("note")
    assert ".[client]" in findings["client"]
    assert "needs Linux" in findings["serve"]


@pytest.mark.parametrize(
    ("target", "value", "subject", "advice"),
    [
        (f"{INSTALLATION}.np", SimpleNamespace(__version__="2.3.0"), "serve", "numpy<2"),
        (f"{INSTALLATION}.DEMO_SCAN", "missing.npz", "predict", "--force-reinstall"),
        (
            "importlib.metadata.packages_distributions",
            lambda: {"onnxruntime": ["onnxruntime", "onnxruntime-gpu"]},
            "predict",
            "pip uninstall onnxruntime onnxruntime-gpu",
        ),
    ],
)
def test_a_fault_comes_with_its_remedy(monkeypatch, target, value, subject, advice):
    monkeypatch.setattr(target, value)
    status, findings = doctor()
    assert status == 1
    assert [name for name, line in findings.items() if line.startswith("FIX")] == [subject]
    assert advice in findings[subject]


def test_little_shared_memory_is_noted(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**26))
    status, findings = doctor()
    assert status == 0
    assert "64 MiB" in findings["serve"]


def test_each_server_is_checked(server):
    assert doctor("--server", server.address)[0] == 0
    with reserved_ports() as holders:
        holders[1].listen()
        down, silent = (f"127.0.0.1:{holder.getsockname()[1]}" for holder in holders)
        status, findings = doctor("--server", f"{down},{server.address}")
        assert status == 1
        assert "afmgraph serve" in findings[down]
        assert "answered a scan" in findings[server.address]
        status, findings = doctor("--server", silent, "--timeout", "0.2")
        assert status == 1
        assert "within 0.2 s" in findings[silent]


def test_a_busy_server_is_not_a_sick_one(server, monkeypatch):
    def refuse(*_):
        raise OverloadedError("It is overloaded.")

    monkeypatch.setattr("afmgraph_client.connection.Connection.submit", refuse)
    status, findings = doctor("--server", server.address)
    assert status == 0
    assert "add a server" in findings[server.address]


def test_asking_a_server_needs_no_module_that_windows_lacks():
    code = (
        "import sys; sys.modules.update(fcntl=None, resource=None, termios=None)\n"
        "import afmgraph.doctor.server, afmgraph.serving.certificates, afmgraph_client"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
