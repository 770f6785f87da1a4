"""From an ONNX graph to an engine, with TensorRT 10 or 11."""

import ctypes
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import onnx

from afmgraph.errors import ExportError
from afmgraph.grid import FRAME_MULTIPLE
from afmgraph.reconstruct.build import MAX_STEP_BATCH
from afmgraph.reconstruct.engines import PROFILES

# An optimisation profile: the least, the usual and the greatest size of each named axis.
Sizes = Mapping[str, tuple[int, int, int]]


def detector_profiles() -> list[Sizes]:
    profiles: list[Sizes] = []
    for batch, side in PROFILES:
        sides = FRAME_MULTIPLE, side // 2 // FRAME_MULTIPLE * FRAME_MULTIPLE, side
        profiles.append({"B": (1, batch, batch), "Y": sides, "X": sides})
    return profiles


def step_profiles(neighbours: int) -> list[Sizes]:
    return [{"B": (1, MAX_STEP_BATCH // 4, MAX_STEP_BATCH), "K": (1, neighbours, neighbours)}]


def load_plugin(trt: ModuleType, library: Path) -> None:
    """Load the plugin, which registers itself with the TensorRT that it was linked against."""
    advice = (
        f"It may have been linked against another major version than TensorRT {trt.__version__}, "
        "which Python uses. Build trt_plugins again with this version's headers and library."
    )
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise ExportError(f"{library} cannot be loaded ({error}). {advice}") from error
    if trt.get_plugin_registry().get_creator("AfmgraphPeaks", "1", "") is None:
        raise ExportError(f"{library} was loaded, but its plugin is not registered. {advice}")


def build_engine(
    trt: ModuleType, logger: Any, model: onnx.ModelProto, profiles: Sequence[Sizes], name: str
) -> bytes:
    """The serialised engine. `trt` is TensorRT's module, and `name` is for messages."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    # The network points into these bytes until it is built.
    content = model.SerializeToString()
    if not parser.parse(content):
        raise ExportError(f"TensorRT cannot read {name}: {parser.get_error(0)}")

    config = builder.create_builder_config()
    # By default, float32 products keep no more bits than float16 has.
    config.clear_flag(trt.BuilderFlag.TF32)
    for sizes in profiles:
        profile = builder.create_optimization_profile()
        for tensor in model.graph.input:
            axes = tensor.type.tensor_type.shape.dim
            ranges = [sizes[a.dim_param] if a.dim_param else 3 * (a.dim_value,) for a in axes]
            profile.set_shape(tensor.name, *zip(*ranges, strict=True))
        config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ExportError(f"TensorRT cannot build {name}. Its own message is above.")
    return bytes(plan)
