"""The errors of a network and of its linear baseline on one split of a set."""

import numpy as np
import torch

from afmgraph.properties.inputs import INPUTS
from afmgraph.properties.manifest import Card
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.readout import linear_features
from afmgraph_training.properties.store import PropertySet

FORCES = "forces"
_BATCH = 32

_RIDGE = 1e-2  # only so that counts which always go together have one answer
_PAIR_RIDGE = 1e-6  # the powers of 1/r are nearly alike, and their differences hold the potential
_CHUNK = 256  # molecules


@torch.no_grad()
def network_errors(network: Cffn, dataset: PropertySet, split: str) -> dict[str, float]:
    """By target, and under FORCES that of a force component. Computed in float32."""
    chosen = dataset.select(split)
    chosen = chosen[np.argsort(dataset.sizes(chosen))]
    device, values, misses = next(network.eval().parameters()).device, [], []
    for start in range(0, len(chosen), _BATCH):
        batch = dataset.padded(chosen[start : start + _BATCH])
        inputs = [torch.from_numpy(batch[name]).to(device) for name in INPUTS]
        if dataset.card.forces:
            found, forces = network.with_forces(*inputs)
            misses.append((forces.cpu().numpy() - batch["forces"])[np.isfinite(batch["forces"])])
        else:
            found = network(*inputs)
        values.append(found.detach().cpu().numpy())
    errors = errors_of(np.concatenate(values), dataset, chosen)
    return errors | ({FORCES: float(np.abs(np.concatenate(misses)).mean())} if misses else {})


def baseline_errors(dataset: PropertySet, split: str) -> dict[str, float]:
    """Of the linear model on counts, which knows no positions and so gives no force."""
    chosen = dataset.select(split)
    return errors_of(counts_in(dataset, chosen) @ fit_baseline(dataset)[0], dataset, chosen)


def errors_of(values: np.ndarray, dataset: PropertySet, chosen: np.ndarray) -> dict[str, float]:
    """`values`: (chosen, targets). A logit of exactly 0 counts as half wrong."""
    errors = {}
    columns = zip(dataset.card.targets, values.T, dataset.values[chosen].T, strict=True)
    for target, found, labels in columns:
        known = np.isfinite(labels)
        found, labels = found[known].astype(np.float64), labels[known]
        misses = (np.sign(found) - labels) / 2 if target.readout == "handed" else found - labels
        errors[target.name] = float(np.abs(misses).mean())
    return errors


def tested_card(network: Cffn, dataset: PropertySet) -> Card:
    """The set's card with the errors on its test split, if it has one."""
    card, count = dataset.card, len(dataset.select("test"))
    if not count:
        return card
    ours, linear = network_errors(network, dataset, "test"), baseline_errors(dataset, "test")
    targets = tuple(
        each.model_copy(update={"test_error": ours[each.name], "baseline_error": linear[each.name]})
        for each in card.targets
    )
    return card.model_copy(
        update={"targets": targets, "force_error": ours.get(FORCES), "test_molecules": count}
    )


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
