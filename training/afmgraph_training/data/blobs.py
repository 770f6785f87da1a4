"""Frames that show no bonds: a bare lattice, blobs, or the lobes of an STM image."""

import numpy as np
from numpy.random import Generator

from afmgraph_training.data.draws import chance, direction, log_uniform


def blob_sites(rng: Generator, width: float) -> np.ndarray:
    """Sites below z = 0, too weak to bend the probe. Each gives a smooth blob."""
    if chance(rng, 0.45):
        pitch = log_uniform(rng, 2.2, 4.5)
        places, depth = _lattice(rng, pitch, width), pitch * rng.uniform(0.45, 1.0)
        # Dark spots at the pitch of fused rings would be graphene.
        signs = np.full(len(places), -1 if pitch > 3.3 and chance(rng, 0.4) else 1)
    else:
        places, depth = _lobes(rng, width), log_uniform(rng, 2.5, 9)
        signs = rng.lognormal(0, 0.2, len(places)) * (1 if chance(rng, 0.8) else -1)
    sites = np.zeros((len(places), 6), np.float32)
    sites[:, :2], sites[:, 2], sites[:, 4] = places, -depth, -1e-3 * depth**7 * signs
    return sites


def _lattice(rng: Generator, pitch: float, width: float) -> np.ndarray:
    cos, sin = direction(rng)
    cell = np.array([[1, 0], [0.5, 0.75**0.5] if chance(rng, 0.65) else [0, 1]])
    steps = np.arange(-(count := int(width / pitch) + 6), count + 1)
    places = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) + rng.random(2)
    places = pitch * places @ cell @ [[cos, sin], [-sin, cos]]
    return width / 2 + places[(np.abs(places) < width / 2 + 6).all(axis=1)]


def _lobes(rng: Generator, width: float) -> np.ndarray:
    if chance(rng, 0.4):
        return rng.uniform(0, width, (rng.integers(1, 9), 2))
    count = int(rng.choice([2, 3, 4, 4, 6, 8, 10]))
    angles = 2 * np.pi * (np.arange(count) / count + rng.random())
    radius = rng.uniform(2.8, 6) / (2 * np.sin(np.pi / count))
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles) * rng.uniform(0.6, 1)])
    return ring + width * rng.uniform(0.35, 0.65, 2)
