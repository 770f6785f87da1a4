from afmgraph.serving import backend
from afmgraph.serving.backend import Request, Response


class TritonPythonModel:
    def execute(self, requests: list[Request]) -> list[Response]:
        inputs = (backend.arrays(request.inputs()) for request in requests)
        return [backend.response({"returned": each["sent"]}) for each in inputs]
