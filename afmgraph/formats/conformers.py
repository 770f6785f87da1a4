"""Coordinates for a molecule that has only bonds, lying as it would on a surface."""

from typing import Any

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor, rdDistGeom, rdForceFieldHelpers
from scipy.optimize import Bounds, minimize

from afmgraph.errors import InputError

MAX_ATOMS = 300  # embedding time grows with the cube of the size
_GAP = 3.0  # Å between separate molecules
_SEED = 1
# kcal/mol for each heavy atom: a surface binds too weakly to flatten what is more strained.
_FLATTENING_ENERGY = 1.0


def surface_positions(molecule: Chem.Mol) -> np.ndarray:
    """(n, 3) Å for a molecule just given its hydrogens. Separate parts lie in a row along x."""
    if molecule.GetNumAtoms() > MAX_ATOMS:
        raise InputError(
            f"The molecule has {molecule.GetNumAtoms()} atoms, and coordinates are generated for "
            f"at most {MAX_ATOMS}. Give a file with 3D coordinates."
        )
    if any(atom.GetDegree() > 4 for atom in molecule.GetAtoms()):
        raise InputError(
            "RDKit cannot shape an atom with five or more bonds. Give a file with 3D coordinates."
        )
    positions = np.empty((molecule.GetNumAtoms(), 3))
    members: list[tuple[int, ...]] = []
    parts = Chem.GetMolFrags(molecule, asMols=True, fragsMolAtomMapping=members)
    left = 0.0
    for part, atoms in zip(parts, members, strict=True):
        shape = _lying_positions(part)
        positions[list(atoms)] = shape + np.array([left - shape[:, 0].min(), 0, 0])
        left += np.ptp(shape[:, 0]) + _GAP
    return positions


def force_field(molecule: Chem.Mol) -> Any:
    """MMFF94s, or UFF for what that does not know. It may rewrite the molecule's aromaticity."""
    radicals = [atom for atom in molecule.GetAtoms() if atom.GetNumRadicalElectrons()]
    if not radicals and (
        typed := rdForceFieldHelpers.MMFFGetMoleculeProperties(molecule, "MMFF94s")
    ):
        return rdForceFieldHelpers.MMFFGetMoleculeForceField(molecule, typed)
    _flatten_radicals(molecule)
    return rdForceFieldHelpers.UFFGetMoleculeForceField(molecule)


def _flatten_radicals(molecule: Chem.Mol) -> None:
    """RDKit takes a carbon with an unpaired electron for tetrahedral. It joins the π system."""
    for atom in molecule.GetAtoms():
        if atom.GetNumRadicalElectrons() and atom.GetAtomicNum() == 6 and atom.GetDegree() > 1:
            atom.SetHybridization(Chem.HybridizationType.SP2)
            for bond in atom.GetBonds():
                bond.SetIsConjugated(bond.GetOtherAtom(atom).GetAtomicNum() > 1)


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


def _lying_positions(molecule: Chem.Mol) -> np.ndarray:
    _flatten_radicals(molecule)
    if not _is_conjugated(molecule):
        return _flattest_side_up(_embedded_positions(molecule))
    if (flat := _pressed_flat(molecule, _drawn_positions(molecule))) is not None:
        return flat
    # Either the drawing is tangled, as for many macrocycles, or the molecule cannot be flat.
    shape = _flattest_side_up(_embedded_positions(molecule))
    flat = _pressed_flat(molecule, shape)
    return shape if flat is None else flat


def _drawn_positions(molecule: Chem.Mol) -> np.ndarray:
    # Drawn with its hydrogens, a porphyrin would get the inner ones on the outside.
    skeleton = Chem.RemoveHs(molecule)
    rdDepictor.Compute2DCoords(skeleton, useRingTemplates=True)
    return Chem.AddHs(skeleton, addCoords=True).GetConformer().GetPositions()


def _pressed_flat(molecule: Chem.Mol, positions: np.ndarray) -> np.ndarray | None:
    """The positions relaxed in the xy-plane, or None if that is too strained, as in a helicene."""
    start = positions * (1, 1, 0)
    in_plane = np.ones(len(start), bool)
    for atom in filter(_is_tetrahedral, molecule.GetAtoms()):
        hydrogens = [other.GetIdx() for other in atom.GetNeighbors() if other.GetAtomicNum() == 1]
        in_plane[hydrogens] = False
        start[hydrogens[:2], 2] = (0.8, -0.8)[: len(hydrogens)]
    flat, flat_energy = _relax(molecule, start, in_plane)
    nudged = flat + np.random.default_rng(_SEED).normal(scale=0.1, size=flat.shape)
    _, free_energy = _relax(molecule, nudged)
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
            return _relax(molecule, molecule.GetConformer().GetPositions())[0]
    raise InputError("RDKit finds no 3D shape for it. Give a file with 3D coordinates.")


def _relax(
    molecule: Chem.Mol, positions: np.ndarray, in_plane: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The nearest minimum and its energy in kcal/mol, with the atoms `in_plane` held at z = 0."""
    molecule = Chem.Mol(molecule, quickCopy=True)  # MMFF rewrites aromaticity
    conformer = Chem.Conformer(len(positions))
    for index, position in enumerate(positions.tolist()):
        conformer.SetAtomPosition(index, position)
    molecule.AddConformer(conformer)
    field = force_field(molecule)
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
