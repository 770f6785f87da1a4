"""The features of the linear model that CFFN starts from."""

import torch
from torch import Tensor

from afmgraph.properties.inputs import BOND_TYPES, ELEMENTS

COUNTS = 1 + len(ELEMENTS) + len(BOND_TYPES) * len(ELEMENTS) ** 2
_POWERS = 1, 2, 3
PAIR_TERMS = 3 * len(_POWERS) * len(ELEMENTS) ** 2


def counts_of(atoms: Tensor, bonds: Tensor) -> Tensor:
    """(batch, COUNTS): 1, the atoms of each element, and the bonds of each type and two ends."""
    elements = atoms[:, None, :, : len(ELEMENTS)]
    types = bonds[..., : len(BOND_TYPES)].permute(0, 3, 1, 2)
    by_ends = elements.transpose(2, 3) @ (types @ elements)
    by_element = elements.sum(2).flatten(1)
    return torch.cat([torch.ones_like(by_element[:, :1]), by_element, by_ends.flatten(1)], 1)


def pair_terms_of(atoms: Tensor, bonds: Tensor, positions: Tensor) -> Tensor:
    """(batch, PAIR_TERMS): sums of 1/rᵏ by both elements, for pairs 1, 2 and more bonds apart."""
    index = torch.arange(positions.shape[1], device=positions.device)
    present = atoms[..., : len(ELEMENTS)].sum(-1)
    real = present[:, None] * present[:, :, None] * (index[:, None] != index).to(positions)
    offsets = positions[:, None] - positions[:, :, None]
    inverse = real * ((offsets * offsets).sum(-1) + (1 - real)).rsqrt()
    bonded = bonds[..., : len(BOND_TYPES)].sum(-1)
    across = (bonded @ bonded).clamp(max=1) * (1 - bonded)
    kinds = bonded, across, 1 - bonded - across
    terms = torch.stack([kind * inverse**power for kind in kinds for power in _POWERS], 1)
    elements = atoms[:, None, :, : len(ELEMENTS)]
    return (elements.transpose(2, 3) @ (terms @ elements)).flatten(1)


def linear_features(atoms: Tensor, bonds: Tensor, positions: Tensor, pairs: bool) -> Tensor:
    counts = counts_of(atoms, bonds)
    return torch.cat([counts, pair_terms_of(atoms, bonds, positions)], 1) if pairs else counts
