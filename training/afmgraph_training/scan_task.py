"""What the trainer does for the networks that read scans: where a run starts, and its batches."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from afmgraph.errors import InputError
from afmgraph_training.checkpoint import SHIPPED_WEIGHTS, Checkpoint, Progress, load_checkpoint
from afmgraph_training.config import Config
from afmgraph_training.data.batch import Batch
from afmgraph_training.data.stream import batches
from afmgraph_training.networks import create_networks


class ScanTask:
    def __init__(self, config: Config) -> None:
        self._config = config

    def starting_point(self, paused: Path) -> Checkpoint:
        config, path = self._config, paused
        if path.exists():
            checkpoint = load_checkpoint(path)
        elif config.start_from == "scratch":
            networks = create_networks(config.architecture, config.orders)
            checkpoint = Checkpoint(networks, config.architecture)
        else:
            path = SHIPPED_WEIGHTS if config.start_from == "shipped" else Path(config.start_from)
            checkpoint = load_checkpoint(path)
            checkpoint.progress, checkpoint.optimiser = Progress(), {}

        steps = getattr(checkpoint.networks, "steps", {})
        # A new run may leave orders out, but a paused one holds their optimiser's state.
        fits = (
            set(config.orders) == set(steps) if path == paused else set(config.orders) <= set(steps)
        )
        if checkpoint.architecture != config.architecture or not fits:
            raise InputError(
                f"{path} does not hold the {config.architecture} architecture with the orders "
                f"{', '.join(config.orders)}. Choose another output folder, or another start_from, "
                'such as "scratch".'
            )
        checkpoint.networks.steps = torch.nn.ModuleDict(
            {name: steps[name] for name in config.orders}
        )
        checkpoint.training_ranges = config.data.training_ranges()
        return checkpoint

    def batches(
        self, size: int, seed: Sequence[int], device: torch.device
    ) -> Iterator[tuple[Batch, torch.Size]]:
        for batch in batches(self._config.data, size, seed, device):
            yield batch, batch.images.shape

    def finish(self, checkpoint: Checkpoint) -> None:
        """Nothing: `afmgraph evaluate` tests these networks."""
