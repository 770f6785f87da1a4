"""RDKit molecules from bare arrays."""

from collections.abc import Sequence

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDetermineBonds
from scipy.constants import physical_constants

HARTREE = physical_constants["Hartree energy in eV"][0]


def perceived(atoms: Sequence[int] | Sequence[str], positions: np.ndarray) -> Chem.Mol | None:
    """The one neutral, closed-shell molecule that these numbers or symbols form, if any."""
    molecule = Chem.RWMol()
    for atom in atoms:
        molecule.AddAtom(Chem.Atom(atom))
    place(molecule, positions)
    try:
        with rdBase.BlockLogs():
            # RDKit's usual reach would join the bridgeheads of a bicyclo[1.1.1]pentane.
            rdDetermineBonds.DetermineBonds(
                molecule, useVdw=True, covFactor=1.16, embedChiral=False
            )
            Chem.SanitizeMol(molecule)
    except ValueError:
        return None
    return molecule if len(Chem.GetMolFrags(molecule)) == 1 else None


def place(molecule: Chem.Mol, positions: np.ndarray) -> None:
    """Make `positions` (n, 3) Å the molecule's only conformer."""
    conformer = Chem.Conformer(len(positions))
    conformer.SetPositions(np.ascontiguousarray(positions, np.float64))
    molecule.RemoveAllConformers()
    molecule.AddConformer(conformer)
