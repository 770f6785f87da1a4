"""From atom states to molecular properties, on top of a linear model of counts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from afmgraph.properties.inputs import BOND_TYPES, ELEMENTS
from afmgraph.properties.manifest import Target
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.networks.cffn.stereo import State, bounded

COUNTS = 1 + len(ELEMENTS) + len(BOND_TYPES) * len(ELEMENTS) ** 2
_POWERS = 1, 2, 3
PAIR_TERMS = 3 * len(_POWERS) * len(ELEMENTS) ** 2

_ATOM_SHARE = 0.2  # of a target's scale, for each atom of a sum


def counts_of(atoms: Tensor, bonds: Tensor) -> Tensor:
    """(batch, COUNTS): 1, the atoms of each element, and the bonds of each type and two ends."""
    elements = atoms[:, None, :, : len(ELEMENTS)]
    types = bonds[..., : len(BOND_TYPES)].permute(0, 3, 1, 2)
    by_ends = elements.transpose(2, 3) @ (types @ elements)
    by_element = elements.sum(2).flatten(1)
    return torch.cat([torch.ones_like(by_element[:, :1]), by_element, by_ends.flatten(1)], 1)


def pair_terms_of(atoms: Tensor, bonds: Tensor, positions: Tensor) -> Tensor:
    """(batch, PAIR_TERMS): sums of 1/rᵏ by both elements, for pairs 1, 2 and more bonds apart."""
    index = torch.arange(positions.shape[1], device=positions.device)
    present = atoms[..., : len(ELEMENTS)].sum(-1)
    real = present[:, None] * present[:, :, None] * (index[:, None] != index).to(positions)
    offsets = positions[:, None] - positions[:, :, None]
    inverse = real * ((offsets * offsets).sum(-1) + (1 - real)).rsqrt()
    bonded = bonds[..., : len(BOND_TYPES)].sum(-1)
    across = (bonded @ bonded).clamp(max=1) * (1 - bonded)
    kinds = bonded, across, 1 - bonded - across
    terms = torch.stack([kind * inverse**power for kind in kinds for power in _POWERS], 1)
    elements = atoms[:, None, :, : len(ELEMENTS)]
    return (elements.transpose(2, 3) @ (terms @ elements)).flatten(1)


def linear_features(atoms: Tensor, bonds: Tensor, positions: Tensor, pairs: bool) -> Tensor:
    counts = counts_of(atoms, bonds)
    return torch.cat([counts, pair_terms_of(atoms, bonds, positions)], 1) if pairs else counts


class Readout(nn.Module):
    """`linear` and `scales` are fitted before training, and then stay as they are."""

    linear: Tensor  # (targets × features,): the linear model; flat, so it is stored in float32
    scales: Tensor  # (targets,): the typical size of what is left to learn, in the target's unit

    def __init__(self, targets: Sequence[Target], settings: Settings) -> None:
        super().__init__()
        self.names = [target.name for target in targets]
        sizes = {"sum": 1, "orbital": 2, "dipole": 1 + settings.channels}
        sizes["handed"] = settings.edge_channels
        self.members = {
            kind: [target.name for target in targets if target.readout == kind]
            for kind in (*sizes, "gap")
        }
        self.heads = nn.ModuleDict(
            {
                kind: nn.Linear(settings.width, size * len(self.members[kind]))
                for kind, size in sizes.items()
                if self.members[kind]
            }
        )
        self.features = COUNTS + settings.pair_potential * PAIR_TERMS
        self.register_buffer("linear", torch.zeros(len(targets) * self.features))
        self.register_buffer("scales", torch.ones(len(targets)))

    def head_of(self, target: Target) -> list[Tensor]:
        """Views of the weights that belong to one target alone."""
        if target.readout == "gap":
            return []
        members = self.members[target.readout]
        weights = self.heads[target.readout].parameters()
        return [each.data.chunk(len(members))[members.index(target.name)] for each in weights]

    def forward(
        self, state: State, positions: Tensor, present: Tensor, features: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The values (batch, targets), and each dipole as a vector (batch, 3)."""
        starts = (features[:, None] * self.linear.reshape(-1, self.features)).sum(2).unbind(1)
        values: dict[str, Tensor] = {}
        dipoles: dict[str, Tensor] = {}
        for kind, head in self.heads.items():
            names = self.members[kind]
            places = [self.names.index(name) for name in names]
            out = (head(state.atoms) * present).reshape(*present.shape[:2], len(names), -1)
            if kind == "dipole":
                vectors = _dipoles(out, state.vectors, positions, present) * self.scales[places]
                dipoles = dict(zip(names, vectors.unbind(2), strict=True))
                found = length(vectors)
            elif kind == "handed":
                found = _ATOM_SHARE * (out * state.hands[:, :, None]).sum((1, 3))
            else:
                learnt = _ATOM_SHARE * out.sum((1, 3)) if kind == "sum" else _pooled(out, present)
                start = torch.stack([starts[place] for place in places], 1)
                found = start + self.scales[places] * learnt
            values |= zip(names, found.unbind(1), strict=True)
        for name in self.members["gap"]:
            values[name] = values["lumo"] - values["homo"]
        return torch.stack([values[name] for name in self.names], 1), dipoles


def length(vectors: Tensor) -> Tensor:
    """The Euclidean norm along axis 1, with a finite gradient at zero."""
    return ((vectors * vectors).sum(1) + 1e-12).sqrt()


def _pooled(out: Tensor, present: Tensor) -> Tensor:
    """Attention pooling, since an orbital is localised and its energy is not extensive."""
    energies, shares = out.unbind(3)
    return 2 * (energies * (2 * shares + 1e4 * (present - 1)).softmax(1)).sum(1)


def _dipoles(out: Tensor, vectors: Tensor, positions: Tensor, present: Tensor) -> Tensor:
    """(batch, 3, targets), from a charge and a small dipole on each atom."""
    # About the atoms' centre, the dipole is that of the same charges shifted to a sum of zero.
    centre = (positions * present).sum(1, keepdim=True) / present.sum(1, keepdim=True)
    arms = torch.cat([(positions - centre)[..., None], _ATOM_SHARE * bounded(vectors)], 3)
    return _ATOM_SHARE * (arms[:, :, :, None] * out[:, :, None]).sum((1, 4))
