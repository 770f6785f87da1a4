"""A rehearsal, as a user does it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from afmgraph.cli import app
from afmgraph_client.instruments import series

PLAN = ["--start", "1.2", "--lowest", "1", "--step", "0.2"]


def afmgraph(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def started(*arguments, cwd):
    return subprocess.Popen(
        [sys.executable, "-m", "afmgraph", *arguments],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell that runs the tests in the background would pass on that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(process, words):
    said = ""
    while words not in said:
        line = process.stderr.readline()
        assert line, said
        said += line


@pytest.mark.slow
def test_a_rehearsal_with_ctrl_c_in_its_second_frame(tmp_path):
    options = ["--frame-seconds", "3", "--drift", "0", "0", "0"]
    with started("microscope", "c1ccccc1", *options, cwd=tmp_path) as microscope:
        try:
            _, *command = microscope.stdout.readline().split()
            with started(*command, "--execute", cwd=tmp_path) as run:
                wait_for(run, "Frame 2 of 5")
                wait_for(microscope, "Scanning at a height of +1.60 Å and 0 V")
                run.send_signal(signal.SIGINT)
                wait_for(run, "holds 1 frame(s). The feedback is on at the reference spot.")
                assert run.wait(60) == 130
            # Only a microscope in its first state passes a dry run.
            assert afmgraph(*command[:2], "--out-dir", tmp_path / "next", *PLAN).exit_code == 0
        finally:
            microscope.send_signal(signal.SIGINT)
        wait_for(microscope, "The tip is intact.")
        assert microscope.wait(60) == 0
    folder = tmp_path / "rehearsal"
    assert {path.name for path in folder.iterdir()} == {"frame_001.sxm", "plan.txt", "result.json"}
    again = json.loads(afmgraph("predict", folder, "--json").stdout)
    assert len(again["atoms"]) == len(json.loads((folder / "result.json").read_text())["atoms"])


def test_without_execute_nothing_moves(bench, tmp_path):
    z, address = bench.scope.z, f"127.0.0.1:{bench.server.port}"
    result = afmgraph("acquire", address, "--out-dir", tmp_path / "run", *PLAN)
    assert result.exit_code == 0
    assert "+1.20 +1.00 Å" in result.stdout
    assert "--execute" in result.stderr
    assert (bench.scope.z, bench.scope.switching_off) == (z, None)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("missing", ["--lowest", "--step"])
def test_the_limits_have_no_default(bench, tmp_path, missing):
    index, address = PLAN.index(missing), f"127.0.0.1:{bench.server.port}"
    options = PLAN[:index] + PLAN[index + 2 :]
    result = afmgraph("acquire", address, "--out-dir", tmp_path, *options, "--execute")
    assert result.exit_code == 2
    assert missing[2:] in result.stderr


def test_the_port_has_no_default(tmp_path):
    result = afmgraph("acquire", "127.0.0.1", "--out-dir", tmp_path, *PLAN)
    assert result.exit_code == 2
    assert "is not HOST:PORT" in result.stderr


def test_the_package_needs_no_grpc():
    code = "import sys; sys.modules['grpc'] = None; import afmgraph_client.instruments.simulated"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_the_manuals_script_runs(bench, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "acquire.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(series, "Timing", bench.timing)
    names = {"host": "127.0.0.1", "port": bench.server.port}
    exec(manual.split("```python\n")[1].split("```")[0], names)
    assert names["outcome"].frames == sorted(Path("tonight").glob("*.sxm")) != []
    assert bench.state() == "restored"
