"""The CNN in float16. TensorRT takes each layer's precision from the ONNX file."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from afmgraph.errors import ExportError


def to_half(cnn: onnx.ModelProto) -> onnx.ModelProto:
    """Everything from the first convolution that mixes channels, outputs included.

    The local contrast before it divides by sums as small as 1e-6, which float16 cannot hold.
    """
    model = _folded(cnn)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    floats = _tensors_of_type(model, TensorProto.FLOAT)
    halved: dict[str, str] = {}  # a float32 tensor's name → that of its float16 form
    nodes = []

    def halve(name: str) -> str:
        if name not in halved:
            halved[name] = f"{name}.half"
            if name in weights:
                graph.initializer.append(_half_weights(weights[name], halved[name]))
            else:
                nodes.append(_cast(name, halved[name], TensorProto.FLOAT16))
        return halved[name]

    for node in graph.node:
        if _mixes_channels(node) or any(halved.get(name) == name for name in node.input):
            node.input[:] = [halve(name) if name in floats else name for name in node.input]
            halved |= {name: name for name in node.output if name in floats}
        nodes.append(node)
    _replace_nodes(graph, nodes)
    for output in graph.output:
        if halved.get(output.name) == output.name:
            output.type.tensor_type.elem_type = TensorProto.FLOAT16
    return model


def emulated(half: onnx.ModelProto) -> onnx.ModelProto:
    """For a CPU: computes in float32, and rounds every tensor that is float16 in `half`."""
    model = onnx.load_from_string(half.SerializeToString())
    graph = model.graph
    halves = _tensors_of_type(model, TensorProto.FLOAT16)
    for tensor in graph.initializer:
        if tensor.name in halves:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in halves:
            node.output[0] = f"{name}.exact"
            if node.op_type == "Cast":
                node.attribute[0].i = TensorProto.FLOAT
            nodes.append(_cast(f"{name}.exact", f"{name}.rounded", TensorProto.FLOAT16))
            nodes.append(_cast(f"{name}.rounded", name, TensorProto.FLOAT))
    _replace_nodes(graph, nodes)
    for output in graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    return model


def _folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With each normalisation folded into its convolution, as a variance may not fit float16."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        folded = onnx.load(options.optimized_model_filepath)
    del folded.opset_import[:]
    folded.opset_import.extend(model.opset_import)
    return folded


def _tensors_of_type(model: onnx.ModelProto, wanted: int) -> set[str]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = *graph.input, *graph.value_info, *graph.output
    names = {value.name for value in values if value.type.tensor_type.elem_type == wanted}
    return names | {tensor.name for tensor in graph.initializer if tensor.data_type == wanted}


def _mixes_channels(node: onnx.NodeProto) -> bool:
    return node.op_type == "Conv" and all(a.i == 1 for a in node.attribute if a.name == "group")


def _half_weights(tensor: TensorProto, name: str) -> TensorProto:
    values = numpy_helper.to_array(tensor)
    if np.abs(values).max() > np.finfo(np.float16).max:
        raise ExportError(f"The weights {tensor.name} do not fit float16. Export in fp32.")
    return numpy_helper.from_array(values.astype(np.float16), name)


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], to=to)


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Also drops the weights that are now unused, and the types that are now stale."""
    used = {name for node in nodes for name in node.input}
    weights = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
