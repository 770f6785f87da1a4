"""Seeded sets of scans of molecules that training never sees."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from afmgraph.errors import InputError
from afmgraph.grid import PIXEL_SIZE
from afmgraph.scan import Scan
from afmgraph_training.data import imaging
from afmgraph_training.data.labelled import LabelledScan
from afmgraph_training.data.ranges import Ranges
from afmgraph_training.data.recordings import Recording, paper_recording, wide_recording
from afmgraph_training.data.sampler import MoleculeSampler
from afmgraph_training.data.scenes import (
    LABORATORY_KINDS,
    SURFACE_KINDS,
    WIDE_KINDS,
    Scene,
    paper_scene,
    surface_scene,
    wide_scene,
)
from afmgraph_training.library.store import SPLITS, Library

_WIDE_SETS: dict[str, tuple[Ranges, dict[str, int]]] = {
    "wide": (Ranges(), WIDE_KINDS),
    "wide-flat-3": (Ranges(heights=(3, 3)), {"flat": 1}),
    "wide-flat-1": (Ranges(heights=(1, 1)), {"flat": 1}),
}
_SURFACE_SETS: dict[str, Mapping[str, float]] = {
    "surface": SURFACE_KINDS,
    "laboratory": LABORATORY_KINDS,
}
NAMES = ("paper", *_WIDE_SETS, *_SURFACE_SETS)

_SIZE = 128  # pixels


def held_out_scans(name: str, count: int, split: str = "test") -> Iterator[LabelledScan]:
    """The first `count` scans of a set. Each depends only on the set, the split and its index."""
    if name not in NAMES:
        raise InputError(f"There is no set called {name!r}. Choose from {', '.join(NAMES)}.")
    sampler = MoleculeSampler(Library.load(), split, as_imaged=name in _SURFACE_SETS)
    for index in range(count):
        rng = np.random.default_rng([NAMES.index(name), SPLITS.index(split), index])
        if name == "paper":
            scene = paper_scene(rng, sampler, _SIZE * PIXEL_SIZE, ("flat", "3D")[index % 2])
            recording = paper_recording(rng, _SIZE)
        elif name in _SURFACE_SETS:
            ranges = Ranges().on_a_surface()
            scene = surface_scene(rng, sampler, _SIZE * PIXEL_SIZE, ranges, _SURFACE_SETS[name])
            recording = wide_recording(rng, _SIZE, ranges)
        else:
            ranges, kinds = _WIDE_SETS[name]
            scene = wide_scene(rng, sampler, _SIZE * PIXEL_SIZE, ranges, kinds)
            recording = wide_recording(rng, _SIZE, ranges)
        yield imaged(scene, recording, torch.Generator().manual_seed(int(rng.integers(2**63))))


def imaged(
    scene: Scene, recording: Recording, noise: torch.Generator, size: int = _SIZE
) -> LabelledScan:
    forces = imaging.simulate_forces(imaging.stack_scenes([scene]), size)
    images, measured = imaging.record(forces, imaging.stack_recordings([recording]), noise)
    df = images.masked_fill(~measured, torch.nan)[0].numpy()
    # Rows and columns that no image measured lie outside the frame.
    rows, columns = (np.flatnonzero(measured[0].any(0).any(axis)) for axis in (1, 0))
    df = df[:, rows[0] : rows[-1] + 1, : columns[-1] + 1]
    positions = scene.positions - (0, rows[0] * PIXEL_SIZE, 0)
    scan = Scan(df, PIXEL_SIZE, recording.heights)
    return LabelledScan(scene.name, scene.kind, scan, positions, scene.numbers, scene.bonds)
