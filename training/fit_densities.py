"""Where the constants of `afmgraph_training.data.densities` come from. Takes a few minutes.

pip install pyscf ".[library]" && python training/fit_densities.py

The repulsion is the overlap of valence densities, as in the full-density-based model of Ellner,
Pou and Pérez (ACS Nano 13, 786, 2019). Densities and potentials are from PBE/def2-SVPD.
"""

from typing import Any, NamedTuple

import numpy as np
from pyscf import dft, gto
from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdForceFieldHelpers
from scipy.optimize import least_squares
from scipy.signal import fftconvolve
from scipy.spatial.distance import cdist

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.simulate.model import COULOMB
from afmgraph_training.data.densities import ARM, HEIGHT, outward_directions
from afmgraph_training.library import geometry
from afmgraph_training.library.charges import xtb_charges

MOLECULES = (
    "Clc1ccccc1", "Brc1ccccc1", "Ic1ccccc1", "Clc1ccncc1", "Fc1ccsc1", "N#Cc1cc[nH]c1",
    "Cc1ccc(O)cc1", "O=C1OC(=O)C=C1", "C#CC=CC=O", "c1ccpcc1", "c1cc[siH]cc1",
)  # fmt: skip
BOHR = 0.529177  # Å
HARTREE = 27.2114  # eV
STEP = 0.2  # Å between grid points; every second one is fitted
EXPONENT, PREFACTOR = 1.08, 42.9  # of the overlap, for eV and Å
PROBE_LOW, PROBE_HIGH = np.array([-2.6, -2.6, -3.4]), np.array([2.6, 2.6, 1.6])  # Å around its O


class Maps(NamedTuple):
    """A molecule in the xy-plane, and what a probe feels 2.8, 3.2 and 3.6 Å above it."""

    molecule: Chem.Mol
    charges: np.ndarray  # (n,) GFN2-xTB's, e
    points: np.ndarray  # (places, 3 heights, 3) Å
    overlap: np.ndarray  # (places, 3) eV
    potential: np.ndarray  # (places, 3) V


