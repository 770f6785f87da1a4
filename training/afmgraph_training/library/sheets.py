"""Graphene ribbons and flakes, cut from the honeycomb lattice and closed with hydrogen."""

from functools import cache

import numpy as np
from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import CalcMolFormula
from scipy.sparse import csr_array, eye_array
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist, squareform

from afmgraph_training.library.geometry import is_sound, numbers_of, positions_of, with_hydrogens
from afmgraph_training.library.skeletons import assemble, double_bonds, pick

SIZE_RANGE = (20.0, 35.0)  # Å, between the farthest atoms
MOST_ATOMS = 400

_BOND = 1.42  # Å
_OUTLINES = {"armchair ribbon": 3.0, "zigzag ribbon": 2.0, "chevron ribbon": 2.0, "flake": 3.0}


def sheet(rng: np.random.Generator) -> Chem.Mol:
    """A ribbon or flake in the xy-plane; some are porous, N-doped or have 5-7-7-5 defects."""
    outline = pick(rng, _OUTLINES)
    porous, doped, defective = rng.random(3) < (0.2, 0.3, 0.2)
    while True:
        points = _cut(rng, outline, porous)
        if not 50 < len(points) < MOST_ATOMS:
            continue
        if defective:
            _stone_wales(rng, points)
        edges = sorted(KDTree(points).query_pairs(1.3 * _BOND))
        double = double_bonds(edges)
        # Nitrogen closes the shell of an atom that is left without a double bond.
        nitrogens = set(range(len(points))).difference(*double)
        if len(nitrogens) > 2 * doped:
            continue
        if doped:
            rim = np.flatnonzero(np.bincount(np.ravel(edges)) == 2)
            nitrogens.update(rng.choice(rim, rng.integers(1, 8)).tolist())
        symbols = ["N" if atom in nitrogens else "C" for atom in range(len(points))]
        skeleton = assemble(symbols, edges, double)
        molecule = with_hydrogens(skeleton, np.pad(points, ((0, 0), (0, 1))))
        if molecule.GetNumAtoms() > MOST_ATOMS or len(Chem.GetMolFrags(molecule)) > 1:
            continue
        _relax(molecule)
        size = pdist(positions_of(molecule)).max()
        if SIZE_RANGE[0] <= size <= SIZE_RANGE[1] and is_sound(delocalised(molecule)):
            molecule.SetProp("_Name", f"{outline} {CalcMolFormula(molecule)}")
            return molecule


def delocalised(molecule: Chem.Mol) -> Chem.Mol:
    """A copy of a sheet in which every bond of a ring has the order 1.5."""
    copy = Chem.Mol(molecule)
    for bond in copy.GetBonds():
        if bond.IsInRing():
            bond.SetBondType(Chem.BondType.AROMATIC)
    return copy


@cache
def _lattice() -> tuple[np.ndarray, csr_array]:
    """Sites (n, 2) in Å, with armchair rows along x, and their adjacency."""
    cells = np.mgrid[-16:17, -16:17].reshape(2, -1).T @ [[1.5, 0.75**0.5], [0, 3**0.5]]
    sites = _BOND * np.concatenate([cells + np.array([side, 0]) for side in (-1, 1)])
    pairs = KDTree(sites).query_pairs(1.1 * _BOND, output_type="ndarray")
    adjacency = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(sites),) * 2)
    return sites, adjacency + adjacency.T


def _cut(rng: np.random.Generator, outline: str, porous: bool) -> np.ndarray:
    """(n, 2), Å: the lattice sites inside a random outline."""
    sites, adjacency = _lattice()
    x, y = (sites + rng.uniform(-2, 2, 2)).T
    length, width = rng.uniform(17, 32), rng.uniform(4.5, 15)
    if outline == "armchair ribbon":
        inside = (abs(x) < length / 2) & (abs(y) < width / 2)
    elif outline == "zigzag ribbon":
        inside = (abs(y) < length / 2) & (abs(x) < width / 2)
    elif outline == "chevron ribbon":
        period = 3 * _BOND * rng.integers(4, 7)
        wave = (abs((x + rng.uniform(0, period)) % period - period / 2) - period / 4) * 3**0.5 / 2
        inside = (abs(x) < length / 2) & (abs(y - wave) < rng.uniform(3.5, 6))
    else:
        angles = np.radians(np.arange(0, 360, pick(rng, {30: 1, 60: 1})) + 30 * rng.integers(2))
        reach = np.outer(x, np.cos(angles)) + np.outer(y, np.sin(angles))
        inside = (reach < rng.uniform(7, 13) * rng.uniform(0.8, 1.2, len(angles))).all(axis=1)
    half = len(sites) // 2  # each of the first half is the left corner of a hexagon
    for _ in range(rng.integers(1, 4) if porous and inside.any() else 0):
        centre = rng.choice(sites[:half][inside[:half]]) + np.array([_BOND, 0])
        inside &= np.linalg.norm(sites - centre, axis=1) > pick(rng, {1.5: 2, 3.9: 1})
    # Drop dangling atoms, and fill coves, where two hydrogens would meet.
    for _ in range(4):
        inside &= adjacency @ inside > 1
    for _ in range(4):
        inside |= adjacency @ inside > 1
    return sites[inside] if (adjacency @ inside > 1)[inside].all() else sites[:0]


def _stone_wales(rng: np.random.Generator, points: np.ndarray) -> None:
    """The Stone-Wales defect: a quarter turn of an inner bond makes two 5- and two 7-rings."""
    tree = KDTree(points)
    bonds = tree.query_pairs(1.1 * _BOND, output_type="ndarray")
    middles = points[bonds].mean(axis=1)
    coordination = tree.query_ball_point(middles, 4.0, return_length=True)
    chosen = rng.choice(np.flatnonzero(coordination == coordination.max()))
    offsets = points[bonds[chosen]] - middles[chosen]
    points[bonds[chosen]] = middles[chosen] + offsets @ [[0, 1], [-1, 0]]


def _relax(molecule: Chem.Mol) -> None:
    """Relax a spring model of bonds, angles and close hydrogens. MMFF would take seconds."""
    points, numbers = positions_of(molecule) * [1, 1, 0], numbers_of(molecule)
    bonded = Chem.GetAdjacencyMatrix(molecule).astype(float)
    is_hydrogen = numbers == 1
    on_rim = bonded @ ~is_hydrogen == 2
    lengths = np.where(on_rim & on_rim[:, None], 1.38, _BOND)
    for atoms, length in ((on_rim & (numbers == 7), 1.34), (is_hydrogen, 1.08)):
        lengths[atoms] = lengths[:, atoms] = length
    lengths *= bonded
    # Bonds a and b at 120° span √(a² + b² + ab), which is close to (a + b) √3 / 2.
    spans = (lengths @ bonded + bonded @ lengths) * 3**0.5 / 2
    gaps = 2.05 * (squareform(pdist(points)) < 2.05) * (is_hydrogen & is_hydrogen[:, None])

    ends = np.nonzero(np.triu(lengths + spans + gaps, 1))
    rest = (lengths + spans + gaps)[ends]
    stiffness = np.where(bonded[ends], 0.35, 0.04)
    one_hot = eye_array(len(points), format="csr")
    difference = one_hot[ends[0]] - one_hot[ends[1]]
    gather = difference.T
    for _ in range(150):
        vectors = difference @ points
        tension = stiffness * (1 - rest / np.linalg.norm(vectors, axis=1))
        points -= gather @ (tension[:, None] * vectors)
    molecule.GetConformer().SetPositions(points)
