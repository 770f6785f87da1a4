import asyncio

import numpy as np

from afmgraph.errors import InputError
from afmgraph.reconstruct.bundle import read_manifest
from afmgraph.scan import stack_shape
from afmgraph.serving import backend
from afmgraph.serving.backend import Request, Response


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.orders = read_manifest(backend.parameter(args, "bundle")).orders
        self.default_order = backend.parameter(args, "order")

    async def execute(self, requests: list[Request]) -> list[Response]:
        # All at once, so that the stages overlap and `build` finds several requests waiting.
        return list(await asyncio.gather(*map(self.route, requests)))

    async def route(self, request: Request) -> Response:
        try:
            inputs = backend.only_item(request)
            stack_shape(inputs["df"].shape)  # before the scan is copied any further
            inputs.setdefault("amplitude", np.zeros(1))
            inputs["order"] = np.array([self.pick_order(inputs.pop("model", None))], object)
            call = backend.request("pipeline", backend.batch_of_one(inputs), ["graph"])
            return backend.response(backend.outputs(await call.async_exec()))
        except Exception as error:
            return backend.failure(error, public=True)

    def pick_order(self, model: np.ndarray | None) -> str:
        order = self.default_order if model is None else backend.text(model)
        if order not in self.orders:
            offered = ", ".join(self.orders)
            raise InputError(f"The server has no model {order[:80]!r}. It offers: {offered}.")
        return order
