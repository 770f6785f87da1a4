"""One short run: its training, its baselines and its rows of the report."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from afmgraph_training.config import PropertyConfig, Stage
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.properties.scoring import FORCES, baseline_errors, errors_of
from afmgraph_training.properties.store import PropertySet
from afmgraph_training.trainer import train

_POWERS = np.array([1, 2, 3])

_CPU_LOG = "cpu-seconds.txt"
_NO_LIMIT = 1e6  # minutes: runs are boxed by samples, so that their results suit any machine

_HEADINGS = (
    "Run",
    "Quantity",
    "Unit",
    "CFFN",
    "Paper",
    "Baseline",
    "Samples",
    "Training, s",
    "CPU, s",
)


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


@dataclass(frozen=True)
class Trial:
    name: str
    dataset: Path
    samples: int
    batch_size: int
    learning_rate: float
    paper: dict[str, float | None]  # the quantities to report, with the paper's errors
    baseline: Callable[[PropertySet], dict[str, float]] = linear_on_counts
    network: Settings = field(default_factory=Settings)
    note: str = ""  # on what the paper's figure means


@dataclass(frozen=True)
class Row:
    """Errors on the test split: mean absolute ones, or the share of wrong answers."""

    run: str
    quantity: str
    unit: str
    error: float
    paper: float | None
    baseline: float
    baseline_name: str
    test_molecules: int
    samples: int
    seconds: float
    cpu_seconds: float
    note: str


def run_trial(trial: Trial, folder: Path, length: float) -> list[Row]:
    """Train for `length` times the trial's samples, or resume that run in `folder`."""
    samples = max(1, round(length * trial.samples))
    stage = Stage(
        train="joint",
        minutes=_NO_LIMIT,
        samples=samples,
        batch_size=trial.batch_size,
        learning_rate=trial.learning_rate,
    )
    output = folder / f"{trial.name}-{samples}"
    output.mkdir(exist_ok=True)
    config = PropertyConfig(
        output=output, dataset=trial.dataset, network=trial.network, stages=(stage,)
    )
    start = time.process_time()
    try:
        checkpoint = train(config)
    finally:
        with (output / _CPU_LOG).open("a", encoding="utf-8") as log:
            print(time.process_time() - start, file=log)
    cpu_seconds = math.fsum(map(float, (output / _CPU_LOG).read_text(encoding="utf-8").split()))

    assert isinstance(checkpoint.networks, Cffn)
    card = checkpoint.networks.card
    found = {
        target.name: (
            "share wrong" if target.readout == "handed" else target.unit,
            target.test_error,
        )
        for target in card.targets
    }
    found[FORCES] = f"{card.targets[0].unit}/Å", card.force_error
    baseline = trial.baseline(PropertySet.load(trial.dataset))
    rows = []
    for quantity, paper in trial.paper.items():
        unit, error = found[quantity]
        assert error is not None
        row = Row(
            run=trial.name,
            quantity=quantity,
            unit=unit,
            error=error,
            paper=paper,
            baseline=baseline[quantity],
            baseline_name=trial.baseline.__name__.replace("_", " "),
            test_molecules=card.test_molecules,
            samples=checkpoint.samples_seen,
            seconds=checkpoint.seconds_trained,
            cpu_seconds=cpu_seconds,
            note=trial.note,
        )
        rows.append(row)
    return rows


def report(rows: Sequence[Row]) -> str:
    table = [_HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, tuple("-" * width for width in widths))
    lines = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]
    caption = (
        "Short runs with one seed; the paper's are full runs. Errors on the test split. "
        f"Baseline: {rows[0].baseline_name}."
    )
    return "\n".join([caption, *{row.note for row in rows if row.note}, "", *lines])


def _cells(row: Row) -> tuple[str, ...]:
    errors = (
        "-" if each is None else f"{each:.3g}" for each in (row.error, row.paper, row.baseline)
    )
    effort = (f"{each:,.0f}" for each in (row.samples, row.seconds, row.cpu_seconds))
    return row.run, row.quantity, row.unit, *errors, *effort
