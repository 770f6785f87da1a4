"""The relaxation that gave the shipped property models their training geometries."""

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdForceFieldHelpers as fields

from afmgraph.errors import InputError

_NUDGE = 0.05  # Å
_MOST_STEPS = 2000


def relax(molecule: Chem.Mol) -> Chem.Mol:
    """A copy at a nearby minimum of MMFF94s, or of UFF where that has no parameters.

    `molecule` has its hydrogens and one conformer. The copy's property `force_field` names the
    one that was used.
    """
    scratch = Chem.Mol(molecule)  # MMFF rewrites aromaticity
    scratch.GetConformer().SetPositions(_nudged(molecule))
    with rdBase.BlockLogs():
        if parameters := fields.MMFFGetMoleculeProperties(scratch, "MMFF94s"):
            name, field = "MMFF94s", fields.MMFFGetMoleculeForceField(scratch, parameters)
        else:
            name, field = "UFF", fields.UFFGetMoleculeForceField(scratch)
        try:
            field.Minimize(maxIts=_MOST_STEPS, forceTol=1e-3)
        except RuntimeError as error:
            raise InputError(f"{name} cannot relax the molecule from these positions.") from error
    relaxed = Chem.Mol(molecule)
    relaxed.GetConformer().SetPositions(scratch.GetConformer().GetPositions())
    relaxed.GetConformer().Set3D(True)
    relaxed.SetProp("force_field", name)
    return relaxed


def _nudged(molecule: Chem.Mol) -> np.ndarray:
    """(n, 3) Å, a little out of the best plane: exactly flat, biphenyl would stay on its saddle.

    The steps go by canonical rank, so that neither the frame nor the atoms' order decides them.
    """
    positions = molecule.GetConformer().GetPositions()
    centred = positions - positions.mean(axis=0)
    normal = np.linalg.eigh(centred.T @ centred).eigenvectors[:, 0]
    ranks = list(Chem.CanonicalRankAtoms(molecule, includeChirality=False))
    steps = np.random.default_rng(0).uniform(-_NUDGE, _NUDGE, len(ranks))[ranks]
    side = 1 if steps @ centred @ normal >= 0 else -1  # an eigenvector's sign is arbitrary
    return positions + side * steps[:, None] * normal
