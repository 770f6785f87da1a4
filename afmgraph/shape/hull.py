"""A molecule's convex hull: its area, volume and density, where they are defined."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from ase.data import atomic_masses, atomic_numbers
from scipy.constants import Avogadro
from scipy.spatial import ConvexHull

from afmgraph.elements import METAL
from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import hill_formula

EXACT = 0.01  # Å; an extent below this is the rounding of a file's coordinates

UNITS = {
    "mass": "g/mol",
    "area": "Å²",
    "volume": "Å³",
    "specific_area": "m²/g",
    "density": "g/cm³",
}
_FORMS = ("point", "linear", "flat", "solid")
_THIN = 0.7  # Å; below this, the volume measures a pucker and the density has no bound
# Å. The errors of predicted heights span up to about 1 Å, and a methyl group is 1.5 Å or more.
_UNRESOLVED = 1.2


class Hull(NamedTuple):
    """A convex hull, which may be degenerate: a polygon, a line or a point."""

    dimensions: int  # 3 for a solid, 2 for a polygon, 1 for a line and 0 for a point
    thickness: float  # Å, in the direction of least spread
    area: float  # Å²; a polygon has two faces, as the limit of a thin solid
    volume: float  # Å³
    faces: np.ndarray  # (f, corners) indices of points: triangles, or the one polygon


def principal_axes(points: np.ndarray) -> np.ndarray:
    """(3, 3): a rotation whose rows are the directions of most, middling and least spread."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1]
    # The signs are free, so keep what points up or right in the file that way.
    x, z = (axes[i] if axes[i, i] >= 0 else -axes[i] for i in (0, 2))
    return np.array([x, np.cross(z, x), z])


def convex_hull(points: np.ndarray, flat_below: float = EXACT) -> Hull:
    """The hull of points (n, 3) Å, taken as a plane if they are thinner than `flat_below` Å."""
    local = (points - points.mean(axis=0)) @ principal_axes(points).T
    length, width, thickness = np.ptp(local, axis=0).tolist()
    if width < EXACT:
        return Hull(int(length >= EXACT), thickness, 0.0, 0.0, np.zeros((0, 3), int))
    if thickness < flat_below:
        outline = ConvexHull(local[:, :2])  # whose "volume" is the area inside
        return Hull(2, thickness, 2 * float(outline.volume), 0.0, outline.vertices[None])
    solid = ConvexHull(local)
    return Hull(3, thickness, float(solid.area), float(solid.volume), solid.simplices)


@dataclass(frozen=True, eq=False)
class Descriptors:
    """The nuclei's convex hull, in `UNITS`. None is undefined, and `notes` says why."""

    formula: str
    form: str  # "solid", "flat", "linear" or "point"
    mass: float | None
    area: float
    volume: float | None
    specific_area: float | None
    density: float | None
    notes: tuple[str, ...]
    atoms: tuple[int, ...] = field(repr=False)  # indices into the structure
    faces: np.ndarray = field(repr=False)  # (f, corners) indices into `atoms`


def describe_hull(graph: MoleculeGraph, atoms: tuple[int, ...], problem: str | None) -> Descriptors:
    """The descriptors of these atoms of the graph. `problem` says why they are a fragment."""
    is_scan, chosen = bool(graph.model), list(atoms)
    elements = [graph.elements[atom] for atom in atoms]
    hull = convex_hull(graph.positions[chosen], _UNRESOLVED if is_scan else EXACT)
    mass = None
    if METAL not in elements:
        mass = float(sum(atomic_masses[atomic_numbers[symbol]] for symbol in elements))
    is_unresolved = is_scan and hull.dimensions == 2

    notes, density = [], None
    if mass is None:
        notes.append("Its metal has no name, so the mass is undefined. `--elements` names it.")
    if is_unresolved:
        notes.append("It is flat as far as a scan can tell, so volume and density are undefined.")
    elif hull.dimensions < 3:
        notes.append("Its hull has no volume, so the density is undefined.")
    elif hull.thickness < _THIN:
        notes.append(f"It is less than {_THIN} Å thick, so the density is undefined.")
    elif is_scan and problem:
        notes.append("It may be incomplete, so the density is undefined.")
    elif mass is not None:
        density = mass / Avogadro / (hull.volume * 1e-24)
    if hull.dimensions == 2:
        notes.append("The area counts both faces.")
    if problem and (is_scan or "H" not in elements):
        notes.append(f"Hydrogens or other atoms may be missing from mass and hull: {problem}.")
    if inferred := graph.inferred[chosen].sum():
        notes.append(f"Mass and hull include {inferred} inferred H.")
    if guesses := [graph.elements[atom] for atom in atoms if graph.guessed[atom]]:
        notes.append(f"The mass rests on guessed elements: {hill_formula(guesses)}.")
    return Descriptors(
        formula=hill_formula(elements),
        form=_FORMS[hull.dimensions],
        mass=mass,
        area=hull.area,
        volume=None if is_unresolved else hull.volume,
        specific_area=mass and hull.area * 1e-20 * Avogadro / mass,
        density=density,
        notes=tuple(notes),
        atoms=atoms,
        faces=hull.faces,
    )


def table(hull: Descriptors) -> list[tuple[str, str]]:
    """Each quantity's name, and its value with its unit."""
    rows = []
    for name, unit in UNITS.items():
        value, decimals = getattr(hull, name), 0 if name == "specific_area" else 2
        text = "undefined" if value is None else f"{value:.{decimals}f} {unit}"
        rows.append((name.replace("_", " "), text))
    return rows
