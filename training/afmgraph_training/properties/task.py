"""What the trainer does for CFFN: where a run starts, its batches, and its test at the end."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from afmgraph.errors import InputError
from afmgraph.properties.manifest import Card
from afmgraph_training.checkpoint import SHIPPED_PROPERTY_WEIGHTS, Checkpoint, load_checkpoint
from afmgraph_training.config import PropertyConfig
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.properties.calibration import calibrate
from afmgraph_training.properties.scoring import fit_baseline, tested_card
from afmgraph_training.properties.store import PropertySet

_POOL = 24  # batches whose molecules are sorted by size together, so that little is padding


class PropertyTask:
    def __init__(self, config: PropertyConfig) -> None:
        self._config = config
        self._dataset = PropertySet.load(config.dataset)

    def starting_point(self, paused: Path) -> Checkpoint:
        config, card = self._config, self._dataset.card
        if paused.exists():
            checkpoint, network = self._loaded(paused)
            if _untested(network.card) != card:
                raise InputError(
                    f"{paused} was trained on another set than {config.dataset}. Choose another "
                    "output folder, and give its weights as start_from."
                )
            return checkpoint
        if config.start_from == "scratch":
            network = Cffn(config.network or Settings(), card)
            _fit_linear_part(network, self._dataset)
            return Checkpoint(network, "cffn")
        path = SHIPPED_PROPERTY_WEIGHTS.get(config.start_from, Path(config.start_from))
        checkpoint, earlier = self._loaded(path)
        network = _adapted(earlier, self._dataset)
        return Checkpoint(network, "cffn", checkpoint.samples_seen, checkpoint.seconds_trained)

    def batches(
        self, size: int, seed: Sequence[int], device: torch.device
    ) -> Iterator[tuple[dict[str, Tensor], torch.Size]]:
        """Epoch after epoch, each in a new order."""
        rng, chosen = np.random.default_rng(seed), self._dataset.select("train")
        size = min(size, len(chosen))
        while True:
            order = rng.permutation(chosen)[: len(chosen) // size * size]
            for pool in np.split(order, range(_POOL * size, len(order), _POOL * size)):
                by_size = pool[np.argsort(self._dataset.sizes(pool), kind="stable")]
                for batch in rng.permutation(by_size.reshape(-1, size)):
                    arrays = self._dataset.padded(batch)
                    tensors = {k: torch.from_numpy(v).to(device) for k, v in arrays.items()}
                    yield tensors, torch.Size([size])

    def finish(self, checkpoint: Checkpoint) -> None:
        assert isinstance(checkpoint.networks, Cffn)
        checkpoint.networks.card = tested_card(checkpoint.networks, self._dataset)
        calibrate(checkpoint.networks, self._dataset)

    def _loaded(self, path: Path) -> tuple[Checkpoint, Cffn]:
        checkpoint = load_checkpoint(path)
        network = checkpoint.networks
        if not isinstance(network, Cffn) or self._config.network not in (None, network.settings):
            raise InputError(
                f"{path} does not hold the cffn architecture with this [network] table. Choose "
                'another output folder, or another start_from, such as "scratch".'
            )
        return checkpoint, network


def _untested(card: Card) -> Card:
    errors = {"test_error", "baseline_error"}
    tests = {"targets": {"__all__": errors}, "force_error": True, "test_molecules": True}
    tests["intervals"] = True
    return Card.model_validate(card.model_dump(exclude=tests))  # type: ignore[arg-type]


def _adapted(earlier: Cffn, dataset: PropertySet) -> Cffn:
    """A network for the set's targets, with the earlier trunk and the heads of the same name."""
    network = Cffn(earlier.settings, dataset.card)
    network.trunk = earlier.trunk
    _fit_linear_part(network, dataset)
    new, old = network.readout, earlier.readout
    for place, before in enumerate(_untested(earlier.card).targets):
        for index, target in enumerate(dataset.card.targets):
            if (target.name, target.readout) == (before.name, before.readout):
                for ours, theirs in zip(new.head_of(target), old.head_of(before), strict=True):
                    ours.copy_(theirs)
            if target == before:
                new.linear.view(-1, new.features)[index] = old.linear.view(-1, old.features)[place]
                new.scales[index] = old.scales[place]
    return network


def _fit_linear_part(network: Cffn, dataset: PropertySet) -> None:
    """Leave the network only what the linear model on counts gets wrong."""
    weights, scales = fit_baseline(dataset, network.settings.pair_potential)
    if dataset.card.forces:
        in_training = np.repeat(dataset.splits == "train", np.diff(dataset.atom_starts))
        scales[0] = np.nanmean(np.abs(dataset.forces[in_training]))
    for index, target in enumerate(dataset.card.targets):
        if target.readout == "orbital":
            # Counts grow with the molecule, and an orbital's energy does not.
            weights[:, index] = 0
            weights[0, index] = np.nanmedian(dataset.values[dataset.select("train"), index])
    network.readout.linear.copy_(torch.from_numpy(weights.T).flatten())
    network.readout.scales.copy_(torch.from_numpy(scales).clamp(min=1e-6))
