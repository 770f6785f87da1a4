"""Hand-made networks: each bright spot is a carbon, bonded to those within 1.6 Å."""

import torch
from torch import nn

from afmgraph_training.checkpoint import Checkpoint
from afmgraph_training.networks import Networks


class SpotDetector(nn.Module):
    def __init__(self):
        super().__init__()
        levels = torch.arange(20) * 0.1 - 1.5
        self.register_buffer("profile", torch.exp(-8 * levels**2)[:, None, None])
        self.describe = nn.Conv2d(10, 4, 6, stride=2, padding=2)

    def forward(self, images):
        return 0.7 * images[:, :1].relu() * self.profile, self.describe(images)


class DistanceStep(nn.Module):
    def forward(self, position, features, positions, neighbour_features, states, bonds):
        distances = (positions - position[:, None]).square().sum(dim=2).sqrt()
        carbon = 8 * torch.tensor([0.0, 1, *10 * [0]])
        return carbon + 0.1 * features[:, :1].tanh() * carbon, 10 * (1.6 - distances)


class ToyNetworks(Networks):
    def __init__(self, orders):
        super().__init__()
        self.neighbours, self.neighbour_radius = 12, 3.2
        self.detector = SpotDetector()
        self.steps = nn.ModuleDict({order: DistanceStep() for order in orders})


def toy_checkpoint(orders=("random", "y")):
    torch.manual_seed(0)
    return Checkpoint(ToyNetworks(orders), "toy", 7, 1.5, {"heights": (1, 15)})
