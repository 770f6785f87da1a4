"""Fits the decoder's weights and confidences, and writes afmgraph/models/decoder.json.

python training/fit_decoder.py [--model random] [--count 720] [--rounds 2]

All is fitted on simulated scans of the validation split, a third of them of PubChem's records. The
scans and their evidence are kept in --cache.
"""

import argparse
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from afmgraph.atomic import atomic_path
from afmgraph.chemistry.confidence import FIT_FILE, Features, Fit, shipped_fit
from afmgraph.chemistry.decode import find_regions
from afmgraph.chemistry.naming import smiles_of
from afmgraph.chemistry.program import IMAGE_TERMS, TERMS
from afmgraph.chemistry.reading import Region
from afmgraph.evidence import Evidence
from afmgraph.knowledge import Knowledge
from afmgraph.reconstruct.bundle import checksum
from afmgraph.reconstruct.model import load_model
from afmgraph.reconstruct.pipeline import perceive
from afmgraph_training.evaluation.naming import (
    TOLD,
    Example,
    close_molecules,
    knowledge_of,
    simulated_examples,
)

WRONG_SHARE = 0.15  # how often a user's knowledge is taken to be wrong
_SIGNED = ("atoms", "rings", "hidden", "base rate")  # terms whose weight may be negative
_HOPELESS = 0.03  # the share of scans whose truth no weights could favour
_FAST_EVERY = 4

Rivals = tuple[np.ndarray, np.ndarray]  # structures' terms (k, TERMS), and which are right (k,)


class Case(NamedTuple):
    example: Example  # its positions calibrated
    evidence: Evidence
    fast: bool


class Outcomes(NamedTuple):
    answers: list[tuple[Features, bool, float]]  # whether it was right, and the row's weight
    conflicts: list[tuple[Features, bool, float]]  # whether the knowledge was true, likewise
    candidates: list[Rivals]  # with IMAGE_TERMS only
    named: list[bool]  # for each of TOLD


def validation_examples() -> Iterator[Example]:
    usual, real = (simulated_examples("validation", real) for real in (False, True))
    return chain.from_iterable(zip(usual, usual, real, strict=True))


def cases_of(model: str, example: Example) -> list[Case]:
    loaded, cases = _load(model), []
    for fast in (False, True)[: 1 + (int(example.name.split("-")[1]) % _FAST_EVERY == 0)]:
        ((evidence, calibration, _),) = perceive(
            [example.scan], loaded.observe, loaded.manifest, fast
        )
        assert example.positions is not None
        positions = example.positions @ calibration.matrix.T if calibration else example.positions
        cases.append(Case(example._replace(positions=positions), evidence, fast))
    return cases


_load = cache(partial(load_model, threads=1))


def region_of(case: Case, fit: Fit) -> Region | None:
    """The one that holds most of the true molecule."""
    assert case.example.positions is not None
    near = cdist(case.evidence.points[:, :2], case.example.positions).min(axis=1, initial=9) < 0.8
    regions, _ = find_regions(case.evidence, fit, Knowledge())
    indices, region = max(regions, key=lambda each: near[each[0]].sum(), default=([], None))
    return region if region and region.free and near[indices].sum() > 2 else None


def rivals_of(fit: Fit, case: Case) -> list[Rivals]:
    """What the decoder ranks, for each kind of knowledge but candidates.

    The truth is never added. A list chosen without regard to it gives an unbiased likelihood.
    """
    if (region := region_of(case, fit)) is None:
        return []
    groups = []
    for told in TOLD[:3]:
        knowledge = Knowledge.of(**knowledge_of(case.example.smiles, told))
        ranked = region.ranking(knowledge) if knowledge else region.free_ranking
        right = np.array([case.example.is_named(smiles_of(each)) for each in ranked], bool)
        groups.append((np.reshape([each.terms for each in ranked], (-1, len(TERMS))), right))
    return groups


def fitted_weights(groups: list[Rivals], known: dict[str, float]) -> dict[str, float]:
    """By the likelihood of the truth among its rivals. The `known` weights are the start."""
    start = np.array([*known.values()])
    groups = [(terms, right) for terms, right in groups if right.any() and not right.all()]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 2 * np.square(weights - start).sum(), 4 * (weights - start)
        for terms, right in groups:
            p = softmax(-terms @ weights)
            share = p[right].sum()
            total -= np.log(share + _HOPELESS)
            gradient += (p * (right - share)) @ terms / (share + _HOPELESS)
        return total, gradient

    bounds = [(None if name in _SIGNED else 0.02, None) for name in known]
    found = minimize(loss, start, jac=True, bounds=bounds).x
    return dict(zip(known, found.round(3).tolist(), strict=True))


def fitted_factor(groups: list[Rivals], weights: dict[str, float]) -> float:
    """The one factor of all `weights` under which the truth is likeliest."""
    costs = [(terms @ np.array([[*weights.values()]]).T, right) for terms, right in groups]
    return fitted_weights(costs, {"factor": 1.0})["factor"]


