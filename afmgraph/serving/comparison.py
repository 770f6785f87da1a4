"""A/B statistics of each variant, from the request log."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from afmgraph.serving.request_log import Record

_Z = NormalDist().inv_cdf(0.975)


class Share(NamedTuple):
    """A proportion among `samples`, with its 95% interval."""

    value: float
    low: float
    high: float
    samples: int


class Summary(NamedTuple):
    variant: str
    version: str
    shadow: bool
    requests: int
    errors: int  # failures of the server
    bad_input: int
    unavailable: int
    p50_ms: float | None
    p99_ms: float | None
    confidence: float | None
    disagreement: float | None
    accuracy: Share | None


def summarise(records: Iterable[Record]) -> list[Summary]:
    """One for each version of each variant, and another for its work as a shadow."""
    groups = defaultdict(list)
    for record in records:
        groups[record.variant, record.version, record.role == "shadow"].append(record)
    return [_summary(*group, groups[group]) for group in sorted(groups)]


def wilson(value: float, count: int) -> Share:
    """Wilson's score interval, which stays honest for few samples and at 0 or 100%."""
    centre = value * count + _Z**2 / 2
    spread = _Z * sqrt(count * value * (1 - value) + _Z**2 / 4)
    low, high = ((centre + sign * spread) / (count + _Z**2) for sign in (-1, 1))
    return Share(value, max(low, 0), min(high, 1), count)


def _summary(variant: str, version: str, shadow: bool, records: list[Record]) -> Summary:
    statuses = Counter(record.status for record in records)
    times = [1000 * record.seconds for record in records if record.status == "ok"]
    p50, p99 = np.percentile(times, [50, 99]).tolist() if times else (None, None)
    return Summary(
        variant,
        version,
        shadow,
        requests=len(records),
        errors=statuses["error"],
        bad_input=statuses["bad_input"],
        unavailable=statuses["unavailable"],
        p50_ms=p50,
        p99_ms=p99,
        confidence=_mean([each.confidence for each in records if each.confidence is not None]),
        disagreement=_mean([not each.agrees for each in records if each.agrees is not None]),
        accuracy=_accuracy(records),
    )


def _accuracy(records: list[Record]) -> Share | None:
    """Scans of one sample are not independent, so each key counts once, with its mean."""
    samples = defaultdict(list)
    for record in records:
        if record.correct is not None:
            samples[record.sample or record.request_id].append(record.correct)
    return wilson(fmean(map(fmean, samples.values())), len(samples)) if samples else None


def _mean(values: list[float]) -> float | None:
    return fmean(values) if values else None
