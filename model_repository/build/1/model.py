import json
from functools import partial

import numpy as np

from afmgraph.reconstruct.build import build
from afmgraph.reconstruct.bundle import read_manifest
from afmgraph.reconstruct.detect import Detection
from afmgraph.serving import backend
from afmgraph.serving.backend import Arrays, Request, Response


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.manifest = read_manifest(backend.parameter(args, "bundle"))
        self.steps = {
            order: partial(
                run_step,
                backend.parameter(args, f"step-{order}"),
                backend.parameter(args, f"inputs-{order}").split(","),
            )
            for order in self.manifest.orders
        }
        self.stage = backend.Stage(self.build)

    def execute(self, requests: list[Request]) -> list[Response]:
        return self.stage.answer(requests)

    def build(self, jobs: list[Arrays]) -> list[Arrays]:
        orders = [backend.text(job["order"]) for job in jobs]
        graphs = {}
        for order in set(orders):
            detections = [
                as_detection(job)
                for job, its_order in zip(jobs, orders, strict=True)
                if its_order == order
            ]
            graphs[order] = iter(build(detections, self.steps[order], self.manifest, order))
        results = (json.dumps(next(graphs[order]).to_dict()) for order in orders)
        return [{"graph": np.array([result], object)} for result in results]


def as_detection(job: Arrays) -> Detection:
    warnings = tuple(json.loads(backend.text(job["warnings"])))
    return Detection(job["points"], job["features"], job["at_edge"], warnings)


def run_step(model: str, names: list[str], inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """A native model refuses inputs that its network does not use, so only `names` are sent."""
    used = {name: inputs[name] for name in names}
    outputs = backend.call(model, used, ["element_logits", "bond_logits"])
    return outputs["element_logits"], outputs["bond_logits"]
