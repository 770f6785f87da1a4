"""From a scan to the CNN's input: resample, mix into channels, pad."""

import numpy as np

from afmgraph.prepare.channels import to_channels
from afmgraph.prepare.resample import resample, resampled_size
from afmgraph.reconstruct.grid import FRAME_MULTIPLE
from afmgraph.scan import Scan


def frame_shape(scan: Scan) -> tuple[int, int]:
    """The (y, x) pixels of the prepared images that are not padding."""
    _, rows, columns = scan.df.shape
    return resampled_size(rows, scan.pixel_size), resampled_size(columns, scan.pixel_size)


def prepare(scan: Scan) -> np.ndarray:
    """The images (10, Y, X) float32, padded with 0 at the high ends. 0 means not measured."""
    channels = to_channels(resample(scan.df, scan.pixel_size), scan.heights)
    return np.pad(channels, [(0, 0), *((0, -size % FRAME_MULTIPLE) for size in frame_shape(scan))])
