"""Prediction intervals for each molecule, or why it has none. See docs/properties.md.

A half-width is a floor and a log-linear term in quadrature. The term's features come from the
novelty of the atoms' states, and from Hückel theory, which sees the long π systems that a few local
layers cannot. Training's `calibration.py` fits both parts on held-out molecules.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from afmgraph.properties.inputs import ATOM_FEATURES, BOND_TYPES, ELEMENTS
from afmgraph.properties.manifest import Intervals, Target

COVERAGE = 0.9
MAGNITUDES = ("dipole", "gap")  # read-outs that are not negative, and whose errors grow with them
_LEAST_GAP = 0.25  # β; between heptacene's and octacene's
_SMALL_GAP = 0.3  # β
_OFFSET = 0.5  # D, eV or e Å: keeps the logarithm of a zero finite

# Rounded textbook values, in β: α's shift with one π electron and with a lone pair, and the factor
# on β. Last is the number of σ bonds that leaves an uncharged atom with a lone pair to give.
_PARAMETERS = {
    "Si": (0.0, 0.0, 0.75, np.inf),
    "N": (0.5, 1.4, 1.0, 3),
    "P": (0.2, 0.75, 0.77, 3),
    "O": (1.0, 2.1, 1.0, 2),
    "S": (0.5, 1.1, 0.75, 2),
    "F": (0.0, 2.7, 0.5, 1),
    "Cl": (0.0, 1.5, 0.6, 1),
    "Br": (0.0, 1.5, 0.4, 1),
    "I": (0.0, 1.3, 0.3, 1),
}
_TABLE = np.array([_PARAMETERS.get(symbol, (0.0, 0.0, 1.0, np.inf)) for symbol in ELEMENTS])
_LONE_PAIR_OVERLAP = 0.85  # its bonds are longer


class Difficulty(NamedTuple):
    """The features from which the size of a molecule's errors is predicted."""

    novelty: float  # the largest distance of an atom's state from those met in training
    is_degenerate: bool  # its frontier orbitals, in Hückel theory
    features: np.ndarray  # the first MONOTONE_FEATURES have non-negative slopes


MONOTONE_FEATURES = 3


def difficulty_of(
    inputs: Mapping[str, np.ndarray],
    outputs: Mapping[str, np.ndarray],
    targets: Sequence[Target],
) -> Difficulty:
    """The features for one molecule's inputs, and outputs `values` (targets,), `novelty` (n,)."""
    novelty, pi = outputs["novelty"], pi_systems(inputs)
    magnitudes = np.abs(outputs["values"][[each.readout in MAGNITUDES for each in targets]])
    features = [
        *np.log([novelty.max(), novelty.mean()]),
        np.exp(-pi.gap / _SMALL_GAP),
        *np.log([len(novelty), 1 + pi.size, _OFFSET + pi.dipole, *(_OFFSET + magnitudes)]),
    ]
    return Difficulty(float(novelty.max()), pi.gap < _LEAST_GAP, np.array(features))


def why_no_interval(difficulty: Difficulty, intervals: Intervals) -> str | None:
    if difficulty.is_degenerate:
        return (
            "It is antiaromatic or nearly a diradical: its frontier orbitals are almost degenerate "
            "in Hückel theory, which the network cannot see."
        )
    if not difficulty.novelty <= intervals.most_novelty:
        return "It has an atom too unlike those of the training molecules for an interval to hold."
    return None


def half_widths(difficulty: Difficulty, intervals: Intervals) -> dict[str, float]:
    """The half-width of each target's interval, in its unit."""
    # No extrapolation beyond the range of the fit.
    features = difficulty.features.clip(*np.transpose(intervals.ranges))
    return {
        name: float(np.hypot(intervals.floors[name], np.exp(intercept + features @ slopes)))
        for name, (intercept, *slopes) in intervals.weights.items()
    }


class PiSystems(NamedTuple):
    gap: float  # β; the smallest of any system, and infinite without one
    dipole: float  # e Å, of the π charges
    size: int  # atoms in the largest


def pi_systems(inputs: Mapping[str, np.ndarray]) -> PiSystems:
    """The Hückel gap, π dipole and size of the π systems, from one molecule's `network_inputs`."""
    atoms, kinds = inputs["atoms"], inputs["bonds"][..., : len(BOND_TYPES)]
    shift, lone_shift, overlap, saturated = _TABLE[atoms[:, : len(ELEMENTS)].argmax(axis=1)].T
    bonded, multiple = kinds.sum(axis=2), kinds[..., 1:].sum(axis=2)
    _, doubles, triples, _ = kinds.sum(axis=1).T
    degrees, charges = bonded.sum(axis=1), atoms[:, ATOM_FEATURES.index("formal charge")]
    # Conjugation ends at a tetrahedral atom, and turns out of its plane at a cumulated one.
    conducts = (degrees < 4) & (doubles < 2)
    has_pi_bond = conducts & (multiple @ conducts > 0)
    gives_pair = conducts & (doubles + triples == 0) & (degrees - charges >= saturated)
    is_member = has_pi_bond | (gives_pair & (bonded @ has_pi_bond > 0))
    overlap = overlap * np.where(gives_pair, _LONE_PAIR_OVERLAP, 1)
    coupling = bonded * np.outer(overlap * is_member, overlap * is_member)
    hamiltonian = -coupling - np.diag(np.where(gives_pair, lone_shift, shift))

    gap, dipole, size = np.inf, np.zeros(3), 0
    _, labels = connected_components(coupling, directed=False)
    for label in np.unique(labels[is_member]):
        own = np.flatnonzero(labels == label)
        electrons = 1 + gives_pair[own]
        filled, odd = divmod(electrons.sum(), 2)
        if not odd and filled < len(own):
            energies, orbitals = np.linalg.eigh(hamiltonian[np.ix_(own, own)])
            gap, size = min(gap, energies[filled] - energies[filled - 1]), max(size, len(own))
            populations = 2 * (orbitals[:, :filled] ** 2).sum(axis=1)
            dipole += (electrons - populations) @ inputs["positions"][own]
    return PiSystems(float(gap), float(np.linalg.norm(dipole)), size)
