"""Each molecule's own intervals, or why it has none. See docs/properties.md.

A half-width adds two parts in quadrature: a floor, and one whose logarithm is linear in a few signs
of difficulty. `calibration.py` in training fits both, on molecules that the network has not seen.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from afmgraph.properties.huckel import pi_systems
from afmgraph.properties.manifest import Intervals, Target

COVERAGE = 0.9
MAGNITUDES = ("dipole", "gap")  # read-outs that are not negative, and whose errors grow with them
_LEAST_GAP = 0.25  # β; between heptacene's and octacene's
_SMALL_GAP = 0.3  # β
_OFFSET = 0.5  # D, eV or e Å: keeps the logarithm of a zero finite


class Difficulty(NamedTuple):
    """What is known of a molecule's errors before they are measured."""

    novelty: float  # the largest distance of an atom's state from those met in training
    is_degenerate: bool  # its frontier orbitals, in Hückel theory
    features: np.ndarray  # the first RISING of them can only widen an interval


RISING = 3


def difficulty_of(
    inputs: Mapping[str, np.ndarray],
    outputs: Mapping[str, np.ndarray],
    targets: Sequence[Target],
) -> Difficulty:
    """From one molecule's network inputs, and its `values` (targets,) and `novelty` (n,)."""
    novelty, pi = outputs["novelty"], pi_systems(inputs)
    magnitudes = np.abs(outputs["values"][[each.readout in MAGNITUDES for each in targets]])
    features = [
        *np.log([novelty.max(), novelty.mean()]),
        np.exp(-pi.gap / _SMALL_GAP),
        *np.log([len(novelty), 1 + pi.size, _OFFSET + pi.dipole, *(_OFFSET + magnitudes)]),
    ]
    return Difficulty(float(novelty.max()), pi.gap < _LEAST_GAP, np.array(features))


def why_no_interval(difficulty: Difficulty, intervals: Intervals) -> str | None:
    if difficulty.is_degenerate:
        return (
            "It is antiaromatic or nearly a diradical: its frontier orbitals are almost degenerate "
            "in Hückel theory, which the network cannot see."
        )
    if not difficulty.novelty <= intervals.most_novelty:
        return "It has an atom too unlike those of the training molecules for an interval to hold."
    return None


def half_widths(difficulty: Difficulty, intervals: Intervals) -> dict[str, float]:
    """By target, in its unit."""
    # A line is not followed past the molecules that it was fitted to.
    features = difficulty.features.clip(*np.transpose(intervals.ranges))
    return {
        name: float(np.hypot(intervals.floors[name], np.exp(intercept + features @ slopes)))
        for name, (intercept, *slopes) in intervals.weights.items()
    }
