"""Teacher forcing: every step of every true graph in a batch, as one batch of steps."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from afmgraph.elements import GROUP_OF_ELEMENT
from afmgraph.grid import WAITING
from afmgraph_training.data.batch import Batch
from afmgraph_training.networks.base import turn_keys
from afmgraph_training.networks.paper.step import Edges, find_edges

_JITTER = (0.2, 0.2, 0.05)  # Å; the standard deviation of the new atom's position along each axis
_MAX_JITTER = 0.5  # Å


class Steps(NamedTuple):
    """One step for each of the S atoms of a batch, with K the size of its largest graph."""

    scan: Tensor  # (S,) index into the batch
    position: Tensor  # (S, 3) Å
    neighbour_positions: Tensor  # (S, K, 3) Å, in the order of construction
    neighbour_states: Tensor  # (S, K)
    edges: Edges  # the bonds among the atoms placed
    true_group: Tensor  # (S,)
    true_bonds: Tensor  # (S, K) bool


def all_steps(batch: Batch, labelled: Tensor, order: str) -> Steps:
    """The step that adds each `labelled` (B, n) atom to the true graph of those before it."""
    positions, bonds = batch.positions, batch.bonds()
    groups = torch.as_tensor(GROUP_OF_ELEMENT, device=bonds.device)[batch.elements]
    slots = max(int(labelled.sum(dim=1).max()), 1)
    sequence = turn_keys(positions, order).masked_fill(~labelled, torch.inf).argsort()[:, :slots]

    scan, turn = labelled.gather(1, sequence).nonzero().unbind(dim=1)
    atom, others = sequence[scan, turn], sequence[scan]
    placed = torch.arange(slots, device=turn.device) < turn[:, None]
    among = bonds[scan[:, None, None], others[:, :, None], others[:, None]]
    return Steps(
        scan=scan,
        position=positions[scan, atom],
        neighbour_positions=positions[scan[:, None], others],
        neighbour_states=groups[scan[:, None], others].masked_fill(~placed, WAITING),
        edges=find_edges(among & placed[:, :, None] & placed[:, None]),
        true_group=groups[scan, atom],
        true_bonds=bonds[scan[:, None], atom[:, None], others] & placed,
    )


def jittered(positions: Tensor) -> Tensor:
    """Positions (S, 3) as far off as those that the peak finder will give."""
    shifts = torch.stack([std * torch.randn_like(positions[:, 0]) for std in _JITTER], dim=1)
    return positions + shifts.renorm(2, 0, _MAX_JITTER)


def step_losses(steps: Steps, log_groups: Tensor, bond_logits: Tensor) -> dict[str, Tensor]:
    """The cross-entropies of the class and of the edges to placed atoms, as means over steps."""
    placed = steps.neighbour_states < WAITING
    edges = functional.binary_cross_entropy_with_logits(
        bond_logits, steps.true_bonds.float(), placed.float(), reduction="none"
    )
    count = max(len(steps.scan), 1)  # a batch of empty frames has no step
    return {
        "class": functional.nll_loss(log_groups, steps.true_group, reduction="sum") / count,
        "edge": (edges.sum(dim=1) / placed.sum(dim=1).clamp(min=1)).sum() / count,
    }
