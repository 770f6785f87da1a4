"""One short run, from its data to its rows of the report."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from afmgraph_training.config import PropertyConfig, Stage
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.properties.experiments.baselines import linear_on_counts
from afmgraph_training.properties.scoring import FORCES
from afmgraph_training.properties.store import PropertySet
from afmgraph_training.trainer import train

_CPU_LOG = "cpu-seconds.txt"
_NO_LIMIT = 1e6  # minutes: runs are boxed by samples, so that their results suit any machine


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
