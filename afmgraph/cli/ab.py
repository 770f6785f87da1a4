"""`afmgraph ab`: comparing the variants of a server."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from afmgraph.serving.comparison import Summary

_HEADINGS = (
    *("Variant", "Version", "Requests", "Errors", "Bad input", "Refused", "p50 ms", "p99 ms"),
    *("Confidence", "Disagrees", "Named (95% interval)"),
)


def report(
    folders: Annotated[
        list[Path] | None,
        Argument(metavar="[DIR]...", help="The --state-dir of each server, if it was given one."),
    ] = None,
    hours: Annotated[
        float | None, Option(metavar="H", min=0, help="Only the last H hours.")
    ] = None,
    request: Annotated[
        str | None, Option(metavar="ID", help="Only this request and its shadows.")
    ] = None,
    split_only: Annotated[
        bool, Option("--split-only", help="Only requests whose variant the server drew by weight.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Requests, errors, latency, confidence, disagreement and molecules named, by variant."""
    from afmgraph.serving.comparison import summarise
    from afmgraph.serving.request_log import default_state_folder, read_log

    start = 0 if hours is None else time.time() - 3600 * hours
    summaries = summarise(
        record
        for folder in {folder.resolve() for folder in folders or [default_state_folder()]}
        for record in read_log(folder)
        if record.time >= start
        and request in (None, record.request_id)
        and (record.role == "split" or not split_only)
    )
    if as_json:
        variants = [
            each._asdict() | {"accuracy": each.accuracy and each.accuracy._asdict()}
            for each in summaries
        ]
        typer.echo(json.dumps({"format_version": 1, "variants": variants}, indent=2))
    elif summaries:
        typer.echo(_table([_HEADINGS, *map(_cells, summaries)]))
    else:
        typer.echo("The log holds no such requests.", err=True)


def _cells(summary: "Summary") -> tuple[str, ...]:
    def figure(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    accuracy = summary.accuracy
    return (
        (summary.variant or "(none)") + (" (shadow)" if summary.shadow else ""),
        summary.version or "-",
        *map(str, (summary.requests, summary.errors, summary.bad_input, summary.unavailable)),
        figure(summary.p50_ms, ".0f"),
        figure(summary.p99_ms, ".0f"),
        figure(summary.confidence, ".2f"),
        figure(summary.disagreement, ".1%"),
        "{:.0%} ({:.0%}-{:.0%}) of {}".format(*accuracy) if accuracy else "-",
    )


def _table(rows: list[tuple[str, ...]]) -> str:
    """As Markdown, which reads well in a terminal too and is never cut to its width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], tuple("-" * width for width in widths), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
