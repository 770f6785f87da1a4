"""Which atoms of a molecule are neighbours, and how many it may have."""

from collections.abc import Iterable, Mapping, Sequence

# RDKit's ring perception takes more than linear time, and its SMILES writer recurses.
MAX_ATOMS = 1000  # in a molecule that gets a SMILES

Neighbours = Mapping[int, tuple[int, ...]]  # for each atom, those bonded to it


def neighbours_of(atoms: Iterable[int], bonds: Iterable[Sequence[int]]) -> Neighbours:
    """The neighbours of each of `atoms`, which must include both ends of every bond."""
    neighbours: dict[int, tuple[int, ...]] = dict.fromkeys(atoms, ())
    for first, second in bonds:
        neighbours[first] += (second,)
        neighbours[second] += (first,)
    return neighbours
