"""Which parts of a frame are worth another view."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from afmgraph.chemistry.regions import clusters
from afmgraph.evidence import FAR, NO_ATOM, Evidence
from afmgraph.reconstruct.views import Box

# A molecule is settled once no atom or bond of it is more likely than this to be something else.
# On simulated validation scans, stopping there named as many molecules as eight views did.
_SETTLED = 0.3
_LEAST_P_HEAVY = 0.1
_BEYOND = 2.0  # Å from a molecule's heavy atoms to one that has been missed so far
_CELL = 48.0  # Å; molecules in a square of this side may share a view, which then fits one tile


def boxes_in_doubt(evidence: Evidence, everything: bool = False) -> list[Box]:
    """Around each molecule that is not settled, or around `everything` but the bare surface."""
    doubts, by_cell = _doubts(evidence), defaultdict(list)
    for indices, atoms in _pieces(evidence):
        if everything or doubts[indices].max() > _SETTLED:
            box = Box.around(evidence.points[atoms]).grown(_BEYOND)
            by_cell[tuple((box.low + box.high) / 2 // _CELL)].append(box)
    return [box for boxes in by_cell.values() for box in _cheapest(boxes)]


def _pieces(evidence: Evidence) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The points of each cluster, and its heavy atoms. One wider than a cell comes cell by cell."""
    is_heavy = evidence.p_heavy > _LEAST_P_HEAVY
    for indices in clusters(evidence):
        places = evidence.points[indices, :2]
        cells = (places - places.min(axis=0)) // _CELL
        for cell in np.unique(cells[is_heavy[indices]], axis=0):
            own = indices[(cells == cell).all(axis=1)]
            yield own, own[is_heavy[own]]


def _doubts(evidence: Evidence) -> np.ndarray:
    """(n,): the probability that a point's likeliest class, or that of a pair of it, is wrong."""
    p, pairs = evidence.p_elements, evidence.pairs
    doubts = 1 - p.max(axis=1)
    both_atoms = (1 - p[pairs, NO_ATOM]).prod(axis=1)
    of_pairs = both_atoms * np.minimum(evidence.p_pairs, 1 - evidence.p_pairs)
    np.maximum.at(doubts, pairs, of_pairs[:, None])
    return doubts


def _cheapest(boxes: list[Box]) -> list[Box]:
    """These boxes, or one around them all. A view reaches FAR beyond its box."""
    joint = Box.around(np.concatenate([box.corners for box in boxes]))
    return [joint] if joint.grown(FAR).area <= sum(b.grown(FAR).area for b in boxes) else boxes
