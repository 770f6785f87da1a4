"""Whether another height is worth its time."""

from dataclasses import dataclass
from enum import StrEnum

from afmgraph.graph import MoleculeGraph


class Action(StrEnum):
    closer = "closer"
    enough = "enough"
    tip_changed = "tip_changed"


@dataclass(frozen=True)
class Advice:
    """What to do next, and a sentence that says why."""

    action: Action
    reason: str


def advise(graphs: list[MoleculeGraph]) -> Advice:
    """From the graph after each frame so far."""
    kinds = {tuple(molecule.smiles for molecule in graph.molecules) for graph in graphs[-3:]}
    if len(graphs) >= 3 and len(kinds) == 1 and (smiles := kinds.pop()) and all(smiles):
        return Advice(Action.enough, "The last three frames gave the same molecules.")
    return Advice(Action.closer, "The graph has not settled yet.")
