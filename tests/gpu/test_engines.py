"""Exporting and checking engines, with a stand-in for TensorRT."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from afmgraph import InputError, load_model
from afmgraph.cli import app
from afmgraph.errors import BundleError, ExportError
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph.reconstruct.engines import largest_batch, listed_points
from afmgraph.reconstruct.tiles import tiles
from afmgraph.serving.engines import Engines
from afmgraph_export import engines, export_bundle
from afmgraph_export.engines.export import checked_engines, export_engines
from afmgraph_export.engines.record import read_engines
from export.toy import toy_checkpoint
from gpu.stand_in import StandIn


@pytest.fixture(scope="module")
def toy(cpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    export_bundle(toy_checkpoint(["y"]), folder)
    return read_bundle(folder)


@pytest.fixture
def exported(toy, tmp_path):
    export_engines(toy, tmp_path / "out", "fp32", StandIn())
    return tmp_path / "out"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_command_writes_a_bundle_with_checked_engines(cpu, tmp_path, monkeypatch, precision):
    monkeypatch.setattr(engines, "open_tensorrt", StandIn)
    arguments = ["export", "--tensorrt", "--precision", precision, "-o", str(tmp_path)]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    assert load_model(tmp_path).manifest == read_bundle(SHIPPED_BUNDLE).manifest
    record, plans = read_engines(read_bundle(tmp_path), StandIn().machine)
    assert record.precision == precision
    assert set(plans) == {"detect.plan", "step-random.plan", "step-y.plan", "step-z.plan"}
    assert (tmp_path / "detect-points.onnx").read_bytes() == plans["detect.plan"]


def change(name, how):
    return lambda outputs: name in outputs and outputs.update({name: how(outputs[name])})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (change("counts", lambda counts: counts.clip(1) - 1), "1 of .* are missing"),
        (change("counts", lambda counts: counts + 1), "1 are extra"),
        (change("counts", lambda counts: counts * (len(counts) == 1)), "missing"),
        (change("points", lambda points: points + np.array([0, 0, 0.01])), "Å off"),
        (change("points", lambda points: points * np.nan), "NaN"),
        (change("features", lambda features: 1.01 * features), "features of"),
        (change("bond_logits", lambda logits: logits * np.nan), "step-y.plan's bond logits"),
    ],
)
def test_a_disagreement_fails_the_export(toy, tmp_path, fault, message):
    with pytest.raises(ExportError, match=message):
        export_engines(toy, tmp_path / "out", "fp32", StandIn(fault))
    assert not list(tmp_path.iterdir())


def test_a_model_that_finds_nothing_cannot_pass(cpu, tmp_path):
    blind = toy_checkpoint(["y"])
    blind.networks.detector.profile *= 0
    export_bundle(blind, tmp_path)
    with pytest.raises(ExportError, match="nothing can be checked"):
        export_engines(read_bundle(tmp_path), tmp_path, "fp32", StandIn())


def test_engines_for_another_machine_are_refused(exported):
    for other in (StandIn(tensorrt="10.16"), StandIn(gpu="T4")):
        with pytest.raises(BundleError, match=r"built for TensorRT 11\.0 on No GPU") as refusal:
            checked_engines(read_bundle(exported), exported / "cache", other)
        assert f"this is {other.machine}" in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("manifest.json", lambda text: text.replace(b"0.9", b"0.6"), "another peak_score"),
        ("detect.plan", lambda plan: plan[:-1], "damaged"),
        ("tensorrt.json", lambda text: text[:-9], "cannot read"),
        ("tensorrt.json", lambda text: text.replace(b": 1,", b": 2,"), "another release"),
    ],
)
def test_stale_or_damaged_engines_are_refused(exported, name, edit, message):
    (exported / name).write_bytes(edit((exported / name).read_bytes()))
    with pytest.raises(BundleError, match=f"{message}.*afmgraph export --tensorrt"):
        read_engines(read_bundle(exported), StandIn().machine)


def test_a_new_export_takes_the_old_engines_away(exported):
    assert json.loads((exported / "tensorrt.json").read_text())["machine"]["gpu"] == "No GPU"
    export_bundle(toy_checkpoint(["z"]), exported)
    assert {path.suffix for path in exported.iterdir()} == {".onnx", ".json"}
    assert not (exported / "tensorrt.json").exists()


def test_a_cache_builds_once_for_each_machine_and_checks_every_time(toy, tmp_path):
    first, again, other = StandIn(), StandIn(), StandIn(gpu="T4")
    folder = checked_engines(toy, tmp_path, first)
    assert checked_engines(toy, tmp_path, again) == folder != checked_engines(toy, tmp_path, other)
    assert (first.built, again.built, other.built) == (2, 0, 2)
    with pytest.raises(ExportError, match="missing"):
        checked_engines(toy, tmp_path, StandIn(change("counts", np.zeros_like)))


def test_the_server_gets_its_plans_from_the_builders_process(toy, tmp_path, monkeypatch):
    script = (
        f"import runpy, sys; sys.path.append({str(Path(__file__).parents[1])!r});"
        "import afmgraph_export.engines as engines, gpu.stand_in;"
        "engines.open_tensorrt = gpu.stand_in.StandIn;"
        "runpy.run_module('afmgraph_export.engines', run_name='__main__')"
    )
    monkeypatch.setattr("afmgraph.serving.engines.COMMAND", [sys.executable, "-c", script])
    plans = Engines(tmp_path / "Zoë's engines").plans(toy)
    assert plans["step-y.onnx"] == toy.files["step-y.onnx"]
    assert b"AfmgraphPeaks" in plans["detect.onnx"]


def test_an_untileable_model_is_refused(toy, tmp_path):
    whole = replace(toy, manifest=toy.manifest.model_copy(update={"tileable": False}))
    with pytest.raises(InputError, match="bounded size"):
        export_engines(whole, tmp_path, "fp32", StandIn())


def test_every_tile_fits_a_profile():
    for side in range(16, 2417, 16):
        for y, _ in tiles(side, 16):
            assert largest_batch(y.seen.stop - y.seen.start, 16) >= 1


def test_an_overflow_is_an_error():
    lists = {"points": np.zeros((2, 8, 3)), "features": np.zeros((2, 8, 5))}
    assert [len(p) for p, _ in listed_points({**lists, "counts": np.array([[8], [0]])})] == [8, 0]
    with pytest.raises(InputError, match="9 peaks where the GPU's list holds 8"):
        listed_points({**lists, "counts": np.array([[0], [9]])})


def test_without_tensorrt_the_command_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "afmgraph_export.engines.runtime", None)
    result = CliRunner().invoke(app, ["export", "--tensorrt", "-o", str(tmp_path / "out")])
    assert (result.exit_code, ".[tensorrt]" in result.stderr) == (1, True)
    result = CliRunner().invoke(app, ["export", "--precision", "fp16", "-o", str(tmp_path)])
    assert (result.exit_code, "Add --tensorrt" in result.stderr) == (2, True)


def test_engines_need_no_pytorch():
    script = "import sys, afmgraph_export.engines.export; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
