"""Seeded inputs for tracing the networks and for checking them."""

import numpy as np

from afmgraph.grid import EMPTY, WAITING
from afmgraph.prepare.channels import CHANNELS
from afmgraph.properties.inputs import ATOM_FEATURES, BOND_FEATURES, BOND_TYPES, ELEMENTS
from afmgraph.reconstruct.build import STEP_INPUTS


def example_images(batch: int, rows: int, columns: int) -> np.ndarray:
    """(batch, CHANNELS, rows, columns), whose last columns are padding."""
    images = np.random.default_rng(0).standard_normal((batch, CHANNELS, rows, columns), np.float32)
    images[..., -3:] = 0
    return images


def example_step(batch: int, slots: int, features: int) -> dict[str, np.ndarray]:
    """A step's inputs. The first row has nothing but empty slots, as a lone atom has."""
    rng = np.random.default_rng(0)
    position = rng.uniform([0, 0, -1], [16, 16, 0], (batch, 3))
    states = rng.integers(EMPTY + 1, size=(batch, slots), dtype=np.int32)
    states[0] = EMPTY
    placed = states < WAITING
    bonds = (
        np.triu(rng.random((batch, slots, slots)) < 0.3, 1) & placed[:, None] & placed[..., None]
    )
    arrays: tuple[np.ndarray, ...] = (
        position,
        rng.standard_normal((batch, features)),
        position[:, None] + rng.uniform(-1, 1, (batch, slots, 3)) * [2.2, 2.2, 0.5],
        rng.standard_normal((batch, slots, features)),
        states,
        bonds | bonds.swapaxes(1, 2),
    )
    return {
        name: array if array is states else array.astype(np.float32)
        for name, array in zip(STEP_INPUTS, arrays, strict=True)
    }


def example_molecule(count: int) -> dict[str, np.ndarray]:
    """CFFN's inputs for a rough helix of atoms, each bonded to the next. It is no real molecule."""
    rng, turns = np.random.default_rng(0), np.arange(count)
    atoms = rng.random((count, len(ATOM_FEATURES))) < 0.2
    atoms[:, : len(ELEMENTS)] = np.eye(len(ELEMENTS))[rng.integers(len(ELEMENTS), size=count)]
    bonds = np.zeros((count, count, len(BOND_FEATURES)))
    bonds[turns[:-1], turns[1:], rng.integers(len(BOND_TYPES), size=count - 1)] = 1
    helix = np.stack([np.cos(1.4 * turns), np.sin(1.4 * turns), 0.7 * turns], axis=1)
    return {
        "atoms": atoms.astype(np.float32),
        "bonds": (bonds + bonds.swapaxes(0, 1)).astype(np.float32),
        "positions": rng.normal(helix, 0.05).astype(np.float32),
    }
