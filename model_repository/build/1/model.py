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
        self.names: dict[str, str] = {
            order: backend.parameter(args, f"name-{order}") for order in self.manifest.orders
        }

    def execute(self, requests: list[Request]) -> list[Response]:
        return backend.answer_together(requests, self.build)

    def build(self, jobs: list[Arrays]) -> list[Arrays]:
        orders = [backend.text(job["order"]) for job in jobs]
        graphs = {}
        for order in set(orders):
            detections = [
                as_detection(job)
                for job, its_order in zip(jobs, orders, strict=True)
                if its_order == order
            ]
            name, step = self.names[order], partial(run_step, order)
            graphs[order] = iter(build(detections, step, self.manifest, order, name=name))
        results = (json.dumps(next(graphs[order]).to_dict()) for order in orders)
        return [{"graph": np.array([result], object)} for result in results]


def as_detection(job: Arrays) -> Detection:
    warnings = tuple(json.loads(backend.text(job["warnings"])))
    return Detection(job["points"], job["features"], job["at_edge"], warnings)


def run_step(order: str, inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
    call = backend.request(f"step-{order}", inputs, ["element_logits", "bond_logits"])
    outputs = backend.outputs(call.exec())
    return outputs["element_logits"], outputs["bond_logits"]
