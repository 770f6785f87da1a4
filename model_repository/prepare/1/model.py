import json

import numpy as np

from afmgraph.prepare import prepare
from afmgraph.reconstruct.bundle import read_manifest
from afmgraph.scan import Scan
from afmgraph.serving import backend
from afmgraph.serving.backend import Arrays, Request, Response


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.ranges = read_manifest(backend.parameter(args, "bundle")).training_ranges

    def execute(self, requests: list[Request]) -> list[Response]:
        return backend.answer_each(requests, self.prepare)

    def prepare(
        self, df: np.ndarray, pixel_size: np.ndarray, heights: np.ndarray, amplitude: np.ndarray
    ) -> Arrays:
        scan = Scan(df, pixel_size.item(), heights, amplitude=amplitude.item() or None)
        images, frame, warnings = prepare(scan, self.ranges)
        return {
            "images": images,
            "frame": np.array(frame, np.int32),
            "warnings": np.array([json.dumps(warnings)], object),
        }
