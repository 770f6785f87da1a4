"""The elements that afmgraph knows, and the five groups that it sorts them into."""

import numpy as np

GROUPS = ("H", "C/Si", "N/P", "O/S", "halogen")

ELEMENTS = ("H", "C", "Si", "N", "P", "O", "S", "F", "Cl", "Br", "I")
ATOMIC_NUMBERS = np.array([1, 6, 14, 7, 15, 8, 16, 9, 17, 35, 53])
GROUP_OF_ELEMENT = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4])
COVALENT_RADII = np.array([0.31, 0.76, 1.11, 0.71, 1.07, 0.66, 1.05, 0.57, 1.02, 1.20, 1.39])  # Å

_INDEX_OF_NUMBER = np.full(119, -1)
_INDEX_OF_NUMBER[ATOMIC_NUMBERS] = np.arange(len(ELEMENTS))


def element_indices(numbers: np.ndarray) -> np.ndarray:
    """The place in `ELEMENTS` of each atomic number, or -1 for any other element."""
    return _INDEX_OF_NUMBER[numbers]
