"""Whether another height is worth its time, from the contrast and the molecule's confidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.prepare.checks import shows_only_attraction
from afmgraph.prepare.level import levelled
from afmgraph.scan import Scan

HIGH = 0.8  # a confidence that needs no further height
_RISE = 0.02  # a smaller gain is noise
# From afar the confidence stays near 0 for many steps. That is no sign that it will not rise.
_RISEN = 0.3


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
    if not graph.molecules:
        return Advice(Action.closer, "No molecule shows yet.")
    image = levelled(scan.closest_image[None])[0]
    scale = graph.calibration.scale if graph.calibration and scan.size_assumed else 1
    if shows_only_attraction(image, scale * scan.pixel_size):
        return Advice(Action.closer, "The closest image is still too far to show bonds.")
    if (now := _confidence(graph)) >= HIGH:
        return Advice(Action.enough, f"The molecule's confidence is {now:.2f}.")
    confidences = map(_confidence, farther)
    last = next(confidences, None)
    if last is not None and now > last + _RISE:
        rise = f"from {last:.2f} to {now:.2f}"
        return Advice(Action.closer, f"The last step raised the molecule's confidence {rise}.")
    before = next(confidences, 0)
    if before >= _RISEN and max(now, last or 0) <= before + _RISE:
        course = f"{before:.2f}, {last:.2f}, {now:.2f}"
        return Advice(Action.enough, f"The molecule's confidence has stopped rising: {course}.")
    return Advice(Action.closer, f"The molecule's confidence is only {now:.2f}.")


def main_molecule(graph: MoleculeGraph) -> Molecule | None:
    """The largest with a SMILES, unless it is debris beside a fragment of over twice its size."""
    molecules = graph.molecules
    large = [each for each in molecules if 2 * len(each.atoms) >= len(molecules[0].atoms)]
    return min(large, key=lambda each: not each.smiles, default=None)


def _confidence(graph: MoleculeGraph) -> float:
    molecule = main_molecule(graph)
    return molecule.confidence if molecule and molecule.smiles else 0.0
