from afmgraph.reconstruct.bundle import read_bundle
from afmgraph.reconstruct.sessions import StepNetwork
from afmgraph.serving import backend
from afmgraph.serving.backend import Request, Response
from afmgraph.serving.tensors import check_step


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        bundle = read_bundle(backend.parameter(args, "bundle"))
        self.manifest = bundle.manifest
        self.network = StepNetwork(bundle, backend.parameter(args, "order"))

    def execute(self, requests: list[Request]) -> list[Response]:
        return [self.step(request) for request in requests]

    def step(self, request: Request) -> Response:
        try:
            inputs = backend.arrays(request.inputs())
            check_step(inputs, self.manifest)
            elements, bonds = self.network(inputs)
        except Exception as error:
            return backend.failure(error)
        return backend.response({"element_logits": elements, "bond_logits": bonds})
