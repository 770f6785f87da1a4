"""Which element of its group an atom is, from the network's view and the lengths of its bonds."""

import math
from collections.abc import Iterable, Mapping, Sequence

from afmgraph.chemistry.evidence import Sketch
from afmgraph.chemistry.geometry import Vector, angle, direction
from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT, GROUPS

# Å. Two of these add up to a usual bond of a conjugated molecule, whatever its order.
RADII = {
    "H": 0.37, "C": 0.71, "Si": 1.13, "N": 0.66, "P": 1.07, "O": 0.61, "S": 1.01,
    "F": 0.63, "Cl": 1.02, "Br": 1.18, "I": 1.37,
}  # fmt: skip
_MOST_BONDS = {"C": 4, "Si": 4, "N": 4, "P": 5, "O": 2, "S": 6}
_SPREAD = 0.09  # Å; bond order, the error of positions and that of the scanner's calibration
_LEAST_PROBABILITY = 1e-4  # so that lengths can outvote a network that has never seen the like

_MEMBERS = [
    [(index, symbol) for index, symbol in enumerate(ELEMENTS) if GROUP_OF_ELEMENT[index] == group]
    for group in range(len(GROUPS))
]
# A long bond is put down first to the atom whose heavier element is the more common.
_TURN = [0, 3, 2, 1, 4]

Choice = tuple[str, float]  # an element, and its probability within its group


def choose_elements(
    atoms: Iterable[int],
    sketch: Sketch,
    points: Sequence[Vector],
    p_elements: Sequence[Sequence[float]],
    settled: Mapping[int, Choice],
) -> dict[int, Choice]:
    """`settled`, with a new choice for each of `atoms`."""
    atoms = sorted(atoms, key=lambda atom: _TURN[sketch.groups[atom]])
    choices = dict(settled)
    for atom in atoms:
        weights = [(p_elements[atom][i], symbol) for i, symbol in _MEMBERS[sketch.groups[atom]]]
        choices[atom] = max(weights)[1], 1.0
    for _ in range(2):
        before = [choices[atom][0] for atom in atoms]
        for atom in atoms:
            if sketch.groups[atom]:
                choices[atom] = _choose(atom, sketch, points, p_elements[atom], choices)
        if before == [choices[atom][0] for atom in atoms]:
            break
    return choices


def _choose(
    atom: int,
    sketch: Sketch,
    points: Sequence[Vector],
    p_elements: Sequence[float],
    choices: Mapping[int, Choice],
) -> Choice:
    radii = [
        math.dist(points[atom], points[other]) - _radius(other, choices[other][0], sketch, points)
        for other in sketch.neighbours[atom][:6]
    ]
    members = _MEMBERS[sketch.groups[atom]]
    p_group = sum(p_elements[index] for index, _ in members) or 1.0
    weights = []
    for index, symbol in members:
        weight = max(p_elements[index] / p_group, _LEAST_PROBABILITY)
        for radius in radii:
            # Student's t, since one misplaced neighbour must not decide.
            weight *= (1 + ((radius - RADII[symbol]) / _SPREAD) ** 2 / 8) ** -4.5
        if len(radii) > _MOST_BONDS.get(symbol, 1):
            weight *= _LEAST_PROBABILITY
        weights.append((weight + 1e-300, symbol))
    weight, symbol = max(weights)
    return symbol, weight / sum(weight for weight, _ in weights)


def _radius(atom: int, symbol: str, sketch: Sketch, points: Sequence[Vector]) -> float:
    """A carbon's hybridisation moves its radius by a third of the step from Cl to Br."""
    match symbol, sketch.neighbours[atom]:
        case "C", [_, _, _, _]:
            return RADII[symbol] + 0.04
        case "C", [first, second]:
            centre = points[atom]
            if angle(direction(centre, points[first]), direction(centre, points[second])) > 150:
                return RADII[symbol] - 0.06
    return RADII[symbol]
