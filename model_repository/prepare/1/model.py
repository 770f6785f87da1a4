import numpy as np

from afmgraph.prepare import frame_shape, prepare
from afmgraph.scan import Scan
from afmgraph.serving import backend
from afmgraph.serving.backend import Arrays, Request, Response


class TritonPythonModel:
    def execute(self, requests: list[Request]) -> list[Response]:
        return backend.answer_each(requests, self.prepare)

    def prepare(self, df: np.ndarray, pixel_size: np.ndarray, heights: np.ndarray) -> Arrays:
        scan = Scan(df, pixel_size.item(), heights)
        return {"images": prepare(scan), "frame": np.array(frame_shape(scan), np.int32)}
