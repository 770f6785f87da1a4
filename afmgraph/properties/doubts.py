"""Why a molecule's values may be worth less than their intervals say."""

from collections import Counter

import numpy as np

from afmgraph.formats.molecules import UNNAMED_MODEL
from afmgraph.graph import Molecule, MoleculeGraph

_CONFIDENT = 0.8
HIDDEN_RADICALS = (
    "A carbon that has lost its halogen can be read from a scan as C–H or N. If a reaction "
    "may have left a radical, these values are not its own."
)


def confidence_of(molecule: Molecule, part: MoleculeGraph) -> float | None:
    """None unless it is a reconstruction, in a file that keeps confidences."""
    lost = part.model == UNNAMED_MODEL and (part.confidences == 1).all()
    return molecule.confidence if part.model and not lost else None


def doubts_of(molecule: Molecule, part: MoleculeGraph) -> list[str]:
    """Those that a reconstruction brings with it. `part` is the graph of `molecule` alone."""
    if not part.model:
        return []
    doubts, elements = [], np.array(part.elements)
    confidence = confidence_of(molecule, part)
    if confidence is None:
        doubts.append("It was read from a scan, and its file does not keep the confidence.")
    elif confidence < _CONFIDENT:
        doubts.append("The confidence is low: the scan may show another molecule.")
    if others := " or ".join(each.smiles for each in molecule.alternatives):
        doubts.append(f"The scan also allows {others}.")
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
