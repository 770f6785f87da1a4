import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from afmgraph.plugins import VARIABLE

SOURCES = Path(__file__).parents[2] / "trt_plugins"


def cmake(*arguments):
    done = subprocess.run(["cmake", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds a CMake target and returns the build's folder, or skips if its tools are missing.

    The folder is that of AFMGRAPH_PLUGINS, if it is set.
    """
    if not (shutil.which("cmake") and shutil.which("c++")):
        pytest.skip("needs CMake and a C++ compiler")
    folder = Path(os.environ.get(VARIABLE) or tmp_path_factory.mktemp("plugins"))
    if not os.environ.get(VARIABLE):
        gpus = "native" if torch.cuda.is_available() else "80"
        cmake("-S", SOURCES, "-B", folder, f"-DCMAKE_CUDA_ARCHITECTURES={gpus}")
    targets = cmake("--build", folder, "--target", "help")

    def build_target(target):
        if target not in targets:
            pytest.skip(f"{target} needs nvcc or TensorRT's headers; see docs/gpu.md")
        cmake("--build", folder, "--target", target)
        return folder

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, str(folder))
        yield build_target


@pytest.fixture(scope="session")
def cpu(build):
    build("afmgraph_peaks_cpu")
    return "cpu"


@pytest.fixture(scope="session")
def cuda(request):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    request.getfixturevalue("build")("afmgraph_peaks_cuda")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"], ids=["on_host", "on_gpu"])
def device(request):
    """trt_plugins/check.sh runs the tests that have `on_gpu` in their names."""
    return request.getfixturevalue(request.param)
