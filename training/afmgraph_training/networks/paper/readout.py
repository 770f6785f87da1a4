"""The attention read-out of equations 13-16, with the sum over voxels taken once per image.

    x_k,c = Σ_j (Σ_q q'_q a_k,q,j) X'_k,c,j = Σ_q q'_q (Σ_j a_k,q,j X'_k,c,j)

The last bracket does not depend on the query. It is a 64 × C_k matrix for each stage, and those
matrices side by side are the image's context.
"""

import torch
from torch import Tensor, nn

from afmgraph_training.networks.paper.unet import STAGES
from afmgraph_training.networks.paper.volumes import Block, VolumeConv, enlarge

QUERY_SIZE = 64
READ_SIZE = sum(channels for channels, _ in STAGES)
_PAPER_PIXELS = 128 * 128


class Readout(nn.Module):
    """X_1 ... X_4 to the context (B, QUERY_SIZE × READ_SIZE)."""

    def __init__(self) -> None:
        super().__init__()
        global_channels, global_levels = STAGES[-1]
        self.blocks = nn.ModuleList(
            Block(channels, channels, levels) for channels, levels in STAGES
        )
        self.f_g = nn.ModuleList(
            VolumeConv(global_channels, channels, levels, levels_in=global_levels)
            for channels, levels in STAGES
        )
        self.f_a = nn.ModuleList(
            VolumeConv(channels, QUERY_SIZE, levels) for channels, levels in STAGES
        )

    def forward(self, stages: list[Tensor]) -> Tensor:
        maps = [block(stage) for block, stage in zip(self.blocks, stages, strict=True)]  # X'_k
        matrices = []
        for k, (channels, levels) in enumerate(STAGES):
            overview = enlarge(maps[-1], 2 ** (len(STAGES) - 1 - k))
            attention = self.f_a[k](maps[k] + self.f_g[k](overview))  # (13)
            matrices.append(_sum_of_products(attention, maps[k], channels, levels) / voxel_count(k))
        return torch.cat(matrices, dim=2).flatten(1)


def _sum_of_products(attention: Tensor, volume: Tensor, channels: int, levels: int) -> Tensor:
    """Σ_j a_q,j X'_c,j: (B, QUERY_SIZE, channels)."""
    # Summing over the pixels for every pair of levels needs no copy of the large `attention`.
    pairs = volume.flatten(2) @ attention.flatten(2).transpose(1, 2)
    pairs = pairs.float().reshape(-1, channels, levels, QUERY_SIZE, levels)
    same_level = torch.eye(levels, device=pairs.device)[:, None]
    return (pairs * same_level).sum(dim=(2, 4)).transpose(1, 2)


def voxel_count(k: int) -> int:
    """The voxels of stage k in the paper's frame. Dividing by them only rescales f_X's weights."""
    return STAGES[k][1] * _PAPER_PIXELS // 4**k


def read(context: Tensor, query: Tensor) -> Tensor:
    """(x_1, ..., x_4) of equations 14-16: (B, READ_SIZE), for one query (B, QUERY_SIZE) each."""
    matrix = context.reshape(-1, QUERY_SIZE, READ_SIZE)
    return (query.softmax(dim=1)[:, None] @ matrix)[:, 0]
