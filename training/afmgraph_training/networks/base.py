"""What the trainer and the exporter need from an architecture."""

from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from afmgraph_training.data.batch import Batch

_Batch = TypeVar("_Batch")


class Trainable(nn.Module, Generic[_Batch]):
    """Anything that the trainer can train."""

    def trained_in(self, stage: str) -> nn.Module:
        """The part that a stage changes. The rest stays frozen, in evaluation mode."""
        return self

    def compile_for_training(self) -> None:
        """Fuse the operations that gain from it, at the cost of a slow first batch."""

    def losses(self, batch: _Batch, stage: str) -> dict[str, Tensor]:
        """Named scalars, whose sum is minimised."""
        raise NotImplementedError


class Networks(Trainable[Batch]):
    """A detector and its step networks. docs/bundles.md gives their inputs and outputs."""

    detector: nn.Module  # images → grid, features
    steps: nn.ModuleDict  # order → step network

    neighbours: int | None = None  # how many points a step sees; None for all
    neighbour_radius: float | None = None  # Å


def turn_keys(positions: Tensor, order: str) -> Tensor:
    """A key for each of `positions` (..., 3): the point with the lower key is placed first."""
    if order == "random":
        return torch.rand_like(positions[..., 0])
    return -positions[..., "xyz".index(order)]
