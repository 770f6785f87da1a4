"""Small helpers for drawing random settings."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def chance(rng: Generator, probability: float) -> bool:
    return bool(rng.random() < probability)


def choose(rng: Generator, shares: Mapping[str, float]) -> str:
    """One key, with a probability in proportion to its value."""
    return list(shares)[weighted_index(rng, np.cumsum(list(shares.values())))]


def weighted_index(rng: Generator, cumulative_weights: np.ndarray) -> int:
    return int(np.searchsorted(cumulative_weights, rng.random() * cumulative_weights[-1], "right"))


def direction(rng: Generator) -> np.ndarray:
    """A unit vector in the xy-plane."""
    angle = rng.uniform(0, 2 * math.pi)
    return np.array([math.cos(angle), math.sin(angle)])
