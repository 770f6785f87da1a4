"""How well the match score, and the model's own confidence, tell right predictions from wrong.

python benchmarks/verify.py [--count 75] [--split test] [--model random]     # needs `train`
"""

import argparse
import time
from itertools import islice

import numpy as np
from scipy.stats import bootstrap, mannwhitneyu

from afmgraph import load_model
from afmgraph.verify import verify
from afmgraph_training.data.test_sets import held_out_scans
from afmgraph_training.evaluation.matching import same_graph, skeleton
from afmgraph_training.evaluation.truth import DEPTH, in_view, true_graph

# The flat molecules of `paper` are its every second scan.
STRIDES = {"paper": 2, "wide-flat-3": 1}
FEWEST = 5  # right, and wrong, predictions for an interval
OUTCOME = np.dtype(
    [
        ("set", "U16"),
        ("shallow", bool),  # no true heavy atom lies below the depth that is predicted
        ("right", bool),
        ("score", float),
        ("confidence", float),
        ("seconds", float),
    ]
)


def outcomes(model, name, count, split):
    """An OUTCOME for each scan that has a true heavy atom in view and a predicted one."""
    stride = STRIDES[name]
    for labelled in islice(held_out_scans(name, stride * count, split), 0, None, stride):
        graph = model.predict(labelled.scan)
        truth, found = skeleton(true_graph(labelled)), skeleton(in_view(graph, labelled.scan))
        if not (truth.elements and found.elements):
            continue
        start = time.process_time()
        match = verify(graph, labelled.scan).match
        yield (
            name,
            (labelled.positions[labelled.numbers > 1, 2] >= -DEPTH).all(),
            same_graph(truth, found),
            match.score if match else 0,
            min(found.confidences.min(), found.bond_confidences.min(initial=1)),
            time.process_time() - start,
        )


def auc(right, wrong, axis=-1):
    """The chance that a right prediction has a higher value than a wrong one."""
    wins = mannwhitneyu(right, wrong, axis=axis, method="asymptotic").statistic
    return wins / (right.shape[axis] * wrong.shape[axis])


def with_interval(right, wrong):
    if min(len(right), len(wrong)) < FEWEST:
        return "too few"
    rng = np.random.default_rng(0)
    result = bootstrap((right, wrong), auc, n_resamples=1000, method="percentile", random_state=rng)
    low, high = result.confidence_interval
    return f"{auc(right, wrong):.2f} ({low:.2f}-{high:.2f})"


def print_row(label, rows):
    right, wrong = rows[rows["right"]], rows[~rows["right"]]
    cells = [
        label,
        f"{len(right)}, {len(wrong)}",
        ", ".join(f"{np.median(x['score']):.2f}" if len(x) else "-" for x in (right, wrong)),
        *(with_interval(right[key], wrong[key]) for key in ("score", "confidence")),
        with_interval(*(x["score"] * x["confidence"] for x in (right, wrong))),
    ]
    print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=75, help="flat scans of each of two sets")
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--model", default="random", help="a shipped order or a bundle's folder")
    options = parser.parse_args()
    model = load_model(options.model, threads=1, thorough=False)
    sets = [outcomes(model, name, options.count, options.split) for name in STRIDES]
    rows = np.array([row for each in sets for row in each], OUTCOME)

    print(
        "| Scans | Right, wrong | Their median scores | AUC: score | Confidence | Their product |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for name in STRIDES:
        print_row(f"`{name}`", rows[rows["set"] == name])
    print_row("Both", rows)
    print_row("Both, no deep atoms", rows[rows["shallow"]])
    print(f"\n{len(STRIDES) * options.count - len(rows)} scans left out: no heavy atom to compare")
    print(f"{np.median(rows['seconds']):.2f} CPU seconds to verify the median scan")


if __name__ == "__main__":
    main()
