"""PyTorch networks as ONNX files."""

import io
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from afmgraph.errors import ExportError
from afmgraph_export.examples import example_images, example_step

OPSET = 18
LARGE = 1024  # values; smaller tensors, such as biases, keep their precision

_DETECT_AXES = {
    "images": {0: "B", 2: "Y", 3: "X"},
    "grid": {0: "B", 2: "Y", 3: "X"},
    "features": {0: "B", 2: "y", 3: "x"},
}
_STEP_AXES = {
    "position": {0: "B"},
    "features": {0: "B"},
    "neighbour_positions": {0: "B", 1: "K"},
    "neighbour_features": {0: "B", 1: "K"},
    "neighbour_states": {0: "B", 1: "K"},
    "neighbour_bonds": {0: "B", 1: "K", 2: "K"},
    "element_logits": {0: "B"},
    "bond_logits": {0: "B", 1: "K"},
}


def round_large_weights(network: nn.Module) -> None:
    """Round, in place, the weights that the ONNX file will store as float16."""
    for weights in network.parameters():
        if weights.numel() >= LARGE and weights.half().isfinite().all():
            weights.data = weights.data.half().float()


def detector_to_onnx(detector: nn.Module) -> bytes:
    return to_onnx(detector, {"images": example_images(2, 32, 48)}, _DETECT_AXES)


def step_to_onnx(step: nn.Module, features: int) -> bytes:
    return to_onnx(step, example_step(3, 7, features), _STEP_AXES)


def to_onnx(
    network: nn.Module, inputs: dict[str, np.ndarray], axes: dict[str, dict[int, str]]
) -> bytes:
    """Trace `network`. The names in `axes` that are not inputs are its outputs."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns of every size that it might have frozen; the parity check finds out.
        warnings.simplefilter("ignore")
        torch.onnx.register_custom_op_symbolic("aten::mT", _matrix_transpose, OPSET)
        try:
            torch.onnx.export(
                network,
                tuple(map(torch.from_numpy, inputs.values())),
                file,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=[name for name in axes if name not in inputs],
                dynamic_axes=axes,
                opset_version=OPSET,
                # The torch.export route takes 20 times as long, and records source paths.
                dynamo=False,
                # Folding would undo the weights' rounding. ONNX Runtime folds when it loads.
                do_constant_folding=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise ExportError(f"{type(network).__name__} has no ONNX form: {error}") from error
    model = onnx.load_from_string(file.getvalue())
    _store_as_float16(model.graph)
    return model.SerializeToString()


def _matrix_transpose(graph: Any, matrices: Any) -> Any:
    """`Tensor.mT`, which the tracer cannot translate by itself."""
    *batch, rows, columns = range(matrices.type().dim())
    return graph.op("Transpose", matrices, perm_i=[*batch, columns, rows])


def _store_as_float16(graph: onnx.GraphProto) -> None:
    """Halve each large tensor that loses nothing by it, and cast it back where it is used."""
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < LARGE:
            continue
        with np.errstate(over="ignore"):
            half = values.astype(np.float16)
        if np.array_equal(half, values):
            stored = f"{tensor.name}.float16"
            cast = helper.make_node("Cast", [stored], [tensor.name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
            tensor.CopyFrom(numpy_helper.from_array(half, stored))
