"""95% intervals by resampling scans."""

from dataclasses import dataclass

import numpy as np

from afmgraph_training.evaluation.measures import Ratio

RESAMPLES = 1000
_AT_ONCE = 50  # resamples, so that their weights take less memory than the rows do


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def resampled_sums(rows: np.ndarray) -> np.ndarray:
    """The sum of the rows of counts, then the sums of `RESAMPLES` draws with replacement.

    The draws depend only on the number of rows, so that models are compared on the same ones.
    """
    count = len(rows)
    table = np.ascontiguousarray(rows).view(float).reshape(count, -1)
    rng = np.random.default_rng(0)
    sums = [table.sum(axis=0, keepdims=True)]
    for _ in range(RESAMPLES // _AT_ONCE):
        sums.append(rng.multinomial(count, np.full(count, 1 / count), _AT_ONCE) @ table)
    return np.concatenate(sums).view(rows.dtype)[:, 0]


def estimate(ratio: Ratio) -> Estimate | None:
    """The value and percentile interval of a ratio of `resampled_sums`; None if undefined."""
    defined = ratio.denominator > 0
    if not defined[0]:
        return None
    values = ratio.numerator[defined] / ratio.denominator[defined]
    low, high = np.percentile(values[1:], (2.5, 97.5))
    return Estimate(float(values[0]), float(low), float(high))
