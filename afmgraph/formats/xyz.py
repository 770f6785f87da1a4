"""Plain XYZ, with ppafm's additions: atomic numbers for symbols, and charges in a fifth column."""

import ase
import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from afmgraph.errors import InputError


def atom_count(lines: list[str]) -> int:
    """The number on the first line."""
    if not lines or not lines[0].strip().isdecimal():
        raise InputError("The first line is not a number of atoms. Save it as XYZ, in UTF-8.")
    return int(lines[0])


def parse_plain_xyz(lines: list[str]) -> ase.Atoms:
    """The atoms of a file's last frame."""
    count = atom_count(lines)
    start = len(lines) - count
    if len(lines) % (count + 2) or lines[start - 2].strip() != lines[0].strip():
        raise InputError(
            f"The first line promises {count} atoms, but {max(len(lines) - 2, 0)} lines follow "
            "the comment line. Correct the count, or export the file again."
        )
    rows = [line.split() for line in lines[start:]]
    columns = 5 if any(len(row) == 5 for row in rows) else 4
    numbers, values = [], np.empty((count, columns - 1))
    for index, row in enumerate(rows):
        try:
            numbers.append(_atomic_number(row[0]))
            values[index] = [float(row[column]) for column in range(1, columns)]
        except (LookupError, ValueError) as error:
            raise InputError(
                f"Line {start + index + 1} is {' '.join(row)[:60]!r}. Write an element, then "
                f"x, y, z{' and charge' if columns == 5 else ''}, with spaces and decimal points."
            ) from error
    return ase.Atoms(numbers, values[:, :3], charges=values[:, 3] if columns == 5 else None)


def _atomic_number(label: str) -> int:
    return atomic_numbers[chemical_symbols[int(label)] if label.isdecimal() else label.capitalize()]
