"""Coordinates for a molecule that has only bonds, lying as it would on a surface."""

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor, rdDistGeom, rdForceFieldHelpers
from rdkit.ForceField.rdForceField import ForceField
from scipy.optimize import Bounds, minimize

from afmgraph.errors import InputError

MAX_ATOMS = 500  # embedding time grows with the cube of the size
_GAP = 3.0  # Å between separate molecules
_SEED = 1
# kcal/mol for each heavy atom: a surface binds too weakly to flatten what is more strained.
_FLATTENING_ENERGY = 1.0


def surface_positions(molecule: Chem.Mol) -> np.ndarray:
    """(n, 3) Å for a molecule with explicit hydrogens. Its separate parts lie in a row along x."""
    if molecule.GetNumAtoms() > MAX_ATOMS:
        raise InputError(
            f"The molecule has {molecule.GetNumAtoms()} atoms, and coordinates are generated for "
            f"at most {MAX_ATOMS}. Give a file with 3D coordinates."
        )
    positions = np.empty((molecule.GetNumAtoms(), 3))
    members: list[tuple[int, ...]] = []
    parts = Chem.GetMolFrags(molecule, asMols=True, fragsMolAtomMapping=members)
    left = 0.0
    for part, atoms in zip(parts, members, strict=True):
        shape = _flat_positions(part) if _is_conjugated(part) else None
        if shape is None:
            shape = _flattest_side_up(_embedded_positions(part))
        positions[list(atoms)] = shape + np.array([left - shape[:, 0].min(), 0, 0])
        left += np.ptp(shape[:, 0]) + _GAP
    return positions


def _is_tetrahedral(atom: Chem.Atom) -> bool:
    return atom.GetDegree() >= 4 or (
        atom.GetDegree() == 3 and atom.GetHybridization() == Chem.HybridizationType.SP3
    )


def _is_conjugated(molecule: Chem.Mol) -> bool:
    """Whether it has conjugated bonds, and tetrahedral atoms only in end groups such as methyl."""
    return any(bond.GetIsConjugated() for bond in molecule.GetBonds()) and not any(
        _is_tetrahedral(atom) and atom.GetDegree() - atom.GetTotalNumHs(includeNeighbors=True) > 1
        for atom in molecule.GetAtoms()
    )


def _flat_positions(molecule: Chem.Mol) -> np.ndarray | None:
    """The 2D drawing relaxed in the xy-plane, or None if that is too strained, as in a helicene."""
    rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)
    drawing = molecule.GetConformer().GetPositions()
    in_plane = np.ones(len(drawing), bool)
    for atom in filter(_is_tetrahedral, molecule.GetAtoms()):
        hydrogens = [other.GetIdx() for other in atom.GetNeighbors() if other.GetAtomicNum() == 1]
        in_plane[hydrogens] = False
        drawing[hydrogens[:2], 2] = (0.8, -0.8)[: len(hydrogens)]
    field = _force_field(molecule)
    flat, flat_energy = _relax(field, drawing, in_plane)
    nudged = flat + np.random.default_rng(_SEED).normal(scale=0.1, size=flat.shape)
    _, free_energy = _relax(field, nudged)
    strain = (flat_energy - free_energy) / molecule.GetNumHeavyAtoms()
    return flat - flat.mean(axis=0) * (1, 1, 0) if strain < _FLATTENING_ENERGY else None


def _embedded_positions(molecule: Chem.Mol) -> np.ndarray:
    # ETKDG's rules hold aromatic rings flat, which cages and helicenes cannot obey.
    for rules in (True, False):
        conformer = rdDistGeom.EmbedMolecule(
            molecule,
            maxAttempts=5,
            randomSeed=_SEED,
            useRandomCoords=True,
            useExpTorsionAnglePrefs=rules,
            useBasicKnowledge=rules,
        )
        if conformer >= 0:
            return _relax(_force_field(molecule), molecule.GetConformer().GetPositions())[0]
    raise InputError("RDKit finds no 3D shape for it. Give a file with 3D coordinates.")


def _force_field(molecule: Chem.Mol) -> ForceField:
    # A copy, since MMFF rewrites the aromaticity of the molecule that it is given.
    molecule = Chem.Mol(molecule)
    if properties := rdForceFieldHelpers.MMFFGetMoleculeProperties(molecule, "MMFF94s"):
        return rdForceFieldHelpers.MMFFGetMoleculeForceField(molecule, properties)
    return rdForceFieldHelpers.UFFGetMoleculeForceField(molecule)


def _relax(
    field: ForceField, positions: np.ndarray, in_plane: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The nearest minimum and its energy in kcal/mol, with the atoms `in_plane` held at z = 0."""
    reach = np.full(positions.shape, np.inf)
    if in_plane is not None:
        reach[in_plane, 2] = 0
    result = minimize(
        lambda x: (field.CalcEnergy(x.tolist()), np.array(field.CalcGrad(x.tolist()))),
        positions.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(-reach.ravel(), reach.ravel()),
        options={"maxiter": 1000},
    )
    return result.x.reshape(-1, 3), result.fun


def _flattest_side_up(positions: np.ndarray) -> np.ndarray:
    centred = positions - positions.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]  # longest first
    depths = centred @ axes[:, 2]
    if depths.max() > -depths.min():
        axes[:, 2] *= -1
    axes[:, 1] = np.cross(axes[:, 2], axes[:, 0])  # a rotation, never a mirror image
    return centred @ axes
