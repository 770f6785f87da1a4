from pathlib import Path

from afmgraph.serving import backend
from afmgraph.serving.backend import Request
from afmgraph.serving.properties import PropertyService


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.service = PropertyService(
            Path(backend.parameter(args, "table")), int(backend.parameter(args, "max_requests"))
        )

    def execute(self, requests: list[Request]) -> None:
        for request in requests:
            self.service.accept(request)
