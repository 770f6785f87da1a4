"""Fitting a network's intervals on validation molecules, and checking them on test molecules.

Training does this at its end. For weights from before, or to print the coverage:

    python -m afmgraph_training.properties.calibration WEIGHTS SET [-o CALIBRATED]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from afmgraph.properties.inputs import INPUTS
from afmgraph.properties.intervals import (
    COVERAGE,
    MONOTONE_FEATURES,
    Difficulty,
    difficulty_of,
    half_widths,
    why_no_interval,
)
from afmgraph.properties.manifest import Intervals
from afmgraph_training.checkpoint import load_checkpoint, save_weights
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.novelty import Novelty
from afmgraph_training.properties.store import UNUSUAL_TEST, UNUSUAL_VALIDATION, PropertySet

# Above the 90% that is promised, since new chemistry is harder than any that was fitted to.
_QUANTILE = 0.95
_NOVELTY_QUANTILE = 0.95  # beyond it there are too few molecules to vouch for an interval
_FEWEST = 200  # validation molecules
_MOST = 3000  # of the training and of the validation molecules
_SMOOTHING = 0.1  # of the pinball loss's kink, in the logarithm of an error
_BATCH = 32


def calibrate(network: Cffn, dataset: PropertySet) -> None:
    """Give the network intervals, unless it is one of forces or the set is too small."""
    chosen = np.union1d(_sample(dataset.select("validation")), dataset.select(UNUSUAL_VALIDATION))
    network.novelty, intervals = None, None
    if len(chosen) >= _FEWEST and not dataset.card.forces:
        runs = _run(network, dataset, _sample(dataset.select("train")))
        states = torch.cat([states for _, _, states in runs])
        network.novelty = Novelty(network.settings.width).to(states.device)
        network.novelty.fit(states)
        intervals = _fitted(network, dataset, chosen)
    network.card = network.card.model_copy(update={"intervals": intervals})


def coverage_table(network: Cffn, dataset: PropertySet) -> str:
    """For the test splits, in Markdown: the share within the interval, and its median half."""
    intervals = network.card.intervals
    if intervals is None:
        return f"It has no intervals. They need {_FEWEST} validation molecules, and no forces."
    names = list(intervals.weights)
    chosen = np.union1d(dataset.select("test"), dataset.select(UNUSUAL_TEST))
    difficulties, errors = _assessed(network, dataset, chosen)
    is_answered = np.array([not why_no_interval(each, intervals) for each in difficulties])
    widths = np.array([list(half_widths(each, intervals).values()) for each in difficulties])
    errors = errors[:, [network.readout.names.index(name) for name in names]]
    rows = [["Molecules", "Number", "With values", *names], ["---", *["---:"] * (2 + len(names))]]
    for split in sorted({"test", UNUSUAL_TEST, *dataset.splits[chosen].tolist()}):
        members = np.isin(chosen, dataset.select(split))
        row = [split, str(members.sum()), str((members & is_answered).sum())]
        for error, width in zip(errors.T, widths.T, strict=True):
            own = members & is_answered & np.isfinite(error)
            share = np.mean(error[own] <= width[own]) if own.any() else None
            row.append("" if share is None else f"{share:.0%} ± {np.median(width[own]):.2g}")
        rows.append(row)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _sample(chosen: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(chosen)[:_MOST]


@torch.no_grad()
def _run(
    network: Cffn, dataset: PropertySet, chosen: np.ndarray
) -> Iterator[tuple[int, np.ndarray, Tensor]]:
    """Each molecule's index, values and atom states, smallest first."""
    chosen = chosen[np.argsort(dataset.sizes(chosen), kind="stable")]
    device = next(network.eval().parameters()).device
    for start in range(0, len(chosen), _BATCH):
        batch = dataset.padded(part := chosen[start : start + _BATCH])
        values, states = network.with_states(
            *(torch.from_numpy(batch[name]).to(device) for name in INPUTS)
        )
        for row, (index, size) in enumerate(zip(part, dataset.sizes(part), strict=True)):
            yield index, values[row].cpu().numpy(), states[row, :size]


def _assessed(
    network: Cffn, dataset: PropertySet, chosen: np.ndarray
) -> tuple[list[Difficulty], np.ndarray]:
    """The difficulty and the absolute errors (targets,) of each of the `chosen` molecules."""
    assert network.novelty is not None
    difficulties, errors = {}, {}
    for index, values, states in _run(network, dataset, chosen):
        outputs = {"values": values, "novelty": network.novelty(states).cpu().numpy()}
        difficulties[index] = difficulty_of(dataset.inputs(index), outputs, network.card.targets)
        errors[index] = np.abs(values - dataset.values[index])
    return [difficulties[index] for index in chosen], np.array([errors[index] for index in chosen])


def _fitted(network: Cffn, dataset: PropertySet, chosen: np.ndarray) -> Intervals:
    difficulties, errors = _assessed(network, dataset, chosen)
    features = np.array([each.features for each in difficulties])
    is_kept = np.array([not each.is_degenerate for each in difficulties])
    is_ordinary = dataset.splits[chosen] == "validation"
    weights, floors = {}, {}
    for target, own in zip(network.card.targets, errors.T, strict=True):
        known = is_kept & np.isfinite(own)
        if target.readout != "handed" and known.sum() >= _FEWEST and (known & is_ordinary).any():
            weights[target.name] = _quantile_regression(features[known], np.log(own[known] + 1e-9))
            # A floor, since low novelty is no guarantee: heptacene has only benzene's atoms.
            floors[target.name] = np.quantile(own[known & is_ordinary], COVERAGE)
    return Intervals(
        molecules=int(is_kept.sum()),
        most_novelty=float(np.quantile([each.novelty for each in difficulties], _NOVELTY_QUANTILE)),
        ranges=tuple(zip(features.min(axis=0), features.max(axis=0), strict=True)),
        weights=weights,
        floors=floors,
    )


def _quantile_regression(features: np.ndarray, labels: np.ndarray) -> tuple[float, ...]:
    """The intercept and slopes of a linear quantile regression, by the smoothed pinball loss."""
    design = np.column_stack([np.ones(len(labels)), features])

    def pinball(weights: np.ndarray) -> tuple[float, np.ndarray]:
        misses = labels - design @ weights
        sizes = np.hypot(misses, _SMOOTHING)
        loss = np.mean((_QUANTILE - 0.5) * misses + sizes / 2)
        return loss, -design.T @ (_QUANTILE - 0.5 + misses / sizes / 2) / len(labels)

    bounds = [
        (0 if 1 <= column <= MONOTONE_FEATURES else None, None) for column in range(design.shape[1])
    ]
    weights = minimize(pinball, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights[0] += np.quantile(labels - design @ weights, _QUANTILE, method="higher")
    return tuple(weights.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the coverage of a network's intervals.")
    parser.add_argument("weights", help="a .safetensors file of CFFN")
    parser.add_argument("set", help="a set with its targets, from `afmgraph dataset`")
    parser.add_argument("-o", "--output", help="fit the intervals anew, and write the weights here")
    options = parser.parse_args()
    checkpoint, dataset = load_checkpoint(options.weights), PropertySet.load(options.set)
    network, names = checkpoint.networks, [target.name for target in dataset.card.targets]
    if not isinstance(network, Cffn) or network.readout.names != names:
        parser.error("the weights are not those of a property network with the set's targets")
    if options.output:
        calibrate(network, dataset)
        save_weights(options.output, checkpoint)
    print(coverage_table(network, dataset))


if __name__ == "__main__":
    main()
