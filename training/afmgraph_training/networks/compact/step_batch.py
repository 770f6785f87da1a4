"""Every step of building a batch's graphs, posed at once on the detector's own points."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT
from afmgraph.grid import EMPTY, WAITING
from afmgraph_training.data.batch import Batch
from afmgraph_training.networks.base import turn_keys

NEIGHBOURS = 12
RADIUS = 3.2  # Å

_NO_ATOM = len(ELEMENTS)


@dataclass(frozen=True)
class StepBatch:
    """The p points of all scans, laid end to end, each with its k neighbours."""

    positions: Tensor  # (p, 3) Å
    features: Tensor  # (p, features)
    labels: Tensor  # (p,): index into ELEMENTS, or _NO_ATOM
    states: Tensor  # (p,): what later steps see once the point has had its turn
    neighbours: Tensor  # (p, k): indices of points
    present: Tensor  # (p, k) bool: False for padding
    bonds: Tensor  # (p, k) bool: from the point to each neighbour
    neighbour_bonds: Tensor  # (p, k, k) bool

    @classmethod
    def from_points(
        cls, batch: Batch, points: Tensor, found: Tensor, features: Tensor, guesses: Tensor
    ) -> Self:
        """Label `points` (batch, n, 3), of which `found` are real; `guesses` are elements."""
        atoms = _matched_atoms(batch, points, found)
        labels = torch.where(atoms >= 0, batch.elements.gather(1, atoms.clamp(min=0)), _NO_ATOM)

        # In use, earlier steps are sometimes wrong. Most scans show the detector's guesses
        # instead of the truth, so that a step does not trust the graph more than it deserves.
        guessed = torch.rand_like(points[:, :1, 0]) < 0.8
        kept = (atoms >= 0) | (guessed & (torch.rand_like(points[..., 0]) < 0.4))
        shown = torch.where(guessed, guesses, labels.clamp(max=_NO_ATOM - 1))
        groups = torch.as_tensor(GROUP_OF_ELEMENT, device=points.device)
        states = torch.where(kept, groups[shown], EMPTY)

        distances = _distances(points, points).masked_fill(~found[:, None], torch.inf)
        distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        nearest, slots = distances.topk(min(NEIGHBOURS, points.shape[1]), largest=False)

        scans, own = found.nonzero(as_tuple=True)
        slots, present = slots[scans, own], nearest[scans, own] <= RADIUS
        # Row and column 0 stand for "no atom", which has no bonds.
        bonds = functional.pad(batch.bonds(), (1, 0, 1, 0))
        centre, around = atoms[scans, own] + 1, (atoms[scans[:, None], slots] + 1) * present
        places = (found.flatten().cumsum(0) - 1).clamp(min=0).view_as(found)
        return cls(
            positions=points[scans, own],
            features=features[scans, own],
            labels=labels[scans, own],
            states=states[scans, own],
            neighbours=places[scans[:, None], slots],
            present=present,
            bonds=bonds[scans[:, None], centre[:, None], around],
            neighbour_bonds=bonds[scans[:, None, None], around[:, :, None], around[:, None]],
        )

    def loss(self, step: nn.Module, order: str) -> Tensor:
        """Cross-entropy of elements and bonds for each point, when points come in `order`."""
        keys = turn_keys(self.positions, order)
        earlier = keys[self.neighbours] < keys[:, None]
        states = torch.where(earlier, self.states[self.neighbours], WAITING)
        states = states.masked_fill(~self.present, EMPTY)
        placed = states < WAITING
        element_logits, bond_logits = step(
            self.positions,
            self.features,
            self.positions[self.neighbours],
            self.features[self.neighbours],
            states.int(),
            (self.neighbour_bonds & placed[:, None] & placed[..., None]).float(),
        )
        elements = functional.cross_entropy(element_logits.float(), self.labels, reduction="sum")
        # A bond's probability is conditional on both ends being atoms.
        is_atom = self.labels != _NO_ATOM
        asked = placed & is_atom[:, None] & is_atom[self.neighbours]
        bonds = functional.binary_cross_entropy_with_logits(
            bond_logits.float(), self.bonds.float(), asked.float(), reduction="sum"
        )
        return (elements + bonds) / max(len(self.labels), 1)


def _matched_atoms(batch: Batch, points: Tensor, found: Tensor) -> Tensor:
    """(batch, n): the atom that each point stands for, or -1. Each must be the other's nearest."""
    usable = found[..., None] & (batch.elements >= 0)[:, None]
    distances = _distances(points, batch.positions).masked_fill(~usable, torch.inf)
    nearest, atoms = distances.min(dim=2)
    own = torch.arange(points.shape[1], device=points.device)
    mutual = distances.argmin(dim=1).gather(1, atoms) == own
    return torch.where(mutual & (nearest < batch.tolerances), atoms, -1)


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return (first[:, :, None] - second[:, None]).norm(dim=-1)
