"""Whether another height is worth its time, from the contrast and from how the graph settles."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

import numpy as np

from afmgraph.graph import MoleculeGraph
from afmgraph.prepare.checks import shows_only_attraction
from afmgraph.prepare.level import levelled
from afmgraph.scan import Scan

_LIKELY = 0.5  # the confidence below which a call is more likely wrong than right
_SOUND = 0.7  # a mean confidence that a graph made of noise does not reach
_TREND = 0.01  # a smaller change of the mean confidence in one step is no trend
_REACH = 8  # bonds; how far apart two substituents may be for isomers to differ


class Action(StrEnum):
    closer = "closer"
    enough = "enough"
    tip_changed = "tip_changed"


@dataclass(frozen=True)
class Advice:
    """What to do next, and a sentence that says why."""

    action: Action
    reason: str


def advise(graph: MoleculeGraph, scan: Scan, farther: Iterator[MoleculeGraph]) -> Advice:
    """`farther` gives the graphs from one step farther out, then two. Each costs a prediction."""
    now = _Skeleton.of(graph)
    if not now.atoms:
        return Advice(Action.closer, "No molecule shows yet.")
    image = levelled(scan.closest_image[None])[0]
    if shows_only_attraction(image, scan.pixel_size):
        return Advice(Action.closer, "The closest image is still too far to show bonds.")
    skeletons = map(_Skeleton.of, farther)
    if (last := next(skeletons, None)) is None:
        return Advice(Action.closer, "One height cannot show whether the graph has settled.")
    if now.mean > last.mean + _TREND:
        rise = f"from {last.mean:.2f} to {now.mean:.2f}"
        return Advice(Action.closer, f"The last step raised the mean confidence {rise}.")
    if now.atoms == last.atoms and now.least >= _LIKELY:
        return Advice(Action.enough, "The last step changed neither the graph nor its confidence.")
    for before in islice(skeletons, 1):
        if now.atoms == last.atoms == before.atoms:
            return Advice(Action.enough, "Parts are doubtful, but two steps have changed nothing.")
        if now.mean + _TREND < last.mean < before.mean - _TREND and before.mean >= _SOUND:
            return Advice(Action.enough, "Each of the last two steps lowered the confidence.")
    if now.atoms == last.atoms:
        return Advice(Action.closer, f"Part of the graph is doubtful ({now.least:.2f}).")
    return Advice(Action.closer, "The last step changed the graph.")


@dataclass(frozen=True)
class _Skeleton:
    """The atoms other than hydrogen, without their positions, which drift from frame to frame."""

    atoms: list[int]  # sorted; a hash of each atom's group and surroundings
    mean: float  # confidence, over atoms and bonds
    least: float

    @staticmethod
    def of(graph: MoleculeGraph) -> "_Skeleton":
        graph = graph.subgraph(np.array(graph.elements, str) != "H")
        if not graph.elements:
            return _Skeleton([], 0.0, 0.0)
        neighbours: list[list[int]] = [[] for _ in graph.elements]
        for one, other in graph.bonds.tolist():
            neighbours[one].append(other)
            neighbours[other].append(one)
        # Weisfeiler-Lehman refinement: equal graphs give equal labels in any order of atoms.
        labels = list(map(hash, graph.groups))
        for _ in range(_REACH):
            labels = [
                hash((label, *sorted(labels[atom] for atom in around)))
                for label, around in zip(labels, neighbours, strict=True)
            ]
        confidences = np.r_[graph.confidences, graph.bond_confidences]
        return _Skeleton(sorted(labels), float(confidences.mean()), float(confidences.min()))
