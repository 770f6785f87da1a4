"""Element and bond counts: the features of the linear model that CFFN starts from."""

import torch
from torch import Tensor

from afmgraph.elements import ELEMENTS
from afmgraph.properties.inputs import BOND_TYPES

COUNTS = 1 + len(ELEMENTS) + len(BOND_TYPES) * len(ELEMENTS) ** 2


def counts_of(atoms: Tensor, bonds: Tensor) -> Tensor:
    """(batch, COUNTS): 1, the atoms of each element, and the bonds of each type and two ends."""
    elements = atoms[:, None, :, : len(ELEMENTS)]
    types = bonds[..., : len(BOND_TYPES)].permute(0, 3, 1, 2)
    by_ends = elements.transpose(2, 3) @ (types @ elements)
    by_element = elements.sum(2).flatten(1)
    return torch.cat([torch.ones_like(by_element[:, :1]), by_element, by_ends.flatten(1)], 1)
