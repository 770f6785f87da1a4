"""The elements that afmgraph knows, and the five groups that the paper sorts them into."""

from collections.abc import Iterable

import numpy as np

GROUPS = ("H", "C/Si", "N/P", "O/S", "halogen")

# An image shows that an atom is a metal, but not which. This is the wildcard of SMILES.
METAL = "*"
METALS = {
    "Li": 3, "Na": 11, "Mg": 12, "Al": 13, "K": 19, "Ca": 20, "Ti": 22, "V": 23, "Cr": 24,
    "Mn": 25, "Fe": 26, "Co": 27, "Ni": 28, "Cu": 29, "Zn": 30, "Ru": 44, "Rh": 45, "Pd": 46,
    "Ag": 47, "Sn": 50, "Ir": 77, "Pt": 78, "Au": 79, "Pb": 82,
}  # fmt: skip

# Networks are stored with their classes in this order, so new ones go at the end.
ELEMENTS = ("H", "C", "Si", "N", "P", "O", "S", "F", "Cl", "Br", "I", "B", METAL)
ATOMIC_NUMBERS = np.array([1, 6, 14, 7, 15, 8, 16, 9, 17, 35, 53, 5, METALS["Cu"]])
# The paper has neither boron nor metals. Where only its groups exist, they count as C/Si.
GROUP_OF_ELEMENT = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4, 1, 1])
COVALENT_RADII = np.array(
    [0.31, 0.76, 1.11, 0.71, 1.07, 0.66, 1.05, 0.57, 1.02, 1.20, 1.39, 0.84, 1.32]
)  # Å

# Of neutral atoms, the usual one first. RDKit's lists would allow hypervalent iodine.
VALENCES = {"C": (4,), "Si": (4,), "N": (3,), "P": (3, 5), "B": (3,), "O": (2,), "S": (2, 4, 6)}
VALENCES |= dict.fromkeys(("F", "Cl", "Br", "I", "H"), (1,))

INDEX_OF_SYMBOL = {symbol: index for index, symbol in enumerate(ELEMENTS)}
INDEX_OF_SYMBOL |= dict.fromkeys(METALS, INDEX_OF_SYMBOL[METAL])

_INDEX_OF_NUMBER = np.full(119, -1)
_INDEX_OF_NUMBER[ATOMIC_NUMBERS] = np.arange(len(ELEMENTS))
_INDEX_OF_NUMBER[[0, *METALS.values()]] = INDEX_OF_SYMBOL[METAL]

KNOWN = f"{', '.join(ELEMENTS[:-1])} and common metals"  # for messages


def element_indices(numbers: np.ndarray) -> np.ndarray:
    """The place in `ELEMENTS` of each atomic number, or -1 for any other element."""
    return _INDEX_OF_NUMBER[numbers]


def symbol_indices(symbols: Iterable[str]) -> np.ndarray:
    """The place in `ELEMENTS` of each symbol. All metals share one."""
    return np.array([INDEX_OF_SYMBOL[symbol] for symbol in symbols], int)
