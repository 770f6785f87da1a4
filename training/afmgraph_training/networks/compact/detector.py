"""The CNN. Every operation is local, so the size of the frame does not matter."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph.grid import LEVELS
from afmgraph.prepare.channels import CHANNELS

FEATURES = 64


class Detector(nn.Module):
    """A residual U-Net with cells of 0.25, 0.5 and 1 Å, and heights as channels."""

    def __init__(self) -> None:
        super().__init__()
        self.contrast = LocalContrast()
        self.fine = nn.Sequential(_convolution(CHANNELS, 64, size=4, stride=2), Residual(64))
        self.middle = nn.Sequential(_convolution(64, 128, stride=2), Residual(128))
        self.coarse = nn.Sequential(
            _convolution(128, 192, stride=2), *(Residual(192) for _ in range(3)), _up(192, 128)
        )
        self.middle_again = nn.Sequential(Residual(128), Residual(128), _up(128, 64))
        self.fine_again = nn.Sequential(Residual(64), _convolution(64, 128, size=1))
        self.grid_head = nn.Conv2d(128, 4 * LEVELS, 1)
        self.feature_head = nn.Conv2d(128, FEATURES, 1)
        assert self.grid_head.bias is not None
        nn.init.constant_(self.grid_head.bias, -6.0)  # almost every voxel is empty

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, CHANNELS, y, x) → grid (batch, LEVELS, y, x), features at half resolution."""
        logits, features = self.logits(images)
        # Nothing is known, and nothing is trained, where no image was measured.
        measured = images.abs().amax(dim=1, keepdim=True).sign()
        return logits.sigmoid() * measured, features

    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(images.device.type, enabled=False):
            images = self.contrast(images)
        fine = self.fine(images)
        middle = self.middle(fine)
        middle = middle + self.coarse(middle)
        fine = self.fine_again(fine + self.middle_again(middle))
        return functional.pixel_shuffle(self.grid_head(fine), 2), self.feature_head(fine)


class LocalContrast(nn.Module):
    """Gives each image zero mean and unit variance over about 3 Å around every pixel.

    That removes background slopes, and lets a flat molecule keep its contrast beside a tall one.
    Zeros are pixels that were not measured: they count for nothing and stay zero.
    """

    CELL = 8  # pixels; the statistics are smooth, so they are taken on cells of 1 Å
    FLOOR = 0.03  # of the image's own scale; keeps an empty, noise-free area empty
    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        window = torch.exp(-0.5 * (torch.arange(-7.0, 8.0) / 3) ** 2)
        self.register_buffer("window", window.repeat(CHANNELS, 1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        measured = (images != 0).float()
        coverage = self._local_sum(measured) + 1e-6
        detail = (images - self._enlarged(self._local_sum(images) / coverage)) * measured
        variance = self._local_sum(detail * detail) / coverage
        return detail * self._enlarged((variance + self.FLOOR**2).rsqrt())

    def _local_sum(self, images: Tensor) -> Tensor:
        cells = functional.avg_pool2d(images, self.CELL)
        cells = functional.conv2d(cells, self.window, padding=(0, 7), groups=CHANNELS)
        return functional.conv2d(
            cells, self.window.transpose(2, 3), padding=(7, 0), groups=CHANNELS
        )

    def _enlarged(self, cells: Tensor) -> Tensor:
        return functional.interpolate(cells, scale_factor=float(self.CELL), mode="bilinear")


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        scale = nn.BatchNorm2d(channels)
        nn.init.constant_(scale.weight, 0.2)
        self.branch = nn.Sequential(
            _convolution(channels, channels),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            scale,
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.branch(x))


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _up(inputs: int, outputs: int) -> nn.Module:
    """Each of the four finer cells gets its own projection, so that position survives."""
    return nn.Sequential(
        nn.Conv2d(inputs, 4 * outputs, 1, bias=False),
        nn.BatchNorm2d(4 * outputs),
        nn.PixelShuffle(2),
    )
