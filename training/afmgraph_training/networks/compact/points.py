"""Points and their features for a whole batch, without leaving the device."""

import torch
from torch import Tensor
from torch.nn import functional

from afmgraph.reconstruct.grid import LEVEL_STEP, LOWEST_LEVEL, PIXEL_SIZE, SIGMA

# Looser than any bundle's threshold, so that the step networks learn to reject faint peaks.
_THRESHOLD = 0.85
_MOST_POINTS = 400
_STEPS = (LEVEL_STEP, PIXEL_SIZE, PIXEL_SIZE)


def find_points(grid: Tensor, measured: Tensor) -> tuple[Tensor, Tensor]:
    """Peaks of `grid` (batch, levels, y, x): (batch, n, 3) in Å, and (batch, n) for the real ones.

    These are the local minima of equation 2's score. Prediction takes one minimum from each
    connected component, which is the same unless two peaks touch.
    """
    with torch.autocast(grid.device.type, enabled=False):
        score = _template_score(grid)
    lowest = -functional.max_pool3d(-score[:, None], 3, stride=1, padding=1)[:, 0]
    is_peak = (score == lowest) & (score < _THRESHOLD) & measured[:, None]
    count = min(max(int(is_peak.sum(dim=(1, 2, 3)).max()), 2), _MOST_POINTS)
    best, voxels = torch.where(is_peak, score, 1).flatten(1).topk(count, largest=False)

    coordinates = []
    stride = 1
    for size, step in zip(reversed(grid.shape[1:]), reversed(_STEPS), strict=True):
        index = voxels // stride % size
        inner = (index > 0) & (index < size - 1)
        before, after = (score.flatten(1).gather(1, voxels + s * inner) for s in (-stride, stride))
        vertex = 0.5 * (before - after) / (before + after - 2 * best).clamp(min=1e-6)
        coordinates.append((index + vertex.clamp(-0.5, 0.5)) * step)
        stride *= size
    x, y, z = coordinates
    return torch.stack([x, y, z + LOWEST_LEVEL], dim=-1), best < _THRESHOLD


def sample_features(feature_map: Tensor, points: Tensor, images: Tensor) -> Tensor:
    """(batch, n, features): bilinear samples of a map that covers the frame of `images`."""
    rows, columns = images.shape[-2:]
    x, y = (points[..., :2] / PIXEL_SIZE + 0.5).unbind(-1)
    where = 2 * torch.stack([x / columns, y / rows], dim=-1)[:, None] - 1
    samples = functional.grid_sample(
        feature_map.float(), where, padding_mode="border", align_corners=False
    )
    return samples[:, :, 0].mT


def _template_score(grid: Tensor) -> Tensor:
    """Σ(v - t)² / Σt², expanded into three sums that are each one matrix product an axis."""
    templates = []
    for size, step in zip(grid.shape[1:], _STEPS, strict=True):
        centres = step * torch.arange(size, device=grid.device)
        offsets = (centres - centres[:, None]).abs()
        templates.append(torch.exp(-0.5 * (offsets / SIGMA) ** 2) * (offsets < 3 * SIGMA + 1e-3))

    def correlate(values: Tensor, z: Tensor, y: Tensor, x: Tensor) -> Tensor:
        return (z @ (y @ values @ x).flatten(2)).view_as(values)

    squares = correlate(grid * grid, *((t > 0).float() for t in templates))
    norm = correlate(torch.ones_like(grid[:1]), *(t * t for t in templates))
    return 1 + (squares - 2 * correlate(grid, *templates)) / norm
