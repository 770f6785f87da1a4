"""Real builders: TensorRT-RTX needs no GPU, and TensorRT needs one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from afmgraph.errors import ExportError
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph_export.engines import open_tensorrt
from afmgraph_export.engines.builder import (
    build_engine,
    detector_profiles,
    load_plugin,
    step_profiles,
)
from afmgraph_export.engines.export import checked_engines, export_engines
from afmgraph_export.engines.fused import fused_detector
from gpu.stand_in import without_plugin

BUNDLE = read_bundle(SHIPPED_BUNDLE)
SOURCES = Path(__file__).parents[2] / "trt_plugins"

# In a process of its own: the library path is read at the start, and the parser may abort.
BUILD_WITH_PLUGIN = """
import sys
import tensorrt_rtx_bindings as trt
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph_export.engines import builder, fused

builder.load_plugin(trt, sys.argv[1])
logger = trt.Logger(trt.Logger.WARNING)
for precision in "fp32", "fp16":
    model = fused.fused_detector(read_bundle(SHIPPED_BUNDLE), precision)
    plan = builder.build_engine(trt, logger, model, builder.detector_profiles(), "detect")
    print("Built:", len(plan), b"AfmgraphPeaks" in plan)
"""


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


def test_tensorrt_rtx_builds_the_whole_detector_with_the_plugin(rtx, tmp_path):
    headers = os.environ.get("TENSORRT_INCLUDE_DIR")
    if not (headers and shutil.which("nvcc") and shutil.which("cmake")):
        pytest.skip("needs nvcc, CMake, and TensorRT's headers in TENSORRT_INCLUDE_DIR")
    library = Path(sys.modules["tensorrt_rtx_libs"].__file__).with_name("libtensorrt_rtx.so.1")
    # The parser opens it by this name, which the wheel lacks.
    (tmp_path / "libtensorrt_rtx.so").symlink_to(library)
    settings = {"TENSORRT_INCLUDE_DIR": headers, "TENSORRT_LIBRARY": library}
    options = [f"-D{name}={value}" for name, value in settings.items()]
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    for command in (
        ["cmake", "-S", SOURCES, "-B", tmp_path, "-DCMAKE_CUDA_ARCHITECTURES=80", *options],
        ["cmake", "--build", tmp_path, "--target", "afmgraph_tensorrt"],
        [sys.executable, "-c", BUILD_WITH_PLUGIN, tmp_path / "libafmgraph_tensorrt.so"],
    ):
        environment = os.environ | {"LD_LIBRARY_PATH": search}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    full, half = (line.split()[1:] for line in done.stdout.splitlines() if "Built:" in line)
    assert full[1] == half[1] == "True"
    assert int(half[0]) < int(full[0])


def test_a_plugin_that_this_tensorrt_does_not_see_is_explained(rtx, build, tmp_path):
    unregistered = build("afmgraph_peaks_cpu") / "libafmgraph_peaks_cpu.so"
    for library, cause in (unregistered, "not registered"), (tmp_path / "a.so", "cannot be loaded"):
        with pytest.raises(ExportError, match=f"{cause}.*another major version"):
            load_plugin(rtx[0], library)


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