def outcomes_of(fit: Fit, case: Case, stranger: str) -> Outcomes:
    """With true knowledge, and with that of a close molecule or of the unrelated `stranger`."""
    outcomes, truth = Outcomes([], [], [], []), case.example.smiles
    if (region := region_of(case, fit)) is None:
        return outcomes._replace(named=[False] * len(TOLD))
    close = close_molecules(truth, 4)
    turn = int(case.example.name.split("-")[1])
    mistaken = stranger if turn % 3 == 0 else close[-1]
    for index, told in enumerate(TOLD):
        true = knowledge_of(truth, told)
        reading = region.read(Knowledge.of(**true))
        is_answered = reading.structure is not None and not reading.problem
        right = is_answered and case.example.is_named(smiles_of(reading.structure))  # type: ignore[arg-type]
        outcomes.named.append(right)
        if reading.features and (reading.conflict_features or not true):
            outcomes.answers.append((reading.features, right, 1.0))
        if reading.conflict_features:
            outcomes.conflicts.append((reading.conflict_features, True, 1 - WRONG_SHARE))
        if index and (index + turn) % 2:  # half of the time, with twice the weight
            false = (
                {"candidates": close}
                if told == "candidates" and turn % 3
                else knowledge_of(mistaken, told)
            )
            excludes = told != "elements" or set(true["elements"]) - {"H", *false["elements"]}
            if (
                false != true
                and excludes
                and (found := region.read(Knowledge.of(**false)).conflict_features)
            ):
                outcomes.conflicts.append((found, False, 2 * WRONG_SHARE))
    if (true_placed := region.placed(truth)) is not None:
        placed = [true_placed, *filter(None, map(region.placed, close[:3]))]
        terms = np.array([each.terms[: len(IMAGE_TERMS)] for each in placed])
        outcomes.candidates.append((terms, np.arange(len(placed)) == 0))
    return outcomes


def logistic(rows: list[tuple[Features, bool, float]]) -> dict[str, float]:
    names = sorted({name for features, _, _ in rows for name in features})
    x = np.array([[features.get(name, 0) for name in names] for features, _, _ in rows])
    y, weights = np.array([row[1:] for row in rows]).T
    ridge = np.where(np.array(names) == "constant", 0.01, 1.0)

    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        logits = x @ beta
        total = weights @ (np.logaddexp(0, logits) - y * logits) + ridge @ beta**2 / 2
        return total, (weights * (expit(logits) - y)) @ x + ridge * beta

    return dict(
        zip(names, minimize(loss, np.zeros(len(names)), jac=True).x.round(3).tolist(), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="random")
    parser.add_argument("--count", type=int, default=720)
    parser.add_argument("--rounds", type=int, default=2, help="of fitting the weights")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cache", type=Path, default=Path("runs/decoder"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    with ProcessPoolExecutor(options.workers) as pool:

        def gathered(work: Callable[..., list[Any]], *inputs: Any) -> Iterator[Any]:
            return (item for found in pool.map(work, *inputs, chunksize=4) for item in found)

        def cached(name: str, make: Callable[[], Iterator[Any]]) -> list[Any]:
            if not (stored := options.cache / f"{name}-{options.count}.pickle").exists():
                with atomic_path(stored) as path:
                    path.write_bytes(pickle.dumps(list(make())))
            return pickle.loads(stored.read_bytes())

        examples = cached("scans", lambda: islice(validation_examples(), options.count))
        networks = checksum(load_model(options.model).manifest.model_dump_json().encode())[:12]
        cases = cached(networks, lambda: gathered(partial(cases_of, options.model), examples))
        thorough = [case for case in cases if not case.fast]

        fit = shipped_fit()
        groups: list[Rivals] = []
        for turn in range(options.rounds):
            # Each round takes other scans, and meets the rivals that the last one's weights favour.
            groups += gathered(partial(rivals_of, fit), thorough[turn :: options.rounds])
            weights = fitted_weights(groups, {name: fit.weights[name] for name in TERMS})
            fit = fit.model_copy(update={"weights": weights})
            print(fit.weights, flush=True)

        # No knowledge is set aside while it is learnt when that is right.
        trusting = fit.model_copy(update={"agrees": {"constant": 9.0}})
        strangers = [case.example.smiles for case in cases[7:] + cases[:7]]
        outcomes = list(pool.map(partial(outcomes_of, trusting), cases, strangers, chunksize=4))
    among_candidates = fitted_weights(
        [group for each in outcomes for group in each.candidates],
        {name: fit.among_candidates[name] for name in IMAGE_TERMS},
    )
    fast = [each for each, case in zip(outcomes, cases, strict=True) if case.fast]
    fit = Fit(
        weights=fit.weights,
        exact=logistic([row for each in outcomes for row in each.answers]),
        agrees=logistic([row for each in outcomes for row in each.conflicts]),
        among_candidates=among_candidates,
        one_view=fitted_factor([g for each in fast for g in each.candidates], among_candidates),
    )
    with atomic_path(FIT_FILE) as path:
        path.write_text(fit.model_dump_json(indent=1) + "\n", encoding="utf-8")
    named = [each.named for each, case in zip(outcomes, cases, strict=True) if not case.fast]
    print(
        "Named, by what was told:",
        dict(zip(TOLD, np.mean(named, axis=0).round(3).tolist(), strict=True)),
    )


if __name__ == "__main__":
    main()
