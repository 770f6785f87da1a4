"""TensorRT on this machine's first GPU. Nothing else in the project calls CUDA from Python."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import tensorrt as trt
from cuda.bindings import runtime as cuda

from afmgraph.errors import ExportError
from afmgraph.plugins import plugin_library
from afmgraph_export.engines.builder import Sizes, build_engine, load_plugin
from afmgraph_export.engines.record import Machine

_LOGGER = trt.Logger(trt.Logger.WARNING)


class TensorRT:
    def __init__(self) -> None:
        [gpu] = _call(cuda.cudaGetDeviceProperties, 0)
        self.machine = Machine(
            tensorrt=trt.__version__,
            gpu=gpu.name.decode().rstrip("\0"),
            compute_capability=f"{gpu.major}.{gpu.minor}",
        )
        load_plugin(trt, plugin_library("tensorrt"))

    def build(self, model: onnx.ModelProto, profiles: Sequence[Sizes], name: str) -> bytes:
        return build_engine(trt, _LOGGER, model, profiles, name)

    def load(self, plan: bytes) -> "Engine":
        return Engine(plan)


class Engine:
    """Runs an engine on arrays. It serves the parity check, so it allocates for every call."""

    def __init__(self, plan: bytes) -> None:
        self._runtime = trt.Runtime(_LOGGER)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        _require(self._engine, "load an engine")
        self._context = self._engine.create_execution_context()
        _require(self._context, "take the GPU memory for an engine")
        names = list(map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)))
        self._inputs = [
            name for name in names if self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        ]
        self._outputs = [name for name in names if name not in self._inputs]

    def __call__(self, inputs: Mapping[str, np.ndarray], profile: int) -> dict[str, np.ndarray]:
        context, copy = self._context, cuda.cudaMemcpyKind.cudaMemcpyDefault
        with contextlib.ExitStack() as cleanup:
            [stream] = _call(cuda.cudaStreamCreate)
            cleanup.callback(cuda.cudaStreamDestroy, stream)
            _require(context.set_optimization_profile_async(profile, int(stream)), "set a profile")

            def bind(name: str, array: np.ndarray) -> int:
                [address] = _call(cuda.cudaMalloc, array.nbytes)
                cleanup.callback(cuda.cudaFree, address)
                _require(context.set_tensor_address(name, address), f"bind {name}")
                return address

            for name in self._inputs:
                array = np.ascontiguousarray(inputs[name], self._dtype(name))
                _require(context.set_input_shape(name, array.shape), f"take {name} {array.shape}")
                _call(cuda.cudaMemcpy, bind(name, array), array.ctypes.data, array.nbytes, copy)
            outputs = {
                name: np.empty(tuple(context.get_tensor_shape(name)), self._dtype(name))
                for name in self._outputs
            }
            addresses = {name: bind(name, array) for name, array in outputs.items()}
            _require(context.execute_async_v3(int(stream)), "run an engine")
            _call(cuda.cudaStreamSynchronize, stream)
            for name, array in outputs.items():
                _call(cuda.cudaMemcpy, array.ctypes.data, addresses[name], array.nbytes, copy)
        return outputs

    def _dtype(self, name: str) -> Any:
        return trt.nptype(self._engine.get_tensor_dtype(name))


def _call(function: Any, *arguments: Any) -> list[Any]:
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:  # the driver's library is missing
        raise ExportError(f"TensorRT needs an NVIDIA GPU and its driver: {error}") from error
    if status != cuda.cudaError_t.cudaSuccess:
        raise ExportError(f"The GPU cannot be used: {function.__name__} gave {status.name}.")
    return results


def _require(result: Any, action: str) -> None:
    if result is None or result is False:
        raise ExportError(f"TensorRT cannot {action}. Its own message is above.")
