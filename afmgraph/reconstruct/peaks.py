"""The paper's peak finder (its equations 2-4), with sub-voxel positions."""

import numpy as np

from afmgraph.components import label_components
from afmgraph.grid import LEVEL_STEP, LOWEST_LEVEL, PIXEL_SIZE
from afmgraph.reconstruct.score import matching_voxels

PAPER_THRESHOLD = 0.7
WEAK_THRESHOLD = 0.9  # passes a peak of a twentieth of the full height


def find_peaks(grid: np.ndarray, threshold: float = PAPER_THRESHOLD) -> np.ndarray:
    """The positions (n, 3), as x, y, z in Å, of the peaks of height 1 in `grid` (LEVELS, y, x)."""
    voxels = best_voxels(grid, threshold)
    level, row, column = (voxels + _subvoxel_shifts(grid, voxels)).T
    positions = [column * PIXEL_SIZE, row * PIXEL_SIZE, LOWEST_LEVEL + level * LEVEL_STEP]
    return np.stack(positions, axis=1).astype(np.float32)


def best_voxels(grid: np.ndarray, threshold: float) -> np.ndarray:
    """The index (n, 3) of the best voxel in each 26-connected region with S < threshold < 1."""
    voxels, scores = matching_voxels(grid, threshold)
    if not len(voxels):
        return voxels
    regions = label_regions(voxels, grid.shape)
    ranked = np.lexsort((scores, regions))
    return voxels[ranked[np.flatnonzero(np.diff(regions[ranked], prepend=-1))]]


def label_regions(voxels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The number (m,) of each voxel's 26-connected region, at a cost set by m, not by the grid."""
    # The spare row and column keep a step over an edge from landing on the far side.
    strides = np.array([(shape[1] + 1) * (shape[2] + 1), shape[2] + 1, 1])
    keys = voxels @ strides
    ordered = np.sort(keys)

    # Join runs along x, each to the runs that it touches in the four earlier rows around it.
    starts = ordered[np.diff(ordered, prepend=-2) > 1]
    ends = ordered[np.diff(ordered, append=ordered[-1] + 2) > 1]
    earlier_rows = np.array([[0, -1, 0], [-1, -1, 0], [-1, 0, 0], [-1, 1, 0]]) @ strides
    first = np.searchsorted(ends, starts[:, None] + earlier_rows - 1).ravel()
    counts = np.searchsorted(starts, ends[:, None] + earlier_rows + 1, "right").ravel() - first
    queries = np.repeat(np.arange(len(counts)), counts)
    touched = first[queries] + np.arange(len(queries)) - (counts.cumsum() - counts)[queries]
    region_of_run = label_components(len(starts), queries // len(earlier_rows), touched)
    return region_of_run[np.searchsorted(ends, keys)]


_PATCH = np.arange(-2, 3)
_PARABOLA = np.linalg.pinv(np.vander(_PATCH, 3))  # least squares: values → a, b, c


def _subvoxel_shifts(grid: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """How far (n, 3), up to two voxels, each peak's centre lies from its best voxel.

    A Gaussian summed over two axes is a Gaussian along the third, so its logarithm is a parabola.
    That holds off centre too, so at an edge the patch is moved inwards.
    """
    last = np.array(grid.shape) - 1
    centres = np.clip(voxels, _PATCH[-1], last - _PATCH[-1])
    k, j, i = np.clip(centres[:, :, None] + _PATCH, 0, last[:, None]).swapaxes(0, 1)
    patches = grid[k[:, :, None, None], j[:, None, :, None], i[:, None, None, :]]
    profiles = np.stack([patches.sum(axis=others) for others in [(2, 3), (1, 3), (1, 2)]], axis=1)
    a, b, _ = np.moveaxis(np.log(np.maximum(profiles, 1e-6)) @ _PARABOLA.T, -1, 0)
    peaked = a < -1e-6
    vertices = centres - b / (2 * np.where(peaked, a, -1))
    return np.clip(vertices - voxels, _PATCH[0], _PATCH[-1]) * peaked
