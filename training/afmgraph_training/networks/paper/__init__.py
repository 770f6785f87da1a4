"""The network of the paper, equation by equation: the baseline for `compact`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph.errors import InputError
from afmgraph.reconstruct.bundle import Thresholds
from afmgraph_training.data.batch import Batch
from afmgraph_training.networks.base import Networks
from afmgraph_training.networks.paper.detector import PEAK_DENSITY, PaperDetector
from afmgraph_training.networks.paper.step import PaperStep
from afmgraph_training.networks.paper.teacher import all_steps, jittered, step_losses

_GRID_WEIGHT = 100.0  # of the squared error of the density


class PaperNetworks(Networks):
    """The CNN and the step network share an encoder, so they train together, for one order."""

    def __init__(self, orders: Sequence[str]) -> None:
        super().__init__()
        if len(orders) != 1:
            raise InputError(
                f"The paper architecture trains for one order, not {len(orders)}. "
                "Train a model for each."
            )
        self.detector = PaperDetector()
        self.steps = nn.ModuleDict({orders[0]: PaperStep()})

    def losses(self, batch: Batch, stage: str) -> dict[str, Tensor]:
        """The paper's loss. Its only stage is "joint"."""
        ((order, network),) = self.steps.items()
        assert isinstance(network, PaperStep)
        labelled = batch.in_frame() & (batch.positions[..., 2] >= Thresholds().depth)
        # This waits for the GPU, so it comes before the CNN fills the GPU's queue.
        steps = all_steps(batch, labelled, order)
        grid, features = self.detector(batch.images)

        # bf16 would round positions to 0.03 Å, and what follows is small.
        with torch.autocast(grid.device.type, enabled=False):
            log_groups, bond_logits = network.decide(
                jittered(steps.position),
                features.flatten(1).index_select(0, steps.scan),
                steps.neighbour_positions,
                steps.neighbour_states,
                steps.edges,
            )
            grid_error = functional.mse_loss(grid, batch.position_grid(labelled)) * PEAK_DENSITY**2
            return {
                "grid": _GRID_WEIGHT * grid_error,
                **step_losses(steps, log_groups, bond_logits),
            }
