"""The two halves of a prediction, which the local model and the server share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from afmgraph.calibration import Calibration
from afmgraph.chemistry.decode import decode
from afmgraph.evidence import Evidence
from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import Knowledge
from afmgraph.prepare import prepare
from afmgraph.progress import Progress, reported
from afmgraph.reconstruct.bundle import Manifest
from afmgraph.reconstruct.calibrate import Observe, find_distortion, find_pixel_size
from afmgraph.reconstruct.overlap import overlapped
from afmgraph.reconstruct.views import SYMMETRIES, View, mean_evidence
from afmgraph.scan import Scan

# The networks read elements partly from size, which calibration leaves open by about this much.
_ZOOMS = (0.975, 1.025)
_PIXELS_AT_ONCE = 2**19


class Perception(NamedTuple):
    """What the networks made of a scan."""

    evidence: Evidence
    calibration: Calibration | None
    warnings: tuple[str, ...]  # not counting the scan's own


def perceive(
    scans: Sequence[Scan],
    observe: Observe,
    manifest: Manifest,
    fast: bool,
    *,
    workers: int = 1,
    progress: Progress | None = None,
) -> list[Perception]:
    """Calibrated and in eight views; or, if `fast`, in one view at the stated size.

    So many `workers` call `observe` at once.
    """
    # A network that cannot be tiled knows where in the frame it is, so it has only one view.
    is_single = fast or not manifest.tileable
    plain = [index for index, scan in enumerate(scans) if is_single and not scan.size_assumed]
    prepared = [prepare(scans[index], manifest.training_ranges) for index in plain]
    done = {
        index: Perception(mean_evidence([evidence]), None, frame.warnings)
        for index, frame, evidence in zip(plain, prepared, observe(prepared), strict=True)
    }
    return [
        done.get(index) or _calibrated(scan, observe, manifest, is_single, workers, progress)
        for index, scan in enumerate(scans)
    ]


def conclude(
    perception: Perception,
    knowledge: Knowledge,
    model: str,
    fast: bool,
    progress: Progress | None = None,
) -> MoleculeGraph:
    """The result, with its atoms in the scan's own frame."""
    evidence, calibration, warnings = perception
    graph = decode(evidence, knowledge, progress=progress)
    return replace(
        graph,
        positions=calibration.undone(graph.positions) if calibration else graph.positions,
        warnings=graph.warnings + warnings,
        model=model,
        calibration=calibration,
        fast=fast,
    )


def _calibrated(
    scan: Scan,
    observe: Observe,
    manifest: Manifest,
    is_single: bool,
    workers: int,
    progress: Progress | None,
) -> Perception:
    pixel_size = find_pixel_size(scan, observe) if scan.size_assumed else scan.pixel_size
    prepared = prepare(replace(scan, pixel_size=pixel_size), manifest.training_ranges)
    view = View(prepared, pixel_size / scan.pixel_size * np.eye(2), np.zeros(2))
    correction = find_distortion(view, observe)
    whole = correction @ view.matrix
    calibration = Calibration.from_metric(whole.T @ whole, scan.size_assumed)

    def look(batch: tuple[View, Sequence[np.ndarray]]) -> list[Evidence]:
        zoomed, turns = batch
        views = [zoomed.mapped(turn) for turn in turns]
        seen = observe([each.prepared for each in views])
        return [v.carried(e, calibration.matrix) for v, e in zip(views, seen, strict=True)]

    batches = overlapped(look, _batches(view, correction, is_single), workers)
    total = 1 if is_single else len(SYMMETRIES)
    found = list(reported(chain.from_iterable(batches), "Views", total, progress))
    return Perception(mean_evidence(found), calibration, prepared.warnings)


def _batches(
    view: View, correction: np.ndarray, is_single: bool
) -> Iterator[tuple[View, Sequence[np.ndarray]]]:
    """Each zoom of the corrected view, with as many of its turns as are looked at together."""
    for index, zoom in enumerate([1.0] if is_single else _ZOOMS):
        zoomed = view.mapped(zoom * correction)
        turns = SYMMETRIES[:1] if is_single else [SYMMETRIES[k ^ index] for k in (0, 3, 5, 6)]
        at_once = max(1, _PIXELS_AT_ONCE // zoomed.prepared.images[0].size)
        for start in range(0, len(turns), at_once):
            yield zoomed, turns[start : start + at_once]
