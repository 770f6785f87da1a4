"""Partial charges from GFN2-xTB, in e."""

import numpy as np
from rdkit import Chem
from scipy.constants import angstrom, physical_constants
from tblite.exceptions import TBLiteRuntimeError
from tblite.interface import Calculator

from afmgraph_training.library.geometry import numbers_of, positions_of

_BOHR = physical_constants["Bohr radius"][0] / angstrom


def xtb_charges(molecule: Chem.Mol) -> np.ndarray | None:
    """GFN2-xTB's Mulliken charges, or None if they do not converge."""
    numbers = numbers_of(molecule)
    calculator = Calculator(
        "GFN2-xTB", numbers, positions_of(molecule) / _BOHR, uhf=int(numbers.sum() % 2)
    )
    calculator.set("verbosity", 0)
    calculator.set("accuracy", 100)  # halves the time, and moves charges by thousandths
    calculator.set("max-iter", 40)
    try:
        return calculator.singlepoint().get("charges")
    except TBLiteRuntimeError:
        return None
