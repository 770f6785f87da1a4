"""Real builders: TensorRT-RTX needs no GPU but takes no plugin, and TensorRT needs a GPU."""

import onnx
import pytest

from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph_export.engines import open_tensorrt
from afmgraph_export.engines.builder import build_engine, detector_profiles, step_profiles
from afmgraph_export.engines.export import checked_engines, export_engines
from afmgraph_export.engines.fused import fused_detector
from gpu.stand_in import without_plugin

BUNDLE = read_bundle(SHIPPED_BUNDLE)


@pytest.fixture(scope="module")
def rtx():
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    return trt, trt.Logger(trt.Logger.WARNING)


def test_tensorrt_rtx_builds_the_detector_around_the_plugin(rtx):
    sizes = {}
    for precision in ("fp32", "fp16"):
        _, model = without_plugin(fused_detector(BUNDLE, precision))
        profiles = [{**sizes, "N": (8, 512, 2048)} for sizes in detector_profiles()]
        sizes[precision] = len(build_engine(*rtx, model, profiles, "detect"))
    assert len(BUNDLE.files["detect.onnx"]) / 2 < sizes["fp16"] < 0.8 * sizes["fp32"]


def test_tensorrt_rtx_builds_the_step_network(rtx):
    content = BUNDLE.files["step-random.onnx"]
    plan = build_engine(*rtx, onnx.load_from_string(content), step_profiles(12), "step")
    assert len(plan) > len(content)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_on_gpu_engines_pass_the_check_when_built_and_when_loaded(cuda, build, tmp_path, precision):
    pytest.importorskip("tensorrt")
    build("afmgraph_tensorrt")
    toolkit = open_tensorrt()
    export_engines(BUNDLE, tmp_path / "out", precision, toolkit)
    assert checked_engines(read_bundle(tmp_path / "out"), tmp_path, toolkit) == tmp_path / "out"
