"""A prior over whole neighbourhoods, which the integer program cannot price: it ranks afterwards.

A molecule pays once for each distinct one, as whoever makes it repeats the same reaction.
"""

from rdkit import Chem

from afmgraph.chemistry.atom_types import prior
from afmgraph.elements import METAL, METALS


def environments(molecule: Chem.Mol) -> set[str]:
    """Each heavy atom with its neighbours, and each ring's elements. All resonance forms agree."""
    atoms = list(molecule.GetAtoms())
    symbols = [METAL if a.GetSymbol() in METALS else a.GetSymbol() for a in atoms]
    names = [f"{s}{a.GetDegree()}H{a.GetTotalNumHs()}" for s, a in zip(symbols, atoms, strict=True)]
    found = {
        " ".join([name, *sorted(names[other.GetIdx()] for other in atom.GetNeighbors())])
        for name, atom in zip(names, atoms, strict=True)
    }
    rings = molecule.GetRingInfo().AtomRings()
    found |= {" ".join(["ring", *sorted(symbols[index] for index in ring)]) for ring in rings}
    # The library that they are counted in has no metals.
    return {each for each in found if METAL not in each}


def environment_cost(molecule: Chem.Mol) -> float:
    """The negative log-probability that an imaged molecule holds each of its environments."""
    costs = prior()
    return sum(
        costs.environments.get(e, costs.unseen_environment) for e in sorted(environments(molecule))
    )
