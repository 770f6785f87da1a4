"""The 2D half: a Pathfinder Discovery Network on the bond graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph.properties.inputs import BOND_FEATURES, BOND_TYPES, ELEMENTS

_PATHS = 4


class PlanarLayer(nn.Module):
    """The paper's equations 16 and 17, with `_PATHS` learnt graphs that share out the channels.

    Each bond feature is one adjacency matrix. So is each element, for the bonds that end in it.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_bonds = nn.Parameter(torch.randn(_PATHS, len(BOND_FEATURES)))
        self.of_ends = nn.Linear(len(ELEMENTS), _PATHS, bias=False)
        self.norm = nn.LayerNorm(width)
        self.convolve = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def forward(self, states: Tensor, elements: Tensor, bonds: Tensor) -> Tensor:
        """`states`: (batch, n, width). `elements`: (batch, n, ELEMENTS), one-hot.

        `bonds`: (batch, BOND_FEATURES, n, n).
        """
        batch, atoms, _ = states.shape
        ends = self.of_ends(elements).transpose(1, 2)
        summed = (self.of_bonds @ bonds.flatten(2)).reshape(batch, _PATHS, atoms, atoms)
        bonded = 2 * bonds[:, : len(BOND_TYPES)].sum(1, keepdim=True)
        graphs = (summed + ends[:, :, None] + ends[..., None]).sigmoid() * bonded
        # D^-1/2 (G + I) D^-1/2 X W
        scales = (1 + graphs.sum(-1, keepdim=True)).rsqrt()
        mixed = self.convolve(self.norm(states))
        mixed = scales * mixed.reshape(batch, atoms, _PATHS, -1).transpose(1, 2)
        mixed = (scales * (mixed + (graphs @ mixed))).transpose(1, 2).flatten(2)
        return states + self.out(functional.silu(mixed))
