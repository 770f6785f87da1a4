"""3D operations on volumes that are stored as images: (B, channels × levels, Y, X).

The network has as few as one channel, where 3D kernels leave most of a GPU idle and ONNX Runtime
has no fast path. The number of levels is fixed, so a 3D convolution is exactly a 2D one whose
weights form a band along z. The parameters are those of the 3D convolution.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def interpolation(levels_in: int, levels_out: int) -> Tensor:
    """Linear interpolation along z, as a matrix (levels_out, levels_in)."""
    return functional.interpolate(torch.eye(levels_in)[None], levels_out, mode="linear")[0].T


def pooling(levels: int, stride: int) -> Tensor:
    """The mean of pairs of levels, as a matrix (levels_out, levels)."""
    return functional.avg_pool1d(torch.eye(levels), 2, stride).T


def enlarge(volume: Tensor, factor: int) -> Tensor:
    """Interpolate along x and y. With `interpolation` along z, this is trilinear."""
    if factor == 1:
        return volume
    return functional.interpolate(volume, scale_factor=factor, mode="bilinear")


class MixLevels(nn.Module):
    """Apply a fixed matrix (levels_out, levels_in) along z, to each channel."""

    weight: Tensor

    def __init__(self, channels: int, matrix: Tensor) -> None:
        super().__init__()
        weight = torch.block_diag(*[matrix] * channels)
        self.register_buffer("weight", weight[:, :, None, None], persistent=False)

    def forward(self, volume: Tensor) -> Tensor:
        return functional.conv2d(volume, self.weight)


class VolumeConv(nn.Module):
    """A 3D convolution with zero padding.

    An input with other `levels_in` is first interpolated along z, at no cost: that is linear too.
    """

    taps: Tensor  # (size, levels, levels_in): what each slice of the kernel reads at each level

    def __init__(
        self,
        inputs: int,
        outputs: int,
        levels: int,
        size: int = 3,
        levels_in: int | None = None,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        # Nothing normalises the activations, so the initial weights must keep their scale.
        spread = gain / math.sqrt(inputs * size**3)
        self.weight = nn.Parameter(spread * torch.randn(outputs, inputs, size**3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.levels, self.padding = levels, size // 2
        padded = functional.pad(
            interpolation(levels_in or levels, levels), (0, 0, self.padding, self.padding)
        )
        taps = torch.stack([padded[offset : offset + levels] for offset in range(size)])
        self.register_buffer("taps", taps, persistent=False)

    @property
    def kernel(self) -> Tensor:
        """(outputs, inputs, z, y, x). It is stored flat: a 5D parameter cannot go channels-last."""
        return self.weight.unflatten(2, (len(self.taps),) * 3)

    def forward(self, volume: Tensor) -> Tensor:
        weight = torch.einsum("oidyx,dzw->oziwyx", self.kernel, self.taps)
        bias = self.bias[:, None].expand(-1, self.levels).flatten()
        return functional.conv2d(
            volume, weight.flatten(2, 3).flatten(0, 1), bias, padding=self.padding
        )


class Block(nn.Module):
    """Two convolutions, and a residual connection around them."""

    def __init__(self, inputs: int, outputs: int, levels: int) -> None:
        super().__init__()
        self.first = VolumeConv(inputs, outputs, levels, gain=math.sqrt(2))
        self.second = VolumeConv(outputs, outputs, levels)
        self.shortcut = (
            nn.Identity() if inputs == outputs else VolumeConv(inputs, outputs, levels, 1)
        )

    def forward(self, volume: Tensor) -> Tensor:
        return (self.second(self.first(volume).relu()) + self.shortcut(volume)).relu()
