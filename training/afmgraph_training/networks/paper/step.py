"""The graph half of the paper's network: equations 5-22, under the paper's names."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from afmgraph.elements import ELEMENTS, GROUPS
from afmgraph_training.networks.paper.readout import QUERY_SIZE, READ_SIZE, read

_HIDDEN = 20  # n_h and n_m
_ROUNDS = 3  # n_t
_GRAPH = 128  # n_G
_IMAGE = 128  # the size of h_X

# The paper predicts groups only and keeps every point, so one element stands for each group.
GROUP_ELEMENTS = [ELEMENTS.index(symbol) for symbol in ("H", "C", "N", "O", "Cl")]
_IMPOSSIBLE = -30.0  # a log-probability
_CENTRE = (8.0, 8.0, 0.0)  # Å, of the paper's frame; taking it off only changes the layers' biases


class Edges(NamedTuple):
    """Each bond in both directions, as indices into the B × K slots of a batch of steps."""

    receivers: Tensor
    senders: Tensor


def find_edges(bonds: Tensor) -> Edges:
    """The edges of symmetric adjacency matrices (B, K, K)."""
    step, receiver, sender = bonds.nonzero().unbind(dim=1)
    return Edges(step * bonds.shape[1] + receiver, step * bonds.shape[1] + sender)


def _mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class MessagePassing(nn.Module):
    """n_t rounds of equations 7 and 8."""

    def __init__(self) -> None:
        super().__init__()
        self.f_m = _mlp(2 * _HIDDEN, 64, 64, _HIDDEN)
        self.f_u = nn.GRUCell(_HIDDEN, _HIDDEN)

    def forward(self, hidden: Tensor, edges: Edges) -> Tensor:
        """Update the hidden vectors (B, K, n_h). Messages pass along the bonds only."""
        nodes = hidden.flatten(0, 1)
        targets = edges.receivers[:, None].expand(-1, _HIDDEN)
        for _ in range(_ROUNDS):
            ends = [nodes.index_select(0, end) for end in edges]
            messages = torch.zeros_like(nodes).scatter_add(0, targets, self.f_m(torch.cat(ends, 1)))
            nodes = self.f_u(messages, nodes)
        return nodes.view_as(hidden)


class PaperStep(nn.Module):
    """The graph so far and one new point to its element and bonds; see `Networks.steps`."""

    centre: Tensor
    group_to_element: Tensor  # (groups, elements + 1), 0 or 1

    def __init__(self) -> None:
        super().__init__()
        self.f_i = _mlp(3 + len(GROUPS), _HIDDEN)
        self.mpnn = MessagePassing()
        self.f_u = _mlp(_HIDDEN, 32, _GRAPH)
        self.f_s = _mlp(_HIDDEN, 32, _GRAPH)
        self.f_q = _mlp(_GRAPH + 3, 64, QUERY_SIZE)
        self.f_x = _mlp(READ_SIZE, _IMAGE)
        self.f_c = _mlp(_GRAPH + _IMAGE + 3, 32, len(GROUPS))
        self.f_e = _mlp(2 * _HIDDEN + _IMAGE, 32, 1)
        self.register_buffer("centre", torch.tensor(_CENTRE), persistent=False)
        group_to_element = torch.eye(len(ELEMENTS) + 1)[GROUP_ELEMENTS]
        self.register_buffer("group_to_element", group_to_element, persistent=False)

    def forward(
        self,
        position: Tensor,
        features: Tensor,
        neighbour_positions: Tensor,
        neighbour_features: Tensor,
        neighbour_states: Tensor,
        neighbour_bonds: Tensor,
    ) -> tuple[Tensor, Tensor]:
        log_groups, bond_logits = self.decide(
            position, features, neighbour_positions, neighbour_states, find_edges(neighbour_bonds)
        )
        element_logits = (log_groups - _IMPOSSIBLE) @ self.group_to_element + _IMPOSSIBLE
        return element_logits, bond_logits

    def decide(
        self, position: Tensor, context: Tensor, positions: Tensor, states: Tensor, edges: Edges
    ) -> tuple[Tensor, Tensor]:
        """The groups' log-probabilities (B, 5) and the bonds' logits (B, K)."""
        position, positions = position - self.centre, positions - self.centre
        groups = torch.arange(len(GROUPS), device=states.device)
        classes = (states[..., None] == groups).float()  # (5)
        placed = classes.sum(dim=2, keepdim=True)

        hidden = self.mpnn(self.f_i(torch.cat([positions, classes], 2)), edges)  # (6-8)
        h_graph = (placed * self.f_s(hidden).sigmoid() * self.f_u(hidden)).sum(dim=1)  # (9-11)
        query = self.f_q(torch.cat([h_graph, position], 1))  # (12)
        h_image = self.f_x(read(context, query))  # (13-17)
        log_groups = self.f_c(torch.cat([h_graph, h_image, position], 1)).log_softmax(1)  # (18)

        h_new = self.f_i(torch.cat([position, log_groups.exp()], 1))  # (20)
        shared = torch.cat([h_new, h_image], 1)[:, None].expand(-1, states.shape[1], -1)
        bond_logits = self.f_e(torch.cat([self.mpnn(hidden, edges), shared], 2))  # (21)
        return log_groups, bond_logits[..., 0]
