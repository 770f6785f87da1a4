"""Simple models to judge CFFN against. Each gives its test errors by name."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist

from afmgraph_training.properties.scoring import FORCES, baseline_errors, errors_of
from afmgraph_training.properties.store import PropertySet

_POWERS = np.array([1, 2, 3])


def linear_on_counts(dataset: PropertySet) -> dict[str, float]:
    return baseline_errors(dataset, "test")


def pair_potential(dataset: PropertySet) -> dict[str, float]:
    """A cubic in 1/r for each pair of atoms, fitted to the forces by least squares."""

    def terms(split: str) -> tuple[np.ndarray, np.ndarray]:
        batch = dataset.padded(dataset.select(split))
        offsets, signs = _pair_offsets(batch["positions"])
        pulls = np.linalg.norm(offsets, axis=2, keepdims=True) ** -(_POWERS + 2.0)
        forces = np.einsum("pa,fpx,fpk->faxpk", signs, offsets, pulls)
        return forces.reshape(batch["forces"].size, -1), batch["forces"].ravel()

    weights = np.linalg.lstsq(*terms("train"), rcond=None)[0]
    features, forces = terms("test")
    return {FORCES: float(np.abs(features @ weights - forces).mean())}


def kernel_ridge(dataset: PropertySet) -> dict[str, float]:
    """A Gaussian kernel on all 1/r. Its width and ridge are chosen on the validation split."""
    offsets, _ = _pair_offsets(dataset.padded(np.arange(len(dataset.splits)))["positions"])
    features, training = 1 / np.linalg.norm(offsets, axis=2), dataset.select("train")
    squares = cdist(features, features[training], "sqeuclidean")
    labels = dataset.values[training] - dataset.values[training].mean()

    def predicted(width: float, ridge: float) -> np.ndarray:
        kernel = np.exp(-squares / (width * squares.mean()))
        weights = np.linalg.solve(kernel[training] + ridge * np.eye(len(training)), labels)
        return kernel @ weights + dataset.values[training].mean()

    def errors(values: np.ndarray, split: str) -> dict[str, float]:
        return errors_of(values[dataset.select(split)], dataset, dataset.select(split))

    tries = itertools.starmap(predicted, itertools.product((1, 4, 16, 64), (1e-4, 1e-6, 1e-8)))
    return errors(min(tries, key=lambda values: sum(errors(values, "validation").values())), "test")


def _pair_offsets(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(frames, pairs, 3) Å, and the signs (pairs, atoms) that take them from the positions."""
    identity = np.eye(positions.shape[1])
    first, second = np.triu_indices(len(identity), 1)
    signs = identity[first] - identity[second]
    return signs @ positions, signs
