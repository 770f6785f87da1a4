"""Least-squares fit of the tip's stiffness, tilt and position to a scan."""

import math
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

import numpy as np
from scipy.fft import irfft2, rfft2
from scipy.ndimage import affine_transform
from scipy.optimize import approx_fprime, least_squares

from afmgraph.simulate import Tip
from afmgraph.simulate.model import LEVEL_SPACING
from afmgraph.simulate.specimen import Specimen
from afmgraph.verify.band_pass import PIXEL, BandPassed

USUAL_AMPLITUDE = 1.0  # Å, peak to peak
_STIFFNESS = (0.08, 1.5)  # N/m
_GAPS = (-0.8, 1.1)  # Å from the height of a standard scan's closest image
_MOST_TILT = 1.2  # Å along x and along y
_MARGIN = 8  # pixels by which an image may be shifted

_FIRST_STIFFNESSES = (0.25, 0.7)  # N/m; from a soft tip alone, a stiff one's fit may crash it
_MOST_ITERATIONS = 5
_DIFFERENCE = 0.04  # the step for derivatives: well above the simulator's tolerance
# Weak regularisation weights, per Å². An image that is not explained at all costs 1.
_STEP_COST = 0.05
_DRIFT_COST = 0.02
_TILT_COST = 0.01


@dataclass(frozen=True, eq=False)
class Fit:
    """A tip, and where it was in each image of a `BandPassed`."""

    tip: Tip
    heights: np.ndarray  # (n,) Å: the apex's mean z
    shifts: np.ndarray  # (n, 2) Å: the x and y over which pixel [0, 0] lay

    @classmethod
    def of(cls, values: np.ndarray) -> "Fit":
        """From the log of the stiffness, the tilt, then each image's height, x and y."""
        stiffness, places = math.exp(values[0]), values[3:].reshape(-1, 3)
        tip = Tip((stiffness, stiffness), (float(values[1]), float(values[2])))
        return cls(tip, places[:, 0], places[:, 1:])


def fit_tip(
    specimen: Specimen, amplitude: float, target: BandPassed, window: tuple[slice, slice]
) -> Fit:
    """The least-squares fit within `window`, the rows and columns of `target` to use."""
    problem = _Problem(specimen, amplitude, target, window)
    lower, upper = _bounds(problem.usual_height, len(target.heights))
    _, start = max(map(problem.search, _FIRST_STIFFNESSES), key=itemgetter(0))
    solution = least_squares(
        problem.residuals,
        start.clip(lower, upper),
        lambda values: approx_fprime(values, problem.residuals, _DIFFERENCE),
        (lower, upper),
        ftol=0.03,
        xtol=1e-3,
        max_nfev=_MOST_ITERATIONS,
    )
    return Fit.of(solution.x)


def _bounds(usual_height: float, count: int) -> np.ndarray:
    """(2, values): the lower and upper bounds of `Fit.of`'s values, for `count` images."""
    tilt, shift = (-_MOST_TILT, _MOST_TILT), (-_MARGIN * PIXEL, _MARGIN * PIXEL)
    place = [np.add(usual_height, _GAPS), shift, shift]
    return np.array([np.log(_STIFFNESS), tilt, tilt, *place * count]).T


class _Problem:
    """The residuals between a window of the band-passed scan and its simulation."""

    def __init__(
        self, specimen: Specimen, amplitude: float, target: BandPassed, window: tuple[slice, slice]
    ) -> None:
        self._specimen, self._amplitude = specimen, amplitude
        # The oscillation's lowest point sets the contrast.
        self.usual_height = specimen.closest + (amplitude - USUAL_AMPLITUDE) / 2
        self._target = BandPassed(target.df[:, *window], target.heights)
        self._origin = PIXEL * (np.array([window[1].start, window[0].start]) - _MARGIN)
        self._approach = lru_cache(maxsize=4)(self._simulate)

    def search(self, stiffness: float) -> tuple[float, np.ndarray]:
        """A grid search over heights and shifts: the best correlation, and its parameters."""
        first, last = (round((self.usual_height + gap) / LEVEL_SPACING) for gap in _GAPS)
        approach = self._approach(Tip((stiffness, stiffness)), first, last)
        simulated = BandPassed(approach, LEVEL_SPACING * np.arange(len(approach))).images
        levels = np.arange(len(approach))[:, None] + np.rint(self._target.heights / LEVEL_SPACING)
        levels = levels.astype(int).clip(max=len(approach) - 1)
        total = np.zeros(1)
        for image, measured, own in zip(
            self._target.images, self._target.measured, levels.T, strict=True
        ):
            energies = _cross_correlation(simulated**2, measured.astype(np.float32))
            total = total + (_cross_correlation(simulated, image) / np.sqrt(energies + 1e-3))[own]
        level, row, column = np.unravel_index(total.argmax(), total.shape)
        x, y = PIXEL * (column - _MARGIN), PIXEL * (row - _MARGIN)
        places = [[LEVEL_SPACING * (first + own), x, y] for own in levels[level]]
        return float(total.max()), np.array([math.log(stiffness), 0, 0, *np.ravel(places)])

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """The pixels' residuals for `Fit.of(values)`, then the regularisation terms."""
        fit = Fit.of(values)
        levels = fit.heights / LEVEL_SPACING
        # A few spare levels let a change of height or shift reuse the simulation.
        first, last = 2 * math.floor(levels.min() / 2), 2 * math.ceil(levels.max() / 2) + 1
        approach = self._approach(fit.tip, first, last)
        corners = np.column_stack([levels - first, fit.shifts[:, ::-1] / PIXEL + _MARGIN])
        shape = (1, *self._target.images.shape[1:])
        images = [
            affine_transform(approach, np.eye(3), corner, shape, order=1, mode="nearest")
            for corner in corners
        ]
        simulated = self._target.fitted(np.concatenate(images))
        return np.concatenate(
            [
                (self._target.images - simulated).ravel(),
                math.sqrt(_STEP_COST) * np.diff(fit.heights - self._target.heights),
                math.sqrt(_DRIFT_COST) * np.diff(fit.shifts, axis=0).ravel(),
                math.sqrt(_TILT_COST) * np.array(fit.tip.tilt),
            ]
        )

    def _simulate(self, tip: Tip, first: int, last: int) -> np.ndarray:
        """The window with its margin, at the levels from `first` to `last`."""
        heights = LEVEL_SPACING * np.arange(first, last + 1)
        shape = tuple(side + 2 * _MARGIN for side in self._target.images.shape[1:])
        return self._specimen.images(tip, self._amplitude, heights, shape, PIXEL, self._origin)


def _cross_correlation(stack: np.ndarray, image: np.ndarray) -> np.ndarray:
    """The cross-correlation of `image` with each larger image of `stack`, by FFT."""
    shape = stack.shape[1:]
    products = irfft2(rfft2(stack) * rfft2(image, shape).conj(), shape)
    return products[:, : 2 * _MARGIN + 1, : 2 * _MARGIN + 1]
