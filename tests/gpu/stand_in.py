"""In TensorRT's place: ONNX Runtime, with the host's peak finder for the plugin's node."""

import onnx
import onnxruntime
import torch
from onnx import helper

from afmgraph_export.engines.half import emulated
from afmgraph_export.engines.record import Machine
from afmgraph_training.peaks import find_peaks


def without_plugin(fused):
    """The plugin's attributes, and the rest of the graph: images, points → grid, features."""
    model = onnx.load_from_string(fused.SerializeToString())
    graph = model.graph
    [node] = [node for node in graph.node if node.op_type == "AfmgraphPeaks"]
    assert (node.input, node.output) == (["grid", "frames"], ["points", "counts"])
    settings = {field.name: helper.get_attribute_value(field) for field in node.attribute}
    images, (points, features, _) = graph.input[0], graph.output
    nodes = [other for other in graph.node if other != node]
    outputs = [helper.make_empty_tensor_value_info("grid"), features]
    graph.CopyFrom(helper.make_graph(nodes, "rest", [images, points], outputs, graph.initializer))
    return settings, onnx.shape_inference.infer_shapes(model, strict_mode=True)


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def detector(fused):
    settings, rest = without_plugin(fused)
    extract = onnx.utils.Extractor(rest).extract_model
    cnn = session(emulated(extract(["images"], ["grid", "float_map"])))
    sampler = session(extract(["images", "float_map", "points"], ["features"]))

    def run(inputs):
        images, frames = inputs["images"], torch.tensor(inputs["frames"])
        grid, float_map = cnn.run(None, {"images": images})
        capacity = -(-images[0, 0].size // settings["pixels_per_point"])
        points, counts = find_peaks(torch.tensor(grid), settings["threshold"], capacity, frames)
        points, counts = points.numpy(), counts.numpy()[:, None]
        [features] = sampler.run(None, {"images": images, "float_map": float_map, "points": points})
        return {"points": points, "features": features, "counts": counts}

    return run


def step(model):
    network = session(model)
    names = [output.name for output in model.graph.output]

    def run(inputs):
        feed = {tensor.name: inputs[tensor.name] for tensor in model.graph.input}
        return dict(zip(names, network.run(names, feed), strict=True))

    return run


class StandIn:
    """A plan is the ONNX graph. `fault` may change an engine's outputs in place."""

    def __init__(self, fault=lambda outputs: None, tensorrt="11.0", gpu="No GPU"):
        self.machine = Machine(tensorrt=tensorrt, gpu=gpu, compute_capability="0.0")
        self.fault, self.built = fault, 0

    def build(self, model, profiles, name):
        self.built += 1
        return model.SerializeToString()

    def load(self, plan):
        model = onnx.load_from_string(plan)
        run = (detector if model.graph.input[0].name == "images" else step)(model)

        def engine(inputs, profile):
            outputs = run(inputs)
            self.fault(outputs)
            return outputs

        return engine
