"""From a scan to the CNN's input: resample, mix into channels, pad."""

import numpy as np

from afmgraph.prepare.channels import to_channels, within_span
from afmgraph.prepare.resample import resample, resampled_size
from afmgraph.reconstruct.grid import FRAME_MULTIPLE, PIXEL_SIZE
from afmgraph.scan import Scan


def frame_shape(scan: Scan) -> tuple[int, int]:
    """The (y, x) pixels of the prepared images that are not padding."""
    _, rows, columns = scan.df.shape
    return resampled_size(rows, scan.pixel_size), resampled_size(columns, scan.pixel_size)


def prepare(scan: Scan) -> np.ndarray:
    """The images (10, Y, X) float32, padded with 0 at the high ends. 0 means not measured."""
    df, heights = _images_that_count(scan)
    # Mixing and resampling are linear, so heights are mixed wherever there are fewer pixels.
    # Hundreds of coarse images would not fit in memory once enlarged.
    if scan.pixel_size > PIXEL_SIZE:
        coarse = to_channels(df, heights)
        coarse[coarse == 0] = np.nan
        channels = np.nan_to_num(resample(coarse, scan.pixel_size), copy=False)
    else:
        channels = to_channels(resample(df, scan.pixel_size), heights)
    return np.pad(channels, [(0, 0), *((0, -size % FRAME_MULTIPLE) for size in frame_shape(scan))])


def _images_that_count(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The images and heights that are not too far from the closest image with any contrast."""
    varied = np.fmax.reduce(scan.df, axis=(1, 2)) > np.fmin.reduce(scan.df, axis=(1, 2))
    used = within_span(np.where(varied, scan.heights, np.inf))
    return (scan.df, scan.heights) if used.all() else (scan.df[used], scan.heights[used])
