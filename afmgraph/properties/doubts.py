"""Why a molecule's values may be worth less than their test errors say."""

from collections import Counter

import numpy as np

from afmgraph.chemistry.corrections import CONFIDENT
from afmgraph.formats.molecules import UNNAMED_MODEL
from afmgraph.graph import MoleculeGraph

HIDDEN_RADICALS = (
    "A carbon that has lost its halogen is often read from a scan as C–H or N. If a reaction "
    "may have left a radical, these values are not its own."
)


def confidence_of(part: MoleculeGraph) -> float | None:
    """None unless it is a reconstruction, in a file that keeps confidences."""
    confidence = part.molecules[0].confidence
    lost = part.model == UNNAMED_MODEL and (part.confidences == 1).all()
    return confidence if part.model and not lost else None


def doubts_of(part: MoleculeGraph) -> list[str]:
    """Those that a reconstruction brings with it."""
    if not part.model:
        return []
    doubts, elements = [], np.array(part.elements)
    confidence = confidence_of(part)
    if confidence is None:
        doubts.append("It was read from a scan, and its file does not keep the confidence.")
    elif confidence < CONFIDENT:
        doubts.append("The confidence is low: the scan may show another molecule.")
    if guesses := Counter(elements[part.guessed].tolist()):
        listed = ", ".join(f"{count} {symbol}" for symbol, count in sorted(guesses.items()))
        doubts.append(f"{listed} guessed: another element of the group would give other values.")
    stems = set(elements[part.bonds[part.inferred[part.bonds].any(axis=1)]].ravel().tolist())
    if polar := sorted(stems - {"H", "C"}):
        doubts.append(
            f"Hydrogen on {' and '.join(polar)} was inferred, not seen: the tautomer and the "
            "hydrogen's direction are guesses."
        )
    return doubts
