"""Distances, angles and signed torsions, as smooth functions of the positions.

No triplet or quadruplet of atoms is listed. An atom i holds vectors a = Σₖ wₖ uᵢₖ: sums of the
directions to its neighbours, with learnt weights. With b = Σₗ wₗ uⱼₗ at j, and u from i to j:

    a·u              = Σₖ wₖ cos θₖᵢⱼ
    a·b − (a·u)(b·u) = Σₖₗ wₖ wₗ sin θₖᵢⱼ sin θᵢⱼₗ cos φₖᵢⱼₗ
    u·(a × b)        = Σₖₗ wₖ wₗ sin θₖᵢⱼ sin θᵢⱼₗ sin φₖᵢⱼₗ

The sines of θ take a torsion φ out just where it is undefined, on a straight line of atoms.
Vectors are (batch, n, 3, channels).
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from afmgraph_training.networks.cffn.settings import Settings


class Pairs(NamedTuple):
    """Every ordered pair i, j of a molecule's atoms: the paper's fully connected 3D graph."""

    directions: Tensor  # (batch, n, n, 3): the unit vector from i to j
    spread: Tensor  # (batch, n, 3, n × edge channels): the same, repeated for each channel
    radial: Tensor  # (batch, n, n, functions): zero beyond the cut-off, for i = j and for padding


def pairs_of(positions: Tensor, present: Tensor, settings: Settings) -> Pairs:
    """`positions`: (batch, n, 3) Å. `present`: (batch, n, 1), 0 for padding."""
    index = torch.arange(positions.shape[1], device=positions.device)
    real = present[:, :, None] * present[:, None] * (index[:, None] != index)[..., None].to(present)
    offsets = positions[:, None] - positions[:, :, None]
    distances = ((offsets * offsets).sum(-1, keepdim=True) + (1 - real)).sqrt()
    directions = offsets / distances
    spread = directions.transpose(2, 3)[..., None].expand(-1, -1, -1, -1, settings.edge_channels)

    angle = math.pi * (distances / settings.cutoff).clamp(max=1)
    orders = torch.arange(1, settings.radial_functions + 1, device=positions.device).to(positions)
    # Spherical Bessel functions of order 0, the paper's radial basis, under a cosine envelope.
    radial = (orders * angle).sin() * (real * (1 + angle.cos()) / distances)
    return Pairs(directions, spread.flatten(3), radial)


def angles_and_torsions(a: Tensor, b: Tensor, directions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(batch, n, n, channels) each: the terms in cos θ at i, in cos θ at j, and in cos φ."""
    at_i, at_j = directions @ a, (directions @ b).transpose(1, 2).contiguous()
    # at_j is along the direction from j to i, hence the sign.
    return at_i, at_j, (a[:, :, None] * b[:, None]).sum(3) + at_i * at_j


def signed_torsions(a: Tensor, moments: Tensor) -> Tensor:
    """Σⱼ mᵢⱼ u·(a × b), from `moments` Σⱼ mᵢⱼ u ⊗ b: (batch, n, 3, 3, channels).

    With c ⊗ b for moments, it is the volume c·(a × b) of one atom's own vectors.
    """
    _, xy, _, _, _, yz, zx, _, _ = (moments.transpose(2, 3) - moments).flatten(2, 3).unbind(2)
    return dot(a, torch.stack([yz, zx, xy], 2))


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(2)


def bounded(vectors: Tensor) -> Tensor:
    """RMS normalisation over axes and channels, with a floor that keeps it smooth at zero."""
    return vectors * (0.75 * (vectors * vectors).mean((2, 3), keepdim=True) + 0.06).rsqrt()
