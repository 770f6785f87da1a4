"""The measures, as ratios of summed counts."""

from dataclasses import dataclass

import numpy as np

from afmgraph.elements import GROUPS
from afmgraph_training.evaluation.counts import SMALL_GRAPH


@dataclass(frozen=True)
class Ratio:
    """One measure, for each of several sums of counts."""

    label: str
    numerator: np.ndarray
    denominator: np.ndarray
    is_share: bool = True  # shown in per cent


def measures(sums: np.ndarray) -> dict[str, Ratio]:
    """Every measure of `sums`, an array of `COUNTS`, under its key in the report."""
    return {
        **_detection(sums),
        **_groups(sums),
        **_bonds(sums),
        "exact_skeletons": Ratio("Exact skeletons", sums["exact_skeletons"], sums["skeletons"]),
        "exact_whole_skeletons": Ratio(
            "Exact skeletons, uncut", sums["exact_whole_skeletons"], sums["whole_skeletons"]
        ),
        "exact_graphs": Ratio("Exact graphs", sums["exact_graphs"], sums["atoms"]["scans"]),
        "atom_calibration_error": _calibration_error("atoms", sums["atom_calibration"]),
        "bond_calibration_error": _calibration_error("bonds", sums["bond_calibration"]),
    }


def per_graph(atoms: np.ndarray) -> list[Ratio]:
    """Missing and extra atoms per graph, from the field "atoms": the paper's figure 3."""
    return [Ratio(key, atoms[key], atoms["scans"], False) for key in ("missing", "extra")]


def _detection(sums: np.ndarray) -> dict[str, Ratio]:
    atoms, small, large = sums["atoms"], sums["small"], sums["large"]
    few, many = f"1-{SMALL_GRAPH} atoms", f"per graph of {SMALL_GRAPH + 1}+"
    return {
        "atoms_found": Ratio("Atoms found", atoms["true"] - atoms["missing"], atoms["true"]),
        "heavy_atoms_found": Ratio("Heavy atoms found", sums["heavy_found"], sums["heavy_true"]),
        "atoms_extra": Ratio("Extra atoms", atoms["extra"], atoms["true"]),
        "extra_per_scan": Ratio("Extra per scan", atoms["extra"], atoms["scans"], False),
        "small_missing": Ratio(f"Missing, {few}", small["missing"], small["true"]),
        "small_extra": Ratio(f"Extra, {few}", small["extra"], small["true"]),
        "large_missing": Ratio(f"Missing {many}", large["missing"], large["scans"], False),
        "large_extra": Ratio(f"Extra {many}", large["extra"], large["scans"], False),
    }


def _groups(sums: np.ndarray) -> dict[str, Ratio]:
    confusion = sums["group_confusion"]
    matched = confusion.sum(axis=(-2, -1))
    return {
        **_precision_and_recall(confusion, GROUPS),
        "group_accuracy": Ratio("Right group", np.trace(confusion, 0, -2, -1), matched),
        "element_accuracy": Ratio("Right element", sums["right_elements"], matched),
    }


def _bonds(sums: np.ndarray) -> dict[str, Ratio]:
    confusion = sums["bond_confusion"]
    # F1 = 2 right / (true + predicted)
    right = confusion[..., 1, 1]
    among_matched = confusion[..., 1, :].sum(-1) + confusion[..., :, 1].sum(-1)
    among_all = sums["true_bonds"] + sums["predicted_bonds"]
    return {
        **_precision_and_recall(confusion, ("no bond", "bond")),
        "bond_f1": Ratio("Bond F1, matched atoms", 2 * right, among_matched),
        "strict_bond_f1": Ratio("Bond F1, strict", 2 * right, among_all),
    }


def _precision_and_recall(confusion: np.ndarray, classes: tuple[str, ...]) -> dict[str, Ratio]:
    totals = {"precision": confusion.sum(-2), "recall": confusion.sum(-1)}
    return {
        f"{measure}_{name.replace(' ', '_')}": Ratio(
            f"{measure.capitalize()}, {name}", confusion[..., index, index], total[..., index]
        )
        for index, name in enumerate(classes)
        for measure, total in totals.items()
    }


def _calibration_error(what: str, bins: np.ndarray) -> Ratio:
    """Σ over bins of (share of the cases) × |mean confidence − share that is right|."""
    gap = np.abs(bins["confidence"] - bins["right"]).sum(-1)
    return Ratio(f"Calibration error, {what}", gap, bins["count"].sum(-1), False)
