"""Results as tables for the terminal."""

from collections.abc import Sequence

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from afmgraph_training.evaluation.bootstrap import Estimate
from afmgraph_training.evaluation.counts import COUNTS
from afmgraph_training.evaluation.measures import measures
from afmgraph_training.evaluation.results import Result


def measures_table(results: Sequence[Result]) -> Table:
    """A row for each defined measure and a column for each model, on the same scans."""
    first = results[0]
    title = Text(
        f"{first.data}, {first.kind} (scans: {first.scans:,}, atoms: {first.atoms:,})", "bold"
    )
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    table.add_column("Measure (95% interval)", overflow="fold")
    for result in results:
        table.add_column(Text(result.model), overflow="fold")
    for key, ratio in measures(np.zeros(1, COUNTS)).items():
        estimates = [result.measures[key] for result in results]
        if any(estimates):
            table.add_row(ratio.label, *(_cell(value, ratio.is_share) for value in estimates))
    return table


def _cell(estimate: Estimate | None, is_share: bool) -> str:
    if estimate is None:
        return "undefined"
    if is_share:
        return f"{estimate.value:6.1%} ({100 * estimate.low:.1f}-{100 * estimate.high:.1f})"
    return f"{estimate.value:6.3f} ({estimate.low:.3f}-{estimate.high:.3f})"
