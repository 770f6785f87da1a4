import json

import numpy as np

from afmgraph.errors import InputError
from afmgraph.prepare import prepare
from afmgraph.reconstruct.bundle import read_manifest
from afmgraph.scan import Scan
from afmgraph.serving import backend
from afmgraph.serving.backend import Arrays, Request, Response

# A CNN that cannot take a frame tile by tile needs memory for all of it, which others share.
MAX_UNTILED_AREA = 64**2  # Å²


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.manifest = read_manifest(backend.parameter(args, "bundle"))
        self.stage = backend.Stage(lambda jobs: [self.prepare(job) for job in jobs])

    def execute(self, requests: list[Request]) -> list[Response]:
        return self.stage.answer(requests)

    def prepare(self, job: Arrays) -> Arrays:
        amplitude = job["amplitude"].item() or None
        scan = Scan(job["df"], job["pixel_size"].item(), job["heights"], amplitude=amplitude)
        area = scan.df[0].size * scan.pixel_size**2
        if not self.manifest.tileable and round(area) > MAX_UNTILED_AREA:
            raise InputError(
                f"The frame covers {area:,.0f} Å², and this variant is served up to "
                f"{MAX_UNTILED_AREA:,} Å². Crop the frame, or name another variant."
            )
        images, frame, warnings = prepare(scan, self.manifest.training_ranges)
        return {
            "images": images,
            "frame": np.array(frame, np.int32),
            "warnings": np.array([json.dumps(warnings)], object),
        }
