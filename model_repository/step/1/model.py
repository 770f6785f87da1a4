from afmgraph.reconstruct.bundle import read_bundle
from afmgraph.reconstruct.sessions import StepNetwork
from afmgraph.serving import backend
from afmgraph.serving.backend import Request, Response


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        bundle = read_bundle(backend.parameter(args, "bundle"))
        self.network = StepNetwork(bundle, backend.parameter(args, "order"))

    def execute(self, requests: list[Request]) -> list[Response]:
        return [self.step(request) for request in requests]

    def step(self, request: Request) -> Response:
        try:
            elements, bonds = self.network(backend.arrays(request.inputs()))
        except Exception as error:
            return backend.failure(error)
        return backend.response({"element_logits": elements, "bond_logits": bonds})
