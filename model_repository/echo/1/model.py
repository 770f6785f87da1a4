from afmgraph.serving import backend
from afmgraph.serving.backend import Request, Response


class TritonPythonModel:
    def execute(self, requests: list[Request]) -> list[Response]:
        return backend.answer_each(requests, lambda sent: {"returned": sent})
