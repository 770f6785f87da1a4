"""A molecule on a flat surface, centred on x = y = 0.

Heights are in Å above the tip's height over bare surface at the microscope's first set point.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike
from afmgraph.scan import Scan

BEST_HEIGHT = 1.0  # of the closest image of `afmgraph simulate`
_TOUCHES_MOLECULE, _TOUCHES_SURFACE = 0.3, -3.0  # heights
_APPARENT_HEIGHT = 1.0  # Å, to the tunnelling current
_REACH = (1.5, 3.0)  # Å from the nearest atom, between which the molecule's edge falls off
_MARGIN = 4.0  # Å of bare surface around the atoms
_WIDEST = 60.0  # Å
_PIXEL = 0.1  # Å


@dataclass(frozen=True, eq=False)
class Specimen:
    """Its images are simulated once, and every scan is interpolated from them."""

    atoms: np.ndarray  # (n, 2) Å
    images: Scan  # centred on the molecule, closest first

    @classmethod
    def of(cls, structure: PathLike) -> Self:
        """From a structure file or SMILES."""
        from afmgraph.formats.structures import read_structure
        from afmgraph.simulate.images import simulate, standard_heights

        positions, numbers, charges = read_structure(structure)
        positions = positions - (positions.min(axis=0) + positions.max(axis=0)) / 2
        if (side := _side(positions[:, :2])) > _WIDEST:
            raise InputError(
                f"{structure}: This needs a frame of {side:.0f} Å; the limit is {_WIDEST:g} Å. "
                "Rehearse with a smaller molecule."
            )
        pixels = round(1.5 * side / _PIXEL)  # room for a turned frame, and for drift
        middle = (pixels - 1) / 2 * _PIXEL
        heights = np.arange(_TOUCHES_MOLECULE, 5.0, 0.1)
        scan = simulate(
            positions + np.array([middle, middle, 0]),
            numbers,
            charges,
            shape=(pixels, pixels),
            pixel_size=_PIXEL,
            heights=standard_heights(positions, numbers)[0] - BEST_HEIGHT + heights,
        )
        return cls(positions[:, :2], Scan(scan.df, _PIXEL, heights))

    @property
    def side(self) -> float:
        """Å, of a square that holds the molecule at any angle."""
        return _side(self.atoms)

    def highest(self, points: np.ndarray) -> tuple[float, float]:
        """The greatest apparent height at `points` (n, 2), and the height at which a tip hits."""
        distance = np.linalg.norm(points[:, None] - self.atoms, axis=2).min()
        cover = float(np.interp(distance, _REACH, (1, 0)))
        touches = _TOUCHES_SURFACE + cover * (_TOUCHES_MOLECULE - _TOUCHES_SURFACE)
        return cover * _APPARENT_HEIGHT, touches

    def frequency_shift(self, points: np.ndarray, height: float) -> np.ndarray:
        """(n,) Hz at `points` (n, 2)."""
        count, *shape = self.images.df.shape
        level = np.interp(height, self.images.heights, np.arange(count))
        rows, columns = (points[:, ::-1] / self.images.pixel_size + np.subtract(shape, 1) / 2).T
        places = [np.full(len(points), level), rows, columns]
        return ndimage.map_coordinates(self.images.df, places, order=1, mode="nearest")


def _side(atoms: np.ndarray) -> float:
    return float(np.ceil(2 * (np.linalg.norm(atoms, axis=1).max() + _MARGIN)))
