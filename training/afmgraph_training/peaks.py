"""The CUDA peak finder of trt_plugins/, on PyTorch tensors."""

import contextlib
import ctypes
import functools
from typing import NamedTuple

import torch
from torch import Tensor

from afmgraph.errors import AfmgraphError, InputError
from afmgraph.grid import LEVELS
from afmgraph.plugins import plugin_library
from afmgraph.reconstruct.peaks import PAPER_THRESHOLD

_LARGEST_CAPACITY = 2**24


class Peaks(NamedTuple):
    points: Tensor  # (batch, capacity, 3) float32: x, y, z in Å, then zeros
    counts: Tensor  # (batch,) int32; above the capacity if a grid's list is incomplete


class _Job(ctypes.Structure):
    """AfmgraphPeaksJob of afmgraph_peaks.h."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("grids", "frames", "points", "counts", "workspace")),
        *((name, ctypes.c_int32) for name in ("batch", "rows", "columns", "capacity", "half")),
        ("threshold", ctypes.c_float),
    )


def find_peaks(
    grids: Tensor,
    threshold: float = PAPER_THRESHOLD,
    capacity: int = 512,
    frames: Tensor | None = None,
) -> Peaks:
    """What `afmgraph.reconstruct.peaks.find_peaks` finds in each of `grids` (batch, LEVELS, y, x).

    `frames` (batch, 2) are the rows and columns that are not padding. On a GPU the work is queued
    on the current stream, and nothing waits for it.
    """
    if grids.ndim != 4 or grids.shape[1] != LEVELS:
        raise InputError(f"grids must be (batch, {LEVELS}, y, x), not {tuple(grids.shape)}.")
    if frames is not None and frames.shape != (len(grids), 2):
        raise InputError(f"frames must be ({len(grids)}, 2), not {tuple(frames.shape)}.")
    if not 1 <= capacity <= _LARGEST_CAPACITY:
        raise InputError(f"capacity must be from 1 to {_LARGEST_CAPACITY}, not {capacity}.")
    library = _library(grids.device.type)
    half = grids.dtype == torch.float16
    grids = (grids if half else grids.float()).contiguous()
    if frames is not None:
        frames = frames.to(grids.device, torch.int32).contiguous()

    batch, _, rows, columns = grids.shape
    sizes = batch, rows, columns, capacity
    points = grids.new_empty((batch, capacity, 3), dtype=torch.float32)
    counts = grids.new_empty(batch, dtype=torch.int32)
    # PyTorch reuses freed memory in the stream's order, so this may go while the work is queued.
    workspace = grids.new_empty(library.afmgraph_peaks_workspace(*sizes), dtype=torch.uint8)
    arrays = grids, frames, points, counts, workspace
    pointers = (None if array is None else array.data_ptr() for array in arrays)
    job = _Job(*pointers, *sizes, half, threshold)
    with torch.cuda.device(grids.device) if grids.is_cuda else contextlib.nullcontext():
        stream = torch.cuda.current_stream().cuda_stream if grids.is_cuda else None
        error = library.afmgraph_find_peaks(job, stream)
    if error:
        raise AfmgraphError(f"The peak finder failed: {error.decode()}.")
    return Peaks(points, counts)


@functools.cache
def _library(device: str) -> ctypes.CDLL:
    library = ctypes.CDLL(str(plugin_library(f"peaks_{device}")))
    library.afmgraph_peaks_workspace.argtypes = 4 * [ctypes.c_int32]
    library.afmgraph_peaks_workspace.restype = ctypes.c_size_t
    library.afmgraph_find_peaks.argtypes = [ctypes.POINTER(_Job), ctypes.c_void_p]
    library.afmgraph_find_peaks.restype = ctypes.c_char_p
    return library
