"""The 3D half: message passing between all pairs of atoms within the cut-off."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph_training.networks.cffn.geometry import (
    Pairs,
    angles_and_torsions,
    bounded,
    dot,
    signed_torsions,
)
from afmgraph_training.networks.cffn.settings import Settings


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
