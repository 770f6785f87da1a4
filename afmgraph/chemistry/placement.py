"""Laying a given molecule on the sites, by beam search. The integer program then prices it."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor
from scipy.linalg import orthogonal_procrustes

from afmgraph.chemistry.atom_types import TYPES, prior, type_of
from afmgraph.chemistry.program import TERMS, Constraints
from afmgraph.chemistry.sites import Sites, heavy_tailed
from afmgraph.elements import symbol_indices
from afmgraph.evidence import NO_ATOM

_BEAM, _BEHIND = 400, 40.0  # placements at most, and how much more than the best they cost
_KEPT, _RIVAL = 3, 5.0  # likewise, of those that are priced
_MOST_LOST = 0.35  # of the heavy atoms
_LOST = -1
_ERRORS = {1: 0.2, 2: 0.25}  # Å, of the distance between atoms so many bonds apart
_DRAWN_BOND = 1.5  # Å, in RDKit's drawings


class _Template(NamedTuple):
    """A molecule's heavy atoms, from the middle outwards."""

    elements: np.ndarray  # (k,) places in ELEMENTS
    hydrogens: np.ndarray  # (k,)
    steps: np.ndarray  # (k, k) bonds between two atoms
    orders: np.ndarray  # (k, k) in the Kekulé form that was given
    distances: np.ndarray  # (k, k) Å, for atoms one or two bonds apart
    drawing: np.ndarray  # (k, 2) Å


def placements(
    smiles: str, sites: Sites, weights: np.ndarray
) -> Iterator[tuple[Sites, Constraints]]:
    """The likeliest few, each with sites for its lost atoms and pinned in full."""
    template = _template(smiles)
    seen = set()
    beam, costs = _search(template, sites, dict(zip(TERMS, weights.tolist(), strict=True)))
    for chosen, cost in zip(beam, costs, strict=True):
        lost = np.flatnonzero(chosen == _LOST)
        labels = frozenset(zip(chosen, template.elements, template.hydrogens, strict=True))
        if cost > costs[0] + _RIVAL:
            return
        if labels in seen or len(lost) > _MOST_LOST * len(chosen):
            continue
        seen.add(labels)
        grown = sites.with_lost(np.array([_place(template, sites, chosen, atom) for atom in lost]))
        chosen[lost] = len(sites) + np.arange(len(lost))
        atoms = dict(zip(chosen.tolist(), template.elements.tolist(), strict=True))
        near = (template.steps == 1) | (grown.p_bonds[np.ix_(chosen, chosen)] > 0)
        orders = {
            (int(chosen[a]), int(chosen[b])): int(template.orders[a, b])
            for a, b in np.argwhere(near & (chosen[:, None] < chosen))
        }
        hydrogens = dict(zip(chosen.tolist(), template.hydrogens.tolist(), strict=True))
        pinned = dict.fromkeys(range(len(grown))) | atoms
        bonds = {pair: order > 0 for pair, order in orders.items()}
        yield grown, Constraints(atoms=pinned, hydrogens=hydrogens, bonds=bonds, orders=orders)
        if len(seen) == _KEPT:
            return


