"""How a bundle's ensemble, prepare → detect → build, is called."""

import numpy as np

from afmgraph.reconstruct.grid import PIXEL_SIZE
from afmgraph.scan import Scan

LARGE_AREA = (320 * PIXEL_SIZE) ** 2  # Å²
LARGE_VALUES = 2**22


def pipeline_name(version: str) -> str:
    return f"pipeline-{version}"


def is_large(scan: Scan) -> bool:
    """Whether it would hold up a stage for much longer than a frame with one molecule does."""
    return scan.df.size > LARGE_VALUES or scan.df[0].size * scan.pixel_size**2 > LARGE_AREA


def pipeline_tensors(scan: Scan, order: str) -> dict[str, np.ndarray]:
    """The inputs of a bundle's ensemble, without their batch axis."""
    return {
        "df": scan.df,
        "pixel_size": np.array([scan.pixel_size], np.float64),
        "heights": scan.heights,
        "amplitude": np.array([scan.amplitude or 0], np.float64),
        "order": np.array([order], object),
        "large": np.array([is_large(scan)]),
    }
