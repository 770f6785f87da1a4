"""The 3D attention U-Net that turns the images into the position grid."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph.grid import LEVELS
from afmgraph_training.networks.paper.volumes import (
    Block,
    MixLevels,
    VolumeConv,
    enlarge,
    interpolation,
    pooling,
)

# The channels and levels of X_1 to X_4. Each stage has half the resolution of the one before.
STAGES = ((4, 10), (8, 5), (16, 4), (32, 2))
_POOL_STRIDES = (2, 1, 2)  # along z
_DECODER_STAGES = ((32, 4), (16, 10), (8, LEVELS))
_GATE_CHANNELS = 32


class Encoder(nn.Module):
    """Images (B, 10, Y, X), a volume with one channel, to X_1 ... X_4."""

    def __init__(self) -> None:
        super().__init__()
        inputs = (1, *(channels for channels, _ in STAGES))
        self.blocks = nn.ModuleList(Block(inputs[k], *stage) for k, stage in enumerate(STAGES))
        self.pools = nn.ModuleList(
            MixLevels(channels, pooling(levels, stride))
            for (channels, levels), stride in zip(STAGES[:-1], _POOL_STRIDES, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        first, *later = self.blocks
        stages = [first(images)]
        for pool, block in zip(self.pools, later, strict=True):
            stages.append(block(pool(functional.avg_pool2d(stages[-1], 2))))
        return stages


class Decoder(nn.Module):
    """X_1 ... X_4 to the density of atoms (B, LEVELS, Y, X) of equation 1."""

    def __init__(self) -> None:
        super().__init__()
        inputs = (STAGES[-1], *_DECODER_STAGES[:-1])
        skips = STAGES[-2::-1]
        self.gates = nn.ModuleList(_Gate(*skip) for skip in skips)
        self.stages = nn.ModuleList(map(_DecoderStage, inputs, skips, _DECODER_STAGES))
        self.head = VolumeConv(_DECODER_STAGES[-1][0], 1, LEVELS, gain=0.1)

    def forward(self, stages: list[Tensor]) -> Tensor:
        *skips, overview = stages
        volume = overview
        for up, (gate, stage) in enumerate(zip(self.gates, self.stages, strict=True), start=1):
            volume = stage(volume, gate(skips[-up], enlarge(overview, 2**up)))
        return self.head(volume)


class _Gate(nn.Module):
    """Weigh each voxel of a skip connection by what it and X_4 hold there."""

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.channels = channels
        self.local = VolumeConv(channels, _GATE_CHANNELS, levels)
        self.overview = VolumeConv(STAGES[-1][0], _GATE_CHANNELS, levels, levels_in=STAGES[-1][1])
        self.attention = VolumeConv(_GATE_CHANNELS, 1, levels)

    def forward(self, skip: Tensor, overview: Tensor) -> Tensor:
        attention = self.attention(self.local(skip).relu() + self.overview(overview).relu())
        return (skip.unflatten(1, (self.channels, -1)) * attention.sigmoid()[:, None]).flatten(1, 2)


class _DecoderStage(nn.Module):
    """Upscale, then four convolutions, of which the third also takes the skip connection."""

    def __init__(
        self, below: tuple[int, int], skip: tuple[int, int], output: tuple[int, int]
    ) -> None:
        """Each argument is (channels, levels)."""
        super().__init__()
        channels, levels = output
        self.stretch = MixLevels(below[0], interpolation(below[1], levels))
        self.stretch_skip = MixLevels(skip[0], interpolation(skip[1], levels))
        self.before = Block(below[0], channels, levels)
        self.after = Block(channels + skip[0], channels, levels)

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        volume = self.before(enlarge(self.stretch(below), 2))
        return self.after(torch.cat([volume, self.stretch_skip(skip)], dim=1))
