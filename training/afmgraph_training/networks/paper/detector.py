"""The image half of the paper's network."""

import math

import torch
from torch import Tensor, nn

from afmgraph.grid import SIGMA
from afmgraph_training.networks.paper.readout import Readout
from afmgraph_training.networks.paper.unet import Decoder, Encoder

PEAK_DENSITY = (2 * math.pi * SIGMA**2) ** -1.5  # Å⁻³; the top of one peak in equation 1


class PaperDetector(nn.Module):
    """Images (B, 10, Y, X) to the grid (B, 20, Y, X) and the context as a 1 × 1 feature map."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.decoder = Decoder()
        self.readout = Readout()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        stages = self.encoder(standardise(images).contiguous(memory_format=torch.channels_last))
        return self.decoder(stages).float() / PEAK_DENSITY, self.readout(stages)[:, :, None, None]


def standardise(images: Tensor) -> Tensor:
    """Each image to zero mean and unit variance. Unmeasured pixels, which are 0, stay 0."""
    measured = (images != 0).float()
    count = measured.sum(dim=(2, 3), keepdim=True).clamp(min=1)
    centred = (images - images.sum(dim=(2, 3), keepdim=True) / count) * measured
    return centred / (centred.square().sum(dim=(2, 3), keepdim=True) / count + 1e-8).sqrt()
