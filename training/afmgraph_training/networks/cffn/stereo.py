"""The 3D half of CFFN: message passing on distances, angles and signed torsions.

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
from torch import Tensor, nn
from torch.nn import functional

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


class State(NamedTuple):
    """A mirror leaves `atoms` and `edges` as they are, reflects `vectors` and negates `hands`.

    Every layer is equivariant, so what is read from `atoms` is equal for mirror images.
    """

    atoms: Tensor  # (batch, n, width): shared with the 2D half
    vectors: Tensor  # (batch, n, 3, channels)
    hands: Tensor  # (batch, n, edge channels)
    edges: Tensor  # (batch, n, n, edge channels)


class Gather(nn.Module):
    """Σⱼ (mᵢⱼ W) ⊙ xⱼ: each channel of x has its own mixture of an edge's few message channels.

    Taken as one matrix product over j and those channels, it needs no wide array for each pair.
    """

    columns: Tensor

    def __init__(self, edge_channels: int, scalars: int, vectors: int) -> None:
        """x holds `scalars` channels, then `vectors` channels for each axis in turn."""
        super().__init__()
        self.mixtures = nn.Parameter(torch.randn(edge_channels, scalars + vectors))
        self.mixtures.data /= edge_channels**0.5
        columns = torch.cat([torch.arange(scalars), scalars + torch.arange(vectors).repeat(3)])
        self.register_buffer("columns", columns, persistent=False)

    def forward(self, messages: Tensor, x: Tensor) -> Tensor:
        """(batch, rows, n × edge channels) and (batch, n, channels) → (batch, rows, channels)."""
        mixtures = self.mixtures.index_select(1, self.columns)
        return messages @ (x[:, :, None] * mixtures).flatten(1, 2)


class StereoStart(nn.Module):
    """The first edge states (equation 15), and the vectors that the first angles are taken from."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        edge = settings.edge_channels
        self.sizes = [edge, edge, settings.channels]
        self.of_atoms = nn.Linear(settings.width, sum(self.sizes))
        self.radial = nn.Linear(settings.radial_functions, edge, bias=False)
        self.gather = Gather(edge, settings.channels, 0)

    def forward(self, atoms: Tensor, pairs: Pairs) -> tuple[Tensor, Tensor]:
        own, other, along = self.of_atoms(atoms).split(self.sizes, -1)
        ends = own[:, :, None] + other[:, None]
        edges = self.radial(pairs.radial) * (1 + ends)
        vectors = self.gather(_directed(edges, pairs), along)
        return edges, _by_axis(vectors, atoms)


class StereoLayer(nn.Module):
    """One message-passing step, which updates the edges and then the atoms."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width, channels, edge = settings.width, settings.channels, settings.edge_channels
        self.width, self.channels, self.edge = width, channels, edge
        self.norm = nn.LayerNorm(width)
        self.of_atoms = nn.Linear(width, 2 * edge + 2 * channels)
        self.of_vectors = nn.Linear(channels, 3 * edge + channels, bias=False)
        self.of_edges = nn.Linear(edge, edge, bias=False)
        self.radial = nn.Linear(settings.radial_functions, edge, bias=False)
        self.gather = Gather(edge, channels, channels)
        self.gather_directed = Gather(edge, channels, edge)
        self.mix = nn.Linear(channels, 2 * channels, bias=False)
        self.update = nn.Sequential(
            nn.Linear(width + 2 * channels + edge, width),
            nn.SiLU(),
            nn.Linear(width, width + channels),
        )

    def forward(self, state: State, pairs: Pairs) -> State:
        channels, edge = self.channels, self.edge
        atoms = self.norm(state.atoms)
        ends, sent, along = self.of_atoms(atoms).split([2 * edge, channels, channels], -1)
        probes, carried = self.of_vectors(bounded(state.vectors)).split([3 * edge, channels], -1)
        own, other = ends.split([edge, edge], -1)
        a, b, c = probes.split([edge, edge, edge], -1)

        at_i, at_j, cosines = angles_and_torsions(a, b, pairs.directions)
        joined = self.of_edges(state.edges) + own[:, :, None] + other[:, None]
        messages = functional.silu(joined + at_i + at_j + cosines) * self.radial(pairs.radial)

        plain = self.gather(messages.flatten(2), torch.cat([sent, carried.flatten(2)], -1))
        scalars, passed = plain.split([channels, 3 * channels], -1)
        sources = torch.cat([along, b.flatten(2)], -1)
        directed = _by_axis(self.gather_directed(_directed(messages, pairs), sources), atoms)
        pointing, moments = directed.split([channels, 3 * edge], -1)
        vectors = state.vectors + pointing + _by_axis(passed, atoms)
        moments = moments.reshape(*a.shape[:2], 3, 3, edge) + c[:, :, :, None] * b[:, :, None]
        hands = state.hands + signed_torsions(a, moments)

        first, second = self.mix(bounded(vectors)).split([channels, channels], -1)
        even = (1 + hands * hands).log()
        features = [atoms, scalars, dot(first, second), even]
        change, gates = self.update(torch.cat(features, -1)).split([self.width, channels], -1)
        vectors = vectors + (gates[:, :, None] * first)
        return State(state.atoms + change, vectors, hands, state.edges + messages)


def _directed(messages: Tensor, pairs: Pairs) -> Tensor:
    """mᵢⱼ uᵢⱼ: (batch, n × 3, n × edge channels)."""
    return (messages.flatten(2)[:, :, None] * pairs.spread).flatten(1, 2)


def _by_axis(values: Tensor, atoms: Tensor) -> Tensor:
    """(batch, n, 3, channels), from the same with two of the axes merged."""
    return values.reshape(atoms.shape[0], atoms.shape[1], 3, -1)
