"""CFFN, the Chemical Feature Fusion Network of Du et al. See docs/property-models.md."""

import torch
from torch import Tensor
from torch.nn import functional

from afmgraph.properties.inputs import ELEMENTS, INPUTS
from afmgraph.properties.manifest import Card
from afmgraph_training.networks.base import Trainable
from afmgraph_training.networks.cffn.novelty import Novelty
from afmgraph_training.networks.cffn.readout import Readout, length, linear_features
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.networks.cffn.stereo import pairs_of
from afmgraph_training.networks.cffn.trunk import Trunk

_FORCE_WEIGHT = 100  # Å: how much more a force counts than its energy, as in the paper
_VECTOR_WEIGHT = 2  # of a dipole's error, where its direction is known


class Cffn(Trainable[dict[str, Tensor]]):
    """Takes a batch of what `network_inputs` gives, padded with zeros."""

    def __init__(self, settings: Settings, card: Card) -> None:
        super().__init__()
        self.settings, self.card = settings, card
        self.trunk = Trunk(settings)
        self.readout = Readout(card.targets, settings)
        self.novelty = Novelty(settings.width) if card.intervals else None

    def forward(self, atoms: Tensor, bonds: Tensor, positions: Tensor) -> Tensor:
        """(batch, targets), each in its unit."""
        return self._read(atoms, bonds, positions)[0]

    def with_states(self, atoms: Tensor, bonds: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The values, and the atom states that they are read from: (batch, n, width)."""
        values, _, states = self._read(atoms, bonds, positions)
        return values, states

    def with_forces(self, atoms: Tensor, bonds: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The values, and minus the gradient of the first: (batch, n, 3)."""
        with torch.enable_grad():
            positions = positions.detach().requires_grad_()
            values = self(atoms, bonds, positions)
            first, ones = values[:, 0], torch.ones_like(values[:, 0])
            slopes = torch.autograd.grad(first, positions, ones, create_graph=self.training)
        return values, -slopes[0]

    def losses(self, batch: dict[str, Tensor], stage: str) -> dict[str, Tensor]:
        """Mean absolute errors, as shares of each target's scale; cross-entropy for a logit."""
        # bfloat16 is too coarse for a derivative. Its noise also breaks the symmetry of a molecule
        # such as methane, which then gets other values in float32.
        with torch.autocast(batch["atoms"].device.type, enabled=False):
            return self._losses(batch)

    def _losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        inputs, labels = [batch[name] for name in INPUTS], batch["values"]
        scales = self.readout.scales
        if self.card.forces:
            values, forces = self.with_forces(*inputs)
            return {
                "values": _known_mean(values, labels, scales).sum() / _FORCE_WEIGHT,
                "forces": _known_mean(forces.flatten(), batch["forces"].flatten(), scales[0]),
            }
        values, dipoles, _ = self._read(*inputs)
        names = self.readout.names
        losses = dict(zip(names, _known_mean(values, labels, scales), strict=True))
        for name, vector in dipoles.items():
            # Where the dipole's direction is known, the loss is on the vector. That on its length
            # is then left out: for a reversed vector, the two gradients would cancel.
            place, is_directed = names.index(name), ~batch["dipoles"][:, 0].isnan()
            of_vector = _VECTOR_WEIGHT * length(vector - batch["dipoles"].nan_to_num())
            of_length = values[:, place] - labels[:, place].nan_to_num()
            missed = torch.where(is_directed, of_vector, of_length)
            losses[name] = _known_mean(missed, 0 * labels[:, place], scales[place])
        for name in self.readout.members["handed"]:
            agreement = (values * labels.nan_to_num())[:, names.index(name)]
            losses[name] = functional.softplus(-agreement).mean()
        return losses

    def _read(
        self, atoms: Tensor, bonds: Tensor, positions: Tensor
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        present = atoms[..., : len(ELEMENTS)].sum(-1, keepdim=True)
        state = self.trunk(atoms, bonds, pairs_of(positions, present, self.settings))
        features = linear_features(atoms, bonds, positions, self.settings.pair_potential)
        return *self.readout(state, positions, present, features), state.atoms


def _known_mean(values: Tensor, labels: Tensor, scales: Tensor) -> Tensor:
    """The mean absolute error along axis 0, over the labels that are not NaN."""
    known = ~labels.isnan()
    errors = (values - labels.nan_to_num()).abs() * known
    return errors.sum(0) / (known.sum(0).clamp(min=1) * scales)
