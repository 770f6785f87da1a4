"""A prior over whole neighbourhoods, which the integer program cannot price: it ranks afterwards.

A molecule pays once for each distinct one, as whoever makes it repeats the same reaction.
"""

from collections.abc import Sequence

from rdkit import Chem

from afmgraph.chemistry.atom_types import prior
from afmgraph.elements import ELEMENTS, METAL, METALS


def environments(molecule: Chem.Mol) -> set[str]:
    """Each heavy atom with its neighbours, and each ring's atoms in their order.

    No bond order enters, so all resonance forms agree.
    """
    atoms = list(molecule.GetAtoms())
    symbols = [METAL if a.GetSymbol() in METALS else a.GetSymbol() for a in atoms]
    neighbours = [[other.GetIdx() for other in atom.GetNeighbors()] for atom in atoms]
    names = [
        f"{symbol}{atom.GetDegree()}H{atom.GetTotalNumHs()}{'r' * atom.IsInRing()}"
        for symbol, atom in zip(symbols, atoms, strict=True)
    ]
    found = {
        " ".join([name, *sorted(names[other] for other in others)])
        for name, others in zip(names, neighbours, strict=True)
    }
    # In a ring, what an atom gives to the π system counts: its σ bonds, and whether it is C=O.
    members = [
        f"{symbol}{atom.GetTotalDegree()}{'=' * any(names[k] in ('O1H0', 'S1H0') for k in others)}"
        for symbol, atom, others in zip(symbols, atoms, neighbours, strict=True)
    ]
    rings = molecule.GetRingInfo().AtomRings()
    return found | {" ".join(["ring", *_least_turn([members[k] for k in ring])]) for ring in rings}


def environment_cost(molecule: Chem.Mol) -> float:
    """The negative log-probability that an imaged molecule holds each of its environments."""
    costs = prior()
    # The molecules that they are counted in have no metals.
    with_metal = float(costs.first_of_element[ELEMENTS.index(METAL)])
    return sum(
        costs.environments.get(each, with_metal if METAL in each else costs.unseen_environment)
        for each in sorted(environments(molecule))
    )


def _least_turn(ring: Sequence[str]) -> list[str]:
    """The same from wherever, and whichever way, the ring is walked."""
    return min([*way[k:], *way[:k]] for way in (ring, ring[::-1]) for k in range(len(ring)))
