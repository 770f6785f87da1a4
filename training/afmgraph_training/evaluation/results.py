"""From the outcomes of scans to results: one for each data set, kind of scan and model."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby

import numpy as np

from afmgraph.elements import GROUPS
from afmgraph_training.evaluation.bootstrap import Estimate, estimate, resampled_sums
from afmgraph_training.evaluation.measures import measures, per_graph

FORMAT_VERSION = 1
ALL = "all"


@dataclass(frozen=True)
class SizePoint:
    """Missing and extra atoms per graph, among the scans with this many true atoms."""

    size: int
    scans: int
    missing: Estimate | None
    extra: Estimate | None


@dataclass(frozen=True)
class ConfidenceBin:
    count: int
    confidence: float  # the mean
    right: float  # the share


@dataclass(frozen=True)
class Result:
    data: str
    kind: str
    model: str
    scans: int
    atoms: int  # true ones, after the cut
    measures: dict[str, Estimate | None]
    by_size: list[SizePoint]
    group_confusion: list[list[int]]  # [true][predicted], in the order of GROUPS
    bond_confusion: list[list[int]]  # [true][predicted]; 1 = bonded
    atom_calibration: list[ConfidenceBin]
    bond_calibration: list[ConfidenceBin]


def summarise(
    data: str, models: Sequence[str], outcomes: Iterable[tuple[str, np.ndarray]]
) -> list[Result]:
    """The results on one data set: over all scans and, if there are several kinds, for each."""
    kinds, rows = map(np.array, zip(*outcomes, strict=True))  # rows: (scans, models)
    subsets = {ALL: rows}
    if len(names := sorted(set(kinds.tolist()))) > 1:
        subsets |= {name: rows[kinds == name] for name in names}
    return [
        _result(data, kind, model, subset[:, column])
        for kind, subset in subsets.items()
        for column, model in enumerate(models)
    ]


def side_by_side(results: Iterable[Result]) -> list[list[Result]]:
    """The results in groups that differ only by their model."""
    return [list(group) for _, group in groupby(results, lambda result: (result.data, result.kind))]


def json_report(results: Iterable[Result], **settings: object) -> str:
    """The results as JSON, after the settings that produced them."""
    report = {
        "format_version": FORMAT_VERSION,
        **settings,
        "groups": GROUPS,
        "results": [asdict(result) for result in results],
    }
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def _result(data: str, kind: str, model: str, rows: np.ndarray) -> Result:
    sums = resampled_sums(rows)
    total = sums[0]
    return Result(
        data=data,
        kind=kind,
        model=model,
        scans=len(rows),
        atoms=int(total["atoms"]["true"]),
        measures={key: estimate(ratio) for key, ratio in measures(sums).items()},
        by_size=_by_size(rows["atoms"]),
        group_confusion=total["group_confusion"].astype(int).tolist(),
        bond_confusion=total["bond_confusion"].astype(int).tolist(),
        atom_calibration=_filled_bins(total["atom_calibration"]),
        bond_calibration=_filled_bins(total["bond_calibration"]),
    )


def _by_size(atoms: np.ndarray) -> list[SizePoint]:
    points = []
    for size in np.unique(atoms["true"]):
        rows = atoms[atoms["true"] == size]
        missing, extra = map(estimate, per_graph(resampled_sums(rows)))
        points.append(SizePoint(int(size), len(rows), missing, extra))
    return points


def _filled_bins(bins: np.ndarray) -> list[ConfidenceBin]:
    columns = zip(bins["count"], bins["confidence"], bins["right"], strict=True)
    return [
        ConfidenceBin(int(count), float(confidence / count), float(right / count))
        for count, confidence, right in columns
        if count
    ]
