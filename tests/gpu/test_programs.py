"""What trt_plugins compiles, and the test programs in trt_plugins/tests."""

import ctypes
import shutil
import subprocess

import pytest


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_nvcc_compiles_the_kernels(build):
    library = ctypes.CDLL(str(build("afmgraph_peaks_cuda") / "libafmgraph_peaks_cuda.so"))
    assert library.afmgraph_peaks_workspace(1, 128, 128, 512) < 6e6


def test_the_passes_run_in_any_order_under_the_hosts_sanitizers(build):
    passes(build("test_on_host") / "test_on_host")


def test_tensorrts_registry_loads_the_plugin_and_round_trips_its_fields(build):
    passes(build("test_in_registry") / "test_in_registry")


# The kernels use no shared memory and no barrier, which leaves the other two tools nothing to do.
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "initcheck"])
def test_on_gpu_compute_sanitizer_is_clean(cuda, build, tool):
    program = build("test_on_device") / "test_on_device"
    passes("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", program)
