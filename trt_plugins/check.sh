#!/usr/bin/env bash
# Builds, tests and times the GPU path on this machine's GPU. Arguments go to CMake.
# See docs/gpu.md.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD:$PWD/training:$PWD/export${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1

# Without these, the tests that matter would be skipped and the check would seem to pass.
for tool in nvcc compute-sanitizer nvidia-smi; do
    command -v "$tool" >/dev/null || { echo "error: $tool is not on PATH." >&2; exit 1; }
done

AFMGRAPH_PLUGINS=$(mktemp -d)
export AFMGRAPH_PLUGINS
trap 'rm -rf "$AFMGRAPH_PLUGINS"' EXIT
cmake -S trt_plugins -B "$AFMGRAPH_PLUGINS" -DCMAKE_CUDA_ARCHITECTURES=native "$@" >/dev/null
cmake --build "$AFMGRAPH_PLUGINS" --parallel --target all test_on_device >/dev/null

# The benchmark fails if PyTorch sees no GPU. Its figures are of use even if a test fails.
status=0
tests=(tests/gpu/test_peak_finder.py tests/gpu/test_programs.py)
if python3 -c "import tensorrt" 2>/dev/null; then
    tests+=(tests/gpu/test_tensorrt.py)
else
    echo "TensorRT is not installed, so no engine is checked."
fi
python3 -m pytest -q --tb=short -k on_gpu "${tests[@]}" || status=1
python3 benchmarks/gpu.py || status=1
exit $status
