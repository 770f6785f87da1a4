"""A tip over a molecule on a flat surface, as time passes. Lengths are in Å.

Heights count from the tip's height over bare surface at the microscope's first set point.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike
from afmgraph.scan import Placement, Scan
from afmgraph_client.instruments.instrument import ScanFrame

BEST_HEIGHT = 1.0  # of the closest image of `afmgraph simulate`
_MOLECULE_CONTACT, _SURFACE_CONTACT = 0.3, -3.0  # heights
_APPARENT_HEIGHT = 1.0  # Å, to the tunnelling current
_REACH = (1.5, 3.0)  # Å from the nearest atom, between which the molecule's edge falls off
_MARGIN = 4.0  # Å of bare surface around the atoms
_WIDEST = 60.0  # Å
_PIXEL = 0.1  # Å

_log = logging.getLogger(__name__)

Z_RANGE = 1000.0  # either way
SET_POINT, FIRST_BIAS = 10e-12, 0.1  # A, V
AMPLITUDE = 1.0  # peak to peak
SAFE_TIP_BELOW = 0.5  # of the amplitude
_CENTRE, _ANGLE, _FIRST_Z = (120.0, -80.0), -20.0, -150.0
_DECAY = 2.3  # per Å, of the current
_DAMPED_WITHIN = 0.4  # of touching, the oscillation loses amplitude
_FEEDBACK_TIME, _SWITCH_OFF_TIME = 0.02, 0.05  # s
_TRAVEL_SPEED = 100.0  # per second


@dataclass(frozen=True, eq=False)
class Specimen:
    """A molecule centred on x = y = 0. Scans are interpolated from images simulated once."""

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
        heights = np.arange(_MOLECULE_CONTACT, 5.0, 0.1)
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
        touches = _SURFACE_CONTACT + cover * (_MOLECULE_CONTACT - _SURFACE_CONTACT)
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


class Microscope:
    """Starts ready for a run: feedback on, over bare surface in a corner of the frame.

    `drift` is the sample's x, y and z in the time of one frame; a positive z brings it closer.
    `noise` is in Hz. `clock` gives seconds.
    """

    def __init__(
        self,
        specimen: Specimen,
        *,
        pixels: int = 128,
        frame_seconds: float = 10.0,
        drift: tuple[float, float, float] = (0.05, -0.03, 0.03),
        noise: float = 0.02,
        seed: int = 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.specimen, self.frame_seconds, self.noise = specimen, frame_seconds, noise
        self.frame = ScanFrame(_CENTRE, (specimen.side, specimen.side), _ANGLE, (pixels, pixels))
        self.velocity = np.divide(drift, frame_seconds)
        self.sample = np.array([*_CENTRE, _FIRST_Z])  # the molecule's centre, and the z of height 0
        self.position = self.destination = self._line(pixels // 16)[pixels // 16]
        self.z, self.bias, self.feedback = _FIRST_Z, FIRST_BIAS, True
        self.switching_off: float | None = None  # when the feedback will be off
        self.safe_tip_armed, self.safe_tip_fired, self.crashed = True, False, False
        self.atom_tracking: set[int] = set()  # the controls that are on; it is only reported
        self.image = np.full(self.frame.shape, np.nan, np.float32)  # y up
        self.row: int | None = None  # being scanned
        self._clock, self._random = clock, np.random.default_rng(seed)
        self._time = self._row_ends = clock()
        self._update_topography(self.position[None])

    @property
    def height(self) -> float:
        """The tip's height above the sample's reference."""
        return self.z - self.sample[2]

    @property
    def current(self) -> float:
        """The tunnelling current in A."""
        gap = max(self.height - self._apparent, -5.0)
        return SET_POINT * self.bias / FIRST_BIAS * math.exp(-_DECAY * gap)

    @property
    def amplitude(self) -> float:
        """The oscillation's amplitude, peak to peak. It is damped near contact."""
        return AMPLITUDE * min(max((self.height - self._contact_height) / _DAMPED_WITHIN, 0), 1)

    def start_scan(self) -> None:
        """Start a scan, from the bottom row up."""
        self.image[:] = np.nan
        self.row, self._row_ends = 0, self._time + self.frame_seconds / len(self.image)

    def switch_feedback(self, on: bool) -> None:
        """Switch the feedback on at once, or off after a short delay."""
        self.switching_off = self._time + _SWITCH_OFF_TIME if self.feedback and not on else None
        if on:
            self.feedback, self.safe_tip_fired = True, False

    def withdraw(self) -> None:
        """Retract the tip to the top of its range."""
        self.z, self.feedback, self.switching_off = Z_RANGE, False, None

    def advance(self) -> None:
        """Catch up with the clock."""
        now = self._clock()
        while self.row is not None and self._row_ends <= now:
            line = self._line(self.row)
            self._step(self._row_ends, line)
            shifts = self.specimen.frequency_shift(line - self.sample[:2], self.height)
            self.image[self.row] = shifts + self._random.normal(0, self.noise, len(line))
            self.position = self.destination = line[0]
            self._row_ends += self.frame_seconds / len(self.image)
            self.row = self.row + 1 if self.row + 1 < len(self.image) else None
        if now == self._time:
            self._check_crash()
        elif self.row is not None:
            self._step(now, self._line(self.row))
        else:
            way = self.destination - self.position
            share = min(1, _TRAVEL_SPEED * (now - self._time) / (math.hypot(*way) or 1))
            path = self.position + np.linspace(0, share, 32)[:, None] * way
            self.position = path[-1]
            self._step(now, path)

    def _line(self, row: int) -> np.ndarray:
        """(columns, 2): the pixels' centres in the instrument."""
        rows, columns = self.frame.shape
        pixels = np.column_stack([np.arange(columns), np.full(columns, row)])
        offsets = ((pixels + 0.5) / (columns, rows) - 0.5) * self.frame.size
        return Placement(self.frame.centre, self.frame.angle).to_instrument(offsets)

    def _step(self, until: float, path: np.ndarray) -> None:
        """Advance to the time `until`, with the tip over the highest point of its `path`."""
        seconds, self._time = until - self._time, until
        if not self.feedback:  # or the molecule would leave the frame before a run starts
            self.sample = self.sample + self.velocity * seconds
        self._update_topography(path)
        if self.feedback:
            # Without a bias there is no current, and the feedback extends the tip until it hits.
            reach = math.log(max(abs(self.bias), 1e-9) / FIRST_BIAS) / _DECAY
            goal = self.sample[2] + self._apparent + reach
            self.z = goal + (self.z - goal) * math.exp(-seconds / _FEEDBACK_TIME)
        if self.switching_off is not None and until >= self.switching_off:
            self.feedback, self.switching_off = False, None
        self._check_crash()

    def _update_topography(self, path: np.ndarray) -> None:
        self._apparent, self._contact_height = self.specimen.highest(path - self.sample[:2])

    def _check_crash(self) -> None:
        if self.height <= self._contact_height and not self.crashed:
            self.crashed = True
            _log.error("The tip crashed, at a height of %+.2f Å and %g V.", self.height, self.bias)
        if self.safe_tip_armed and self.amplitude < SAFE_TIP_BELOW * AMPLITUDE:
            self.safe_tip_fired = True
            self.withdraw()
            _log.warning("SafeTip fired, and withdrew the tip.")