def _search(
    template: _Template, sites: Sites, weights: dict[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    """(placements, k): the site of each atom, or _LOST; and their costs, cheapest first."""
    p, p_heavy = sites.evidence.p_elements, sites.evidence.p_heavy
    # Against leaving the site as it would be without a heavy atom.
    own = weights["presence"] * np.log((1 - p_heavy + 1e-5) / (p_heavy + 1e-5))
    own = own - weights["element"] * np.log(sites.p_given_heavy[:, template.elements].T + 1e-5)
    seen_hydrogens = sites.likely_bonds @ (p[:, 0] / (1 - p[:, NO_ATOM] + 1e-5))
    own += weights["unseen"] * np.abs(seen_hydrogens - template.hydrogens[:, None].clip(max=2))
    no_bond = -weights["bond"] * np.log(sites.p_bonds + 1e-4)

    @cache  # a molecule has few different distances
    def pair_costs(steps: int, distance: float) -> np.ndarray:
        """(n + 1, n), for two atoms so many bonds and Å apart. The last row, for _LOST, is 0."""
        deviations = (sites.distances - distance) / _ERRORS[steps]
        costs = heavy_tailed(deviations) + np.square(np.abs(deviations / 3).clip(1) - 1) * 9
        return np.vstack([costs + no_bond * (steps == 1), np.zeros(len(sites))])

    beam, costs = np.empty((1, 0), int), np.zeros(1)
    for atom, steps in enumerate(template.steps):
        added = np.tile(own[atom], (len(beam), 1))
        near = np.flatnonzero(steps[:atom] <= 2)
        for other in near:
            added += pair_costs(steps[other], template.distances[atom, other])[beam[:, other]]
        if atom:
            added[(beam[:, near] == _LOST).all(axis=1)] = np.inf
        added = np.column_stack([added, np.zeros(len(beam))])
        np.put_along_axis(added, beam, np.inf, axis=1)
        added[:, _LOST] = weights["lost"]
        totals = (costs[:, None] + added).ravel()
        best = np.flatnonzero(totals < totals.min() + _BEHIND)
        best = best[np.argsort(totals[best], kind="stable")[:_BEAM]]
        parents, chosen = np.divmod(best, len(sites) + 1)
        beam = np.column_stack([beam[parents], np.where(chosen == len(sites), _LOST, chosen)])
        costs = totals[best]
    return beam, costs


def _place(template: _Template, sites: Sites, chosen: np.ndarray, atom: int) -> np.ndarray:
    """Where a lost atom lies if the drawing is laid on the atoms nearest to it."""
    placed = np.flatnonzero(chosen != _LOST)
    near = placed[np.argsort(template.steps[atom, placed], kind="stable")[:5]]
    drawn, found = template.drawing[near], sites.evidence.points[chosen[near]]
    turn, _ = orthogonal_procrustes(drawn - drawn.mean(axis=0), (found - found.mean(axis=0))[:, :2])
    along = (template.drawing[atom] - drawn[0]) @ turn
    if template.steps[atom, near[0]] == 1:
        along *= template.distances[atom, near[0]] / np.linalg.norm(along)
    return found[0] + np.append(along, 0)


@lru_cache(maxsize=256)
def _template(smiles: str) -> _Template:
    molecule = Chem.RWMol(Chem.MolFromSmiles(smiles))
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    rdDepictor.Compute2DCoords(molecule)
    for bond in list(molecule.GetBonds()):
        if bond.GetBondType() == Chem.BondType.DATIVE:
            molecule.RemoveBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())
    molecule.UpdatePropertyCache(strict=False)
    types = [type_of(atom) for atom in molecule.GetAtoms()]
    elements = symbol_indices(each.element for each in types)
    radii = np.array(
        [
            prior().radii[TYPES.index(each)] if each in TYPES else prior().element_radii[element]
            for each, element in zip(types, elements, strict=True)
        ]
    )
    steps = Chem.GetDistanceMatrix(molecule, force=True).astype(int)
    drawing = molecule.GetConformer().GetPositions()[:, :2] * (1.4 / _DRAWN_BOND)
    # The drawing gives the angles, and the radii give the lengths.
    lengths = radii + radii[:, None]
    distances = lengths.copy()
    ends = np.array(np.nonzero(steps == 2))
    corners = (steps[ends] == 1).all(axis=0).argmax(axis=1)
    arms = drawing[ends] - drawing[corners]
    arms *= (lengths[corners, ends] / np.linalg.norm(arms, axis=2))[..., None]
    distances[tuple(ends)] = np.linalg.norm(arms[0] - arms[1], axis=1).round(3)
    middle = (steps.sum(axis=1) - len(steps) * (steps == 1).sum(axis=1)).argmin()
    order = np.argsort(steps[middle], kind="stable")
    hydrogens = np.array([each.hydrogens for each in types])
    both = np.ix_(order, order)
    orders = Chem.GetAdjacencyMatrix(molecule, useBO=True, force=True)[both]
    return _Template(
        elements[order], hydrogens[order], steps[both], orders, distances[both], drawing[order]
    )
