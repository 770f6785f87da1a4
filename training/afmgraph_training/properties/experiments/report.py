"""An experiment's rows as a Markdown table."""

from collections.abc import Sequence

from afmgraph_training.properties.experiments.trials import Row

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
