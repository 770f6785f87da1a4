from functools import partial

import numpy as np

from afmgraph.reconstruct.build import RunStep
from afmgraph.reconstruct.bundle import Bundle, read_bundle
from afmgraph.reconstruct.sessions import StepNetwork
from afmgraph.serving import backend
from afmgraph.serving.backend import Arrays, Request
from afmgraph.serving.lanes import Lane
from afmgraph.serving.pipeline import Pipeline
from afmgraph.serving.tensors import is_large, scan_from


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        bundle = read_bundle(backend.parameter(args, "bundle"))
        steps = {order: open_step(args, bundle, order) for order in bundle.manifest.orders}
        self.pipeline = Pipeline(
            bundle.manifest, partial(run_detect, backend.parameter(args, "detect")), steps
        )
        # Places for all that the router sends at once, and threads to fill a batch of `detect`.
        self.ordinary = Lane("ordinary", 32, threads=8)
        self.large = Lane("large", 8, threads=1)

    def execute(self, requests: list[Request]) -> None:
        for request in requests:
            reply = partial(backend.send, request.get_response_sender())
            try:
                inputs = backend.only_item(request)
                scan = scan_from(inputs)
                lane = self.large if is_large(scan) else self.ordinary
                predict = partial(self.pipeline.predict, scan, inputs)
                lane.submit(scan.df.nbytes, partial(backend.outcome, predict), reply)
            except Exception as error:
                reply(backend.failure(error))


def run_detect(model: str, inputs: Arrays) -> Arrays:
    names = ["points", "features", "margins", "counts"]
    outputs = backend.call(model, backend.batch_of_one(inputs), names)
    return {name: array[0] for name, array in outputs.items()}


def open_step(args: dict[str, str], bundle: Bundle, order: str) -> RunStep:
    """The order's native model if it has one, or else its network in this process."""
    if model := backend.parameter(args, f"step-{order}"):
        return partial(run_step, model, backend.parameter(args, f"inputs-{order}").split(","))
    return StepNetwork(bundle, order)


def run_step(model: str, names: list[str], inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """A native model refuses inputs that its network does not use, so only `names` are sent."""
    used = {name: inputs[name] for name in names}
    outputs = backend.call(model, used, ["element_logits", "bond_logits"])
    return outputs["element_logits"], outputs["bond_logits"]
