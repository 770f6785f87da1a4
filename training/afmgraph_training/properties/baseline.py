"""The linear model on element and bond counts: the baseline, and where CFFN starts from."""

import numpy as np
import torch

from afmgraph.properties.inputs import INPUTS
from afmgraph_training.networks.cffn.counts import linear_features
from afmgraph_training.properties.store import PropertySet

_RIDGE = 1e-2  # only so that counts which always go together have one answer
_PAIR_RIDGE = 1e-6  # the powers of 1/r are nearly alike, and their differences hold the potential
_CHUNK = 256  # molecules


def fit_baseline(dataset: PropertySet, pairs: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares weights (features, targets), and their mean absolute errors in training."""
    chosen = dataset.select("train")
    counts, ridge = counts_in(dataset, chosen, pairs), _PAIR_RIDGE if pairs else _RIDGE
    weights = np.zeros((counts.shape[1], len(dataset.card.targets)))
    used = counts.any(axis=0)
    counts, errors = counts[:, used].astype(np.float64), []
    for index, labels in enumerate(dataset.values[chosen].T):
        known = np.isfinite(labels)
        x, y = counts[known], labels[known]
        fitted = np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ (y - y.mean()))
        # The median suits an absolute error, and a few wild labels do not move it.
        fitted[0] += np.median(y - x @ fitted)
        weights[used, index] = fitted
        errors.append(np.abs(y - x @ fitted).mean())
    return weights, np.array(errors)


def counts_in(dataset: PropertySet, chosen: np.ndarray, pairs: bool = False) -> np.ndarray:
    """(chosen, features): the counts, and with `pairs` the terms of a pair potential."""
    parts = []
    for start in range(0, len(chosen), _CHUNK):
        batch = dataset.padded(chosen[start : start + _CHUNK])
        atoms, bonds, positions = (torch.from_numpy(batch[name]) for name in INPUTS)
        parts.append(linear_features(atoms, bonds, positions, pairs))
    return torch.cat(parts).numpy()
