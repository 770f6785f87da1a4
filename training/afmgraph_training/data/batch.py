"""A batch of network inputs with their labels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from afmgraph.grid import LEVEL_STEP, LEVELS, LOWEST_LEVEL, PIXEL_SIZE, SIGMA
from afmgraph_training.data.scenes import TOLERANCE


@dataclass(frozen=True)
class Batch:
    """Atoms are padded to one length n. They include those just outside the grid."""

    images: Tensor  # (batch, channels, y, x), as `prepare` gives them
    positions: Tensor  # (batch, n, 3) Å
    elements: Tensor  # (batch, n) long: index into ELEMENTS, -1 for padding
    partners: Tensor  # (batch, n, 6) long: the atoms that each is bonded to, -1 for padding
    hydrogens: Tensor  # (batch, n) long: how many hydrogens each carries, seen or not
    degrees: Tensor  # (batch, n) long: how many bonds each has, seen or not
    hidden: Tensor  # (batch, n) bool: too deep, or under another atom
    tolerances: Tensor | float = TOLERANCE  # (batch, 1) Å; a point this near an atom is that atom

    @property
    def measured(self) -> Tensor:
        """(batch, y, x) bool: the pixels that some image covers."""
        return (self.images != 0).any(dim=1)

    def in_frame(self) -> Tensor:
        """(batch, n) bool: the atoms that lie under a measured pixel."""
        measured = self.measured
        _, rows, columns = measured.shape
        x, y = (self.positions[..., :2] / PIXEL_SIZE).round().long().unbind(-1)
        inside = (self.elements >= 0) & (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
        return inside & measured.flatten(1).gather(1, (y * columns + x) * inside)

    def bonds(self) -> Tensor:
        """(batch, n, n) bool."""
        count, atoms = self.elements.shape
        bonds = torch.zeros(count, atoms, atoms + 1, dtype=torch.bool, device=self.images.device)
        return bonds.scatter_(2, self.partners + 1, True)[..., 1:]

    def position_grid(self, drawn: Tensor) -> Tensor:
        """(batch, LEVELS, y, x): equation 1 with peaks of height 1, for the `drawn` (batch, n)."""
        count, _, rows, columns = self.images.shape

        def profile(axis: int, size: int, step: float, start: float = 0.0) -> Tensor:
            centres = start + step * torch.arange(size, device=drawn.device)
            offsets = (centres - self.positions[..., axis, None]) / SIGMA
            # Cutting the far tails keeps denormal numbers, which are slow, out of the product.
            return torch.exp(-0.5 * offsets**2) * (offsets.abs() < 6)

        x = profile(0, columns, PIXEL_SIZE)
        y = profile(1, rows, PIXEL_SIZE).mT
        z = (profile(2, LEVELS, LEVEL_STEP, LOWEST_LEVEL) * drawn[..., None]).mT
        grid = (z[:, :, None] * y[:, None]).flatten(1, 2) @ x
        return grid.view(count, LEVELS, rows, columns).float()
