"""What the maker of TensorRT engines and their users agree on. See docs/gpu.md."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from afmgraph.errors import InputError
from afmgraph.grid import PIXEL_SIZE

RECORD_FILE = "tensorrt.json"
FUSED_FILE = "detect-points.onnx"  # the CNN, the plugin's node and the sampling of features
PIXELS_PER_POINT = 32  # room for five times the atoms of graphene


class Profile(NamedTuple):
    """The largest input that one optimisation profile of the detector takes."""

    batch: int
    side: int  # pixels


# Many small frames, or one of the largest tiles. The two need about the same memory.
PROFILES = (Profile(batch=8, side=256), Profile(batch=1, side=720))


def plan_file(onnx_file: str) -> str:
    return onnx_file.removesuffix(".onnx") + ".plan"


def largest_batch(rows: int, columns: int) -> int:
    """How many tiles of this size the detector takes at once."""
    return max(profile.batch for profile in PROFILES if max(rows, columns) <= profile.side)


def points_from_engine(
    run_engine: Callable[[dict[str, np.ndarray]], Mapping[str, np.ndarray]],
    images: np.ndarray,
    frames: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The `FindPoints` of `detect_with`, in batches that fit a profile."""
    size = largest_batch(*images.shape[2:])
    found = []
    for start in range(0, len(images), size):
        batch = slice(start, start + size)
        found += listed_points(run_engine({"images": images[batch], "frames": frames[batch]}))
    return found


def listed_points(outputs: Mapping[str, np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The points (n, 3) and features (n, F) of each tile, from the detector's padded lists."""
    points, features, counts = outputs["points"], outputs["features"], outputs["counts"][:, 0]
    if counts.max() > points.shape[1]:
        raise InputError(
            f"The scan has {counts.max()} peaks where the GPU's list holds {points.shape[1]}, "
            f"one for each {PIXELS_PER_POINT * PIXEL_SIZE**2:g} Å². No molecule is that dense: "
            "check the scan's scale, or predict on the CPU."
        )
    return [(points[b, :count], features[b, :count]) for b, count in enumerate(counts)]
