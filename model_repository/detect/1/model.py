import numpy as np

from afmgraph.prepare import Prepared
from afmgraph.reconstruct.bundle import read_bundle
from afmgraph.reconstruct.detect import detect
from afmgraph.reconstruct.sessions import Detector
from afmgraph.serving import backend
from afmgraph.serving.backend import Arrays, Request, Response


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        bundle = read_bundle(backend.parameter(args, "bundle"))
        self.detector = Detector(bundle)
        self.manifest = bundle.manifest

    def execute(self, requests: list[Request]) -> list[Response]:
        return backend.answer_each(requests, self.detect)

    def detect(self, images: np.ndarray, frame: np.ndarray) -> Arrays:
        found = detect(Prepared(images, tuple(frame), ()), self.detector, self.manifest)
        return {"points": found.points, "features": found.features, "at_edge": found.at_edge}
