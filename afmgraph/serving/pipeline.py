"""A served prediction: the local model's `perceive` and `conclude`, with the networks elsewhere."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from afmgraph.errors import InputError
from afmgraph.evidence import Evidence
from afmgraph.prepare import Prepared
from afmgraph.reconstruct.build import RunStep, build
from afmgraph.reconstruct.bundle import Manifest
from afmgraph.reconstruct.pipeline import conclude, perceive
from afmgraph.scan import Scan
from afmgraph.serving import tensors
from afmgraph.serving.tensors import Arrays


class Pipeline:
    """`run_detect` calls the model `detect`, and `steps` the step network of each order."""

    def __init__(
        self,
        manifest: Manifest,
        run_detect: Callable[[Arrays], Arrays],
        steps: Mapping[str, RunStep],
    ) -> None:
        self._manifest, self._run_detect, self._steps = manifest, run_detect, steps

    def predict(self, scan: Scan, inputs: Arrays) -> Arrays:
        """The outputs for a request's `inputs`, from which `scan` was read."""
        tensors.require(inputs, "order")
        knowledge, fast = tensors.knowledge_from(inputs), tensors.flag(inputs, "fast")
        if (order := tensors.text(inputs["order"])) not in self._steps:
            raise InputError(f"The bundle has no order {order[:80]!r}.")
        if not scan.size_assumed:
            tensors.check_area(tensors.area(scan), self._manifest)
        observe = partial(self._observe, order, tensors.is_large(scan))
        (perception,) = perceive([scan], observe, self._manifest, fast)
        graph = conclude(perception, knowledge, order, fast)
        return {"graph": np.array([json.dumps(graph.to_dict())], object)}

    def _observe(self, order: str, large: bool, frames: Sequence[Prepared]) -> list[Evidence]:
        if not frames:
            return []
        found = self._run_detect(tensors.frame_tensors(frames) | {"large": np.array([large])})
        return build(tensors.detections_from(found), self._steps[order], self._manifest, order)
