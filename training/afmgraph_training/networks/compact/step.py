"""The step network: the element of one new point, and its bonds to the atoms already placed."""

import torch
from torch import Tensor, nn

from afmgraph.elements import ELEMENTS
from afmgraph.grid import EMPTY
from afmgraph_training.networks.compact.detector import FEATURES

_WIDTH = 96
_SHELLS = 16  # Gaussians that encode a distance
_SHELL_WIDTH = 0.16  # Å


class Step(nn.Module):
    """Passes messages among the neighbours. It sees offsets, never x or y in the frame."""

    shells: Tensor
    states: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("shells", 0.8 + _SHELL_WIDTH * torch.arange(_SHELLS), persistent=False)
        self.register_buffer("states", torch.arange(EMPTY, dtype=torch.int32), persistent=False)
        self.own = _perceptron(FEATURES + 1, _WIDTH)
        self.neighbour = nn.Linear(FEATURES + 3 + _SHELLS + EMPTY + 1, _WIDTH)
        self.rounds = nn.ModuleList(_perceptron(4 * _WIDTH, _WIDTH) for _ in range(2))
        self.summary = _perceptron(3 * _WIDTH, _WIDTH)
        self.element = _perceptron(_WIDTH, len(ELEMENTS) + 1)
        self.bond = _perceptron(_WIDTH, 1)

    def forward(
        self,
        position: Tensor,  # (batch, 3) Å
        features: Tensor,  # (batch, FEATURES)
        neighbour_positions: Tensor,  # (batch, k, 3) Å
        neighbour_features: Tensor,  # (batch, k, FEATURES)
        neighbour_states: Tensor,  # (batch, k) int32
        neighbour_bonds: Tensor,  # (batch, k, k)
    ) -> tuple[Tensor, Tensor]:
        """Logits of ELEMENTS and "no atom" (batch, 12), and of a bond to each neighbour."""
        states = (neighbour_states[..., None] == self.states).float()
        present = states.sum(dim=-1, keepdim=True)
        offsets = neighbour_positions - position[:, None]
        distances = _lengths(offsets)[..., None]
        shells = torch.exp(-(((distances - self.shells) / _SHELL_WIDTH) ** 2))
        bond_counts = neighbour_bonds.sum(dim=-1, keepdim=True)

        own = self.own(torch.cat([features, position[:, 2:]], dim=-1))
        described = torch.cat([neighbour_features, offsets, shells, states, bond_counts], dim=-1)
        hidden = (self.neighbour(described) + own[:, None]).relu() * present

        touching = _within_bond_length(_lengths(offsets[:, :, None] - offsets[:, None]))
        touching_new = _within_bond_length(distances).transpose(1, 2)
        for update in self.rounds:
            around_new = (touching_new @ hidden).expand_as(hidden)
            messages = [hidden, neighbour_bonds @ hidden, touching @ hidden, around_new]
            hidden = (hidden + update(torch.cat(messages, dim=-1))) * present

        pooled = [own, (touching_new @ hidden)[:, 0], 0.25 * hidden.sum(dim=1)]
        own = own + self.summary(torch.cat(pooled, dim=-1))
        return self.element(own), self.bond(hidden + own[:, None])[..., 0]


def _lengths(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(dim=-1).sqrt()


def _within_bond_length(distances: Tensor) -> Tensor:
    return torch.sigmoid(6 * (1.9 - distances))


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, outputs))
