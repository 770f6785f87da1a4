"""The detector as one ONNX graph: the CNN, the plugin's node, and the sampling of features."""

from typing import Literal

import onnx
import onnx.parser

from afmgraph.grid import PIXEL_SIZE
from afmgraph.reconstruct.bundle import DETECT_FILE, Bundle
from afmgraph.reconstruct.engines import PIXELS_PER_POINT
from afmgraph_export.engines.half import to_half

Precision = Literal["fp32", "fp16"]

# What follows the CNN's `grid` and `feature_map`. It samples in float32, since float16 would
# place a point of a large tile only to a fifth of a pixel.
_TAIL = """
tail (int32[B, 2] frames) => (float[B, N, 3] points, float[B, N, {features}] features,
                              int32[B, 1] counts)
<int64[2] xy_of_points = {{0, 1}}, int64[2] xy_of_shape = {{3, 2}}, int64[1] axis_1 = {{1}},
 int64[1] axis_2 = {{2}}, float[1,1,1] half_pixel = {{{half_pixel}}}, float[1,1,1] one = {{1}}>
{{
    points, counts = afmgraph.AfmgraphPeaks
        <threshold: float = {threshold:.9f}, pixels_per_point = {pixels_per_point}> (grid, frames)

    padded_shape = Shape (images)
    padded_pixels = Gather (padded_shape, xy_of_shape)
    padded_size = Cast <to = 1> (padded_pixels)
    half_size = Mul (padded_size, half_pixel)
    lateral = Gather <axis = 2> (points, xy_of_points)
    from_edge = Add (lateral, half_pixel)
    in_halves = Div (from_edge, half_size)
    from_centre = Sub (in_halves, one)
    places = Unsqueeze (from_centre, axis_1)

    float_map = Cast <to = 1> (feature_map)
    samples = GridSample <padding_mode = "border", align_corners = 0> (float_map, places)
    channels_first = Squeeze (samples, axis_2)
    features = Transpose <perm = [0, 2, 1]> (channels_first)
}}
"""


def fused_detector(bundle: Bundle, precision: Precision) -> onnx.ModelProto:
    """images, frames → points, features, counts. Only TensorRT with the plugin can run it."""
    model = onnx.load_from_string(bundle.files[DETECT_FILE])
    if precision == "fp16":
        model = to_half(model)
    graph = model.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = ["feature_map" if name == "features" else name for name in names]

    tail = onnx.parser.parse_graph(
        _TAIL.format(
            features=bundle.manifest.features,
            threshold=bundle.manifest.thresholds.peak_score,
            pixels_per_point=PIXELS_PER_POINT,
            half_pixel=PIXEL_SIZE / 2,
        )
    )
    del graph.output[:]
    graph.MergeFrom(tail)
    graph.name = "detect"
    model.opset_import.add(domain="afmgraph", version=1)
    return model