def grid(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    axes = [STEP * np.arange(a, b + 1) for a, b in np.rint(np.array([low, high]).T / STEP)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def ground_state(numbers: np.ndarray, positions: np.ndarray) -> Any:
    system = gto.M(
        atom=list(zip(numbers.tolist(), positions, strict=True)),
        basis={"default": "def2-svpd", "H": "def2-svp"},
        ecp={"I": "def2-svp"} if 53 in numbers else None,
        verbose=0,
    )
    state = dft.RKS(system, xc="pbe").density_fit()
    state.grids.level = 0
    return state.run(conv_tol=1e-6)


def valence_density(state: Any, points: np.ndarray) -> np.ndarray:
    orbitals = state.mo_coeff[:, (state.mo_occ > 0) & (state.mo_energy > -1.3)]
    planes = (state.mol.eval_gto("GTOval", each.reshape(-1, 3) / BOHR) for each in points)
    density = [2 * ((plane @ orbitals) ** 2).sum(axis=1) / BOHR**3 for plane in planes]
    return np.reshape(density, points.shape[:3])


def potential(state: Any, points: np.ndarray) -> np.ndarray:
    system, matrix, places = state.mol, state.make_rdm1(), points.reshape(-1, 3) / BOHR
    integrals = (system.intor("int1e_grids", grids=each) for each in np.array_split(places, 8))
    electrons = np.concatenate([np.einsum("gij,ij->g", each, matrix) for each in integrals])
    nuclei = (system.atom_charges() / cdist(places, system.atom_coords())).sum(axis=1)
    return HARTREE * (nuclei - electrons).reshape(-1, 3)


def maps_of(smiles: str, probe: np.ndarray) -> Maps:
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    rdForceFieldHelpers.MMFFOptimizeMolecule(molecule, "MMFF94s")
    numbers = geometry.numbers_of(molecule)
    geometry.lay_down(molecule, np.flatnonzero(numbers > 1))
    positions = geometry.positions_of(molecule)
    state = ground_state(numbers, positions)
    low = np.append(STEP * np.rint((positions.min(axis=0)[:2] - 2) / STEP), 2.8)
    high = np.append(STEP * np.rint((positions.max(axis=0)[:2] + 2) / STEP), 3.6)
    density = valence_density(state, grid(low + PROBE_LOW, high + PROBE_HIGH))
    overlap = (
        PREFACTOR * STEP**3 * fftconvolve(density**EXPONENT, np.flip(probe**EXPONENT), "valid")
    )
    points = grid(low, high)[::2, ::2, ::2].reshape(-1, 3, 3)
    charges = xtb_charges(molecule)
    assert charges is not None
    overlap = overlap[::2, ::2, ::2].reshape(-1, 3).clip(0)
    return Maps(molecule, charges, points, overlap, potential(state, points))


def fit_repulsion(all_maps: list[Maps]) -> None:
    count = len(ELEMENTS)

    def misfit(x: np.ndarray) -> np.ndarray:
        parts = [0.05 * x[count:-1]]
        for molecule, charges, points, overlap, _ in all_maps:
            elements = element_indices(geometry.numbers_of(molecule))
            lifts, strengths = x[count + elements], np.exp(x[elements] - x[-1] * charges)
            centres = geometry.positions_of(molecule) + lifts[:, None] * (0, 0, 1)
            ours = ((HEIGHT - lifts) / cdist(points.reshape(-1, 3), centres)) ** 12 @ strengths
            # The root lets the flanks count, and the weight makes the three heights count alike.
            weights = np.exp(1.6 * (points[..., 2] - HEIGHT))
            parts.append((weights * (ours.reshape(-1, 3) ** 0.4 - overlap**0.4)).ravel())
        return np.concatenate(parts)

    x = least_squares(misfit, np.r_[np.full(count, -4.0), np.zeros(count + 1)]).x
    print("OVERLAPS, meV:", (1e3 * np.exp(x[:count])).round(1))
    print("LIFTS:", x[count:-1].round(2), "SWELLING:", x[-1].round(2))


def fit_charges(all_maps: list[Maps]) -> None:
    """To the potential's curvature along z, which is what the probe's quadrupole feels."""
    rows = []
    for molecule, charges, points, _, volts in all_maps:
        numbers, positions = geometry.numbers_of(molecule), geometry.positions_of(molecule)
        bonded = Chem.GetAdjacencyMatrix(molecule)
        arms = ARM * outward_directions(positions, *np.nonzero(bonded))
        centre, outer, inner = (
            COULOMB / cdist(points.reshape(-1, 3), positions + side * arms) for side in (0, 1, -1)
        )
        ch = bonded * (numbers[:, None] == 1) * (numbers == 6)
        terms = [
            centre @ charges,
            centre @ (ch.sum(axis=1) - ch.sum(axis=0)),
            (centre - outer) @ (np.isin(numbers, (7, 8, 15)) & (bonded.sum(axis=1) < 3)),
            (outer + inner - 2 * centre) @ (numbers > 16),
            volts.ravel(),
        ]
        rows.append(np.reshape(terms, (5, -1, 3)) @ (1, -2, 1))
    table = np.concatenate(rows, axis=1).T
    weights, (misfit,), *_ = np.linalg.lstsq(table[:, :4], table[:, 4], rcond=None)
    print("MULLIKEN_SHARE, CH_CHARGE, LONE_PAIR_CHARGE, SIGMA_HOLE_CHARGE:", weights.round(3))
    print(f"They explain {1 - misfit / (table[:, 4] ** 2).sum():.0%} of the curvature's variance.")


if __name__ == "__main__":
    carbon_monoxide = ground_state(np.array([8, 6]), np.array([[0, 0, 0], [0, 0, 1.14]]))
    probe_density = valence_density(carbon_monoxide, grid(PROBE_LOW, PROBE_HIGH))
    every_map = [maps_of(each, probe_density) for each in MOLECULES]
    fit_repulsion(every_map)
    fit_charges(every_map)
