"""The likeliest valid structure on a molecule's sites, as an integer program.

The variables are each site's atom type, each hydrogen's carrier, and each pair's bond order. The
cost is a weighted sum of TERMS, which are negative log-probabilities or counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from afmgraph.chemistry.atom_types import (
    CHARGES,
    DEGREES,
    ELEMENT_OF_TYPE,
    HYDROGENS,
    IS_STRAY,
    PI_BONDS,
    SHAPES,
    prior,
)
from afmgraph.chemistry.geometry import Shape
from afmgraph.chemistry.search import Choice, Row, Search, Sum
from afmgraph.chemistry.sites import Sites
from afmgraph.components import connected_parts
from afmgraph.elements import ELEMENTS
from afmgraph.evidence import NO_ATOM

IMAGE_TERMS = (
    "presence",  # of a heavy atom, or of none, by the network
    "hydrogen",  # the same, between a hydrogen and nothing
    "element",  # among those that are allowed
    "disallowed",  # the network's share for those that are not
    "bond",
    "length",
    "angle",
    "lost",  # heavy atoms where the CNN drew nothing
    "unseen",  # hydrogens of planar atoms that have no point
    "hidden",  # the same, of tetrahedral atoms
    "stray",  # heavy atoms without bonds
)
PRIOR_TERMS = (
    "degree",
    "base rate",  # that the networks learnt for an element, which knowledge of it takes back
    "state",
    "environments",  # 0 until the structures are ranked
    "first of element",
    "neighbours",
    "atoms",
    "rings",
)
TERMS = (*IMAGE_TERMS, *PRIOR_TERMS)

NEAR_EDGE = 1.5  # Å; a neighbour of an atom with a smaller margin may lie outside the frame
_NEAR_FLOOR = 0.3  # Å
_CUT = 0.7  # Å; with a smaller margin, an unseen neighbour is more likely heavy than hydrogen
_CUT_SLOPE = 4.0  # its cost for each Å of margin beyond that
_CLASH = 0.95  # Å between two heavy atoms
_LONGEST_TO_HYDROGEN = 1.65  # Å
_NARROWEST, _STRAIGHT = np.cos(np.radians([75, 150]))
_LEAST_P_HEAVY, _LEAST_P_ELEMENT, _LEAST_P_BOND = 0.01, 0.01, 0.02  # of a choice that is offered
_LISTED = np.log(9)  # an element that the user lists is in the molecule nine times out of ten
_WORST_STATE = 9.0  # a type that costs this much more than its element's best is not offered
_EXPANDED = 3  # structures whose neighbours are searched
_CARBON = ELEMENTS.index("C")

# Coefficients by type. Lists, since a row has too few entries to repay a call of NumPy.
_ONE = [1] * len(DEGREES)
_ELEMENT, _PI_BONDS, _CHARGE = ELEMENT_OF_TYPE.tolist(), PI_BONDS.tolist(), CHARGES.tolist()
_DEGREE, _HYDROGENS, _NOT_STRAY = DEGREES.tolist(), HYDROGENS.tolist(), (~IS_STRAY).tolist()
_BONDED, _HAS_HYDROGEN = (DEGREES > 0).tolist(), (HYDROGENS > 0).tolist()
_TWO_PI = (PI_BONDS == 2).tolist()
_MAY_BE_CUT = np.isin(ELEMENT_OF_TYPE, [_CARBON, ELEMENTS.index("N")]).tolist()
_OF_ELEMENT = (np.arange(NO_ATOM)[:, None] == ELEMENT_OF_TYPE).tolist()

Pair = tuple[int, int]  # of sites, the lower first


@dataclass(frozen=True)
class Constraints:
    """What a structure must keep to. Elements are places in ELEMENTS."""

    elements: frozenset[int] = frozenset()  # all that are allowed, if not empty
    formula: Mapping[int, int] = field(default_factory=dict)
    atoms: Mapping[int, int | None] = field(default_factory=dict)  # by site; None is no heavy atom
    hydrogens: Mapping[int, int] = field(default_factory=dict)  # by site
    bonds: Mapping[Pair, bool] = field(default_factory=dict)
    orders: Mapping[Pair, int] = field(default_factory=dict)  # of all bonds, if not empty


class Structure(NamedTuple):
    """A solution."""

    sites: Sites
    types: dict[int, int]  # each heavy atom's place in TYPES, by its site
    orders: dict[Pair, int]
    carriers: dict[int, int]  # the heavy atom of each hydrogen that has a site
    is_cut: bool  # whether a bond leaves the frame
    terms: np.ndarray  # (TERMS,)
    cost: float

    def parts(self) -> list[list[int]]:
        """The sites of each connected part but stray atoms, largest first."""
        atoms = [site for site, each in self.types.items() if not IS_STRAY[each]]
        return sorted(connected_parts(atoms, self.orders), key=len, reverse=True)


class _Variable(NamedTuple):
    """A bond, hydrogen or auxiliary variable: any but those of the atom types."""

    terms: dict[str, float]  # its values of TERMS
    upper: float
    whole: bool
    tie: float  # a cost outside TERMS


class Program:
    """The structures that keep to `constraints`, priced with the `weights` of TERMS."""

    def __init__(self, sites: Sites, constraints: Constraints, weights: np.ndarray) -> None:
        self._sites, self._constraints, self._weights = sites, constraints, weights
        self._constant = np.zeros(len(TERMS))
        self._rows: list[Row] = []
        self._others: list[_Variable] = []
        self._bonds: dict[Pair, dict[int, int]] = {}  # by order; that of order 1 is for any bond
        self._carriers: dict[Pair, int] = {}  # by hydrogen and carrier
        self._cuts: list[int] = []
        self._choices: list[Choice] = []
        # Whether the hydrogens of an atom at each site would show.
        evidence = sites.evidence
        heights = evidence.points[:, 2] - evidence.floor
        self._is_in_view = (evidence.margins >= NEAR_EDGE) & (heights > _NEAR_FLOOR)

        # The first variables each stand for a site with a type.
        terms = self._atom_terms()
        self._site_of, self._type_of = np.nonzero(self._offered(terms @ weights))
        self._terms = terms[self._site_of, self._type_of]
        self._types_at: list[dict[int, int]] = [{} for _ in range(len(sites))]  # by variable
        for variable, (site, each) in enumerate(np.c_[self._site_of, self._type_of].tolist()):
            self._types_at[site][variable] = each
        self._add_bonds()
        self._add_hydrogens()
        self._add_valences()
        self._add_composition()

    def best(self) -> Structure | None:
        return next(self.structures(window=0), None)

    def structures(self, window: float) -> Iterator[Structure]:
        """The best, then others that cost at most `window` more, each with other atoms.

        A formula is that of one connected molecule.
        """
        if not self._choices:
            return
        _, upper, whole, ties = zip(*self._others, strict=True)
        count = len(self._terms)
        terms = np.concatenate([self._terms, np.zeros((len(self._others), len(TERMS)))])
        for variable, other in enumerate(self._others, count):
            for name, value in other.terms.items():
                terms[variable, TERMS.index(name)] = value
        search = Search(
            terms @ self._weights + np.r_[np.zeros(count), ties],
            np.r_[np.ones(count), upper],
            np.r_[np.ones(count), whole],
            self._choices,
        )
        search.require(self._rows)
        found = 0
        for x, cost in search.solutions():
            structure = self._structure(x > 0.5, self._constant + x @ terms, cost)
            if self._constraints.formula and len(parts := structure.parts()) > 1:
                search.require([self._joining(part) for part in parts[1:]])
                search.retry()
                continue
            yield structure
            search.ceiling, found = min(search.ceiling, cost + window), found + 1
            if found <= _EXPANDED:
                search.exclude()

    def _structure(self, chosen: np.ndarray, terms: np.ndarray, cost: float) -> Structure:
        atoms = chosen[: len(self._terms)]
        orders = {
            pair: max(n for n, v in own.items() if chosen[v])
            for pair, own in self._bonds.items()
            if chosen[own[1]]
        }
        return Structure(
            self._sites,
            dict(zip(self._site_of[atoms].tolist(), self._type_of[atoms].tolist(), strict=True)),
            orders,
            dict(pair for pair, variable in self._carriers.items() if chosen[variable]),
            bool(chosen[self._cuts].any()),
            terms,
            cost + float(self._weights @ self._constant),
        )

    @cached_property
    def _p_allowed(self) -> np.ndarray:
        """(n, elements): each allowed element's probability if the site is heavy, or else 0."""
        known = sorted(self._constraints.elements or self._constraints.formula)
        return self._sites.p_given_heavy * (np.isin(np.arange(NO_ATOM), known) if known else 1)

    def _atom_terms(self) -> np.ndarray:
        """(n, types, TERMS), against a site that holds nothing."""
        sites, costs, evidence = self._sites, prior(), self._sites.evidence
        p, p_heavy = evidence.p_elements, evidence.p_heavy[:, None]
        self._nothing = _cost(p[:, NO_ATOM] / (1 - evidence.p_heavy + 1e-12)) * (p[:, 0] > 0)
        self._constant[:2] = _cost(1 - p_heavy).sum(), self._nothing.sum()

        pinned = np.array(
            [self._constraints.atoms.get(site) is not None for site in range(len(sites))]
        )
        p_allowed = np.where(
            pinned[:, None] & (not self._constraints.orders), sites.p_given_heavy, self._p_allowed
        )
        allowed, is_seen = p_allowed.sum(axis=1, keepdims=True), ~sites.is_lost[:, None]
        is_hidden = (SHAPES == Shape.TETRAHEDRAL) & (HYDROGENS > 0)
        terms = {
            "presence": (_cost(p_heavy) - _cost(1 - p_heavy)) * is_seen,
            "hydrogen": -self._nothing[:, None],
            "element": _cost(p_allowed / (allowed + 1e-12))[:, ELEMENT_OF_TYPE] * is_seen,
            "disallowed": _cost(allowed) * is_seen,
            "length": sites.length_costs,
            "angle": sites.angle_costs,
            "lost": ~is_seen,
            "unseen": (HYDROGENS - is_hidden) * self._is_in_view[:, None],
            "hidden": is_hidden,
            "stray": DEGREES == 0,
            "degree": costs.degree,
            "base rate": costs.element
            * bool(self._constraints.elements or self._constraints.formula),
            "state": costs.state,
            "atoms": DEGREES > 0,
            "rings": (DEGREES / 2 - 1) * (DEGREES > 0),
        }
        table = np.zeros((len(sites), len(DEGREES), len(TERMS)))
        for name, values in terms.items():
            table[..., TERMS.index(name)] = values
        return table

    def _offered(self, costs: np.ndarray) -> np.ndarray:
        """(n, types) bool: the heavy atoms that each site may hold, given their `costs`."""
        sites, constraints, evidence = self._sites, self._constraints, self._sites.evidence
        p_heavy, is_fact = evidence.p_heavy[:, None], evidence.p_elements[:, NO_ATOM:] == 0
        elements = self._p_allowed > 0
        if not constraints.formula:
            likely = self._p_allowed > _LEAST_P_ELEMENT * self._p_allowed.sum(axis=1, keepdims=True)
            likely &= (p_heavy > 0.1) | np.isin(ELEMENTS, ["N", "O"])
            elements &= likely | is_fact | (np.arange(NO_ATOM) == _CARBON)
            elements &= (p_heavy > _LEAST_P_HEAVY) | sites.is_lost[:, None]
        bondable = (sites.p_bonds > _LEAST_P_BOND) @ elements.any(axis=1).astype(int)
        reach = bondable + 2 * (evidence.margins < NEAR_EDGE)
        offered = elements[:, ELEMENT_OF_TYPE] & (reach[:, None] >= DEGREES)
        offered &= (DEGREES > 0) | (p_heavy > 0.3)
        # Hydrogens that were seen can still change the order.
        costs = (
            costs
            - self._weights[TERMS.index("unseen")]
            * HYDROGENS
            * (sites.likely_bonds @ evidence.p_elements[:, 0] > 0.5)[:, None]
        )
        for element in range(1, NO_ATOM):
            own = costs[:, element == ELEMENT_OF_TYPE]
            offered[:, element == ELEMENT_OF_TYPE] &= (
                own < own.min(axis=1, keepdims=True) + _WORST_STATE
            ) | is_fact
        parted = {site for pair, bonded in constraints.bonds.items() if not bonded for site in pair}
        for site, pinned in constraints.atoms.items():
            may_stray = reach[site] == 0 or site in parted
            offered[site] = (pinned == ELEMENT_OF_TYPE) & (~IS_STRAY | may_stray)
        for site, count in constraints.hydrogens.items():
            offered[site] &= count == HYDROGENS
        if constraints.orders:
            orders = np.zeros((len(sites), len(sites)))
            for (first, second), order in constraints.orders.items():
                orders[first, second] = orders[second, first] = order
            offered &= orders.sum(axis=1, keepdims=True) == DEGREES + PI_BONDS
            offered &= np.count_nonzero(orders, axis=1, keepdims=True) == DEGREES
        return offered

    def _add_bonds(self) -> None:
        sites, constraints = self._sites, self._constraints
        is_offered = np.array(list(map(bool, self._types_at)))
        both = np.triu(is_offered & is_offered[:, None], 1)
        for pair in np.argwhere(both & (sites.distances < _CLASH)).tolist():
            self._row(self._atoms(pair), upper=1)
        near = both & (sites.p_bonds > _LEAST_P_BOND) & (sites.distances >= _CLASH)
        pairs = {
            *map(tuple, np.argwhere(near).tolist()),
            *(p for p in constraints.bonds if both[p]),
        }
        most_pi = [max((_PI_BONDS[t] for t in own.values()), default=0) for own in self._types_at]
        if_bonded, if_apart = _cost(sites.p_bonds), _cost(1 - sites.p_bonds)
        for pair in sorted(pairs):
            # In a given molecule, most pairs are two atoms that neither it nor the image joins.
            if constraints.orders.get(pair) == 0 and not near[pair]:
                self._constant[TERMS.index("bond")] += if_apart[pair]
                continue
            bond = self._variable(bond=if_bonded[pair])
            self._bonds[pair] = own = {1: bond}
            for order in range(2, 2 + min(most_pi[end] for end in pair)):
                # Of Kekulé forms, the one wins whose short bonds are the multiple ones.
                excess = sites.distances[pair] - (1.4, 2.4)[order - 2]
                own[order] = self._variable(tie=0.05 * excess)
            if len(own) > 1:
                self._row(_sum(own.values()) | {bond: -1}, upper=0)
            for end in pair:
                self._row({bond: 1} | self._atoms([end], _BONDED, -1), upper=0)
                if 3 in own:
                    self._row({own[3]: 1} | self._atoms([end], _TWO_PI, -1), upper=0)
            wanted = constraints.bonds.get(pair, True if sites.p_bonds[pair] == 1 else None)
            if wanted is not None:
                self._row({bond: 1}, wanted, wanted)
            if order := constraints.orders.get(pair, 0):
                self._row(dict(zip(own.values(), (1, 1, 2), strict=False)), order, order)
            apart = self._variable(bond=if_apart[pair], whole=False)
            self._row(self._atoms(pair) | {bond: -1, apart: -1}, upper=1)
            self._add_neighbours(pair[0], pair[1], bond)

    def _add_neighbours(self, first: int, second: int, bond: int) -> None:
        """The cost of a bond between two heteroatoms."""
        paid = None
        for element in sorted({_ELEMENT[each] for each in self._types_at[first].values()}):
            if costs := self._atoms([second], _neighbour_costs(element)):
                paid = paid or self._variable(neighbours=1, upper=10, whole=False)
                most = max(costs.values())
                own = self._atoms([first], _OF_ELEMENT[element], most)
                self._row(own | costs | {bond: most, paid: -1}, upper=2 * most)

    def _add_hydrogens(self) -> None:
        sites = self._sites
        p, p_heavy = sites.evidence.p_elements, sites.evidence.p_heavy
        near = (sites.distances < _LONGEST_TO_HYDROGEN) & (sites.p_bonds > 0.1)
        for site, carrier in np.argwhere(near & (p[:, 0] > 0.02)[:, None]).tolist():
            if self._types_at[carrier]:
                self._carriers[site, carrier] = self._variable(
                    hydrogen=_cost(p[site, 0] / (1 - p_heavy[site])) - self._nothing[site],
                    bond=float(_cost(sites.p_bonds[site, carrier])),
                    unseen=-float(self._is_in_view[carrier]),
                )

    def _add_valences(self) -> None:
        sites = self._sites
        bonds_at: list[dict[int, dict[int, int]]] = [{} for _ in range(len(sites))]
        for (first, second), variables in self._bonds.items():
            bonds_at[first][second] = bonds_at[second][first] = variables
        as_hydrogen: list[list[int]] = [[] for _ in range(len(sites))]
        carried: list[list[int]] = [[] for _ in range(len(sites))]
        for (site, carrier), variable in self._carriers.items():
            as_hydrogen[site].append(variable)
            carried[carrier].append(variable)

        for site, bonds in enumerate(bonds_at):
            if self._constraints.atoms.get(site) is not None:
                self._row(self._atoms([site]), 1, 1)
            is_fact = sites.evidence.p_elements[site, NO_ATOM] == 0
            self._row(self._atoms([site]) | _sum(as_hydrogen[site]), is_fact, 1)
            if not self._types_at[site]:
                continue
            self._add_choice(site)
            sigma = _sum(own[1] for own in bonds.values())
            pi: Sum = {v: n - 1 for own in bonds.values() for n, v in own.items() if n > 1}
            if (margin := sites.evidence.margins[site]) < NEAR_EDGE and not (
                self._constraints.formula or self._constraints.orders
            ):
                cut = self._variable(upper=2, tie=max(_CUT_SLOPE * (margin - _CUT), -1))
                cut_pi = self._variable(upper=2)
                self._row({cut_pi: 1, cut: -1}, upper=0)
                self._row({cut: 1} | self._atoms([site], _MAY_BE_CUT, -2), upper=0)
                sigma[cut] = pi[cut_pi] = 1
                self._cuts.append(cut)
            self._row(sigma | self._atoms([site], _DEGREE, -1), 0, 0)
            self._row(pi | self._atoms([site], _PI_BONDS, -1), 0, 0)
            for variable in carried[site]:
                self._row({variable: 1} | self._atoms([site], _HAS_HYDROGEN, -1), upper=0)
            if len(carried[site]) > 1:
                self._row(_sum(carried[site]) | self._atoms([site], _HYDROGENS, -1), upper=0)
            # A formal charge needs its opposite on a neighbour.
            for sign in {*self._atoms([site], _CHARGE).values()}:
                own = self._atoms([site], (sign == CHARGES).tolist())
                self._row(own | self._atoms(bonds, (-sign == CHARGES).tolist(), -1), upper=0)
            self._limit_angles(site, bonds)
        self._row(self._atoms(range(len(sites)), _CHARGE), 0, 0)

    def _add_choice(self, site: int) -> None:
        """Another Kekulé form, or other stray atoms, do not make another structure."""
        atoms, vacant = self._atoms([site], _NOT_STRAY), self._variable(whole=False)
        self._row(atoms | {vacant: 1}, 1, 1)
        alike = defaultdict(list)
        for variable in atoms:
            each = self._types_at[site][variable]
            alike[_ELEMENT[each], _HYDROGENS[each]].append(variable)
        self._choices.append([[vacant], *(alike[key] for key in sorted(alike))])

    def _limit_angles(self, site: int, bonds: Mapping[int, Mapping[int, int]]) -> None:
        """A three-ring is nearly always a point too many, unless its bonds are given."""
        sites, others = self._sites, list(bonds)
        along = sites.evidence.points[others] - sites.evidence.points[site]
        along /= sites.distances[site, others, None]
        cosines = (along @ along.T).tolist()
        # No angle to a lost atom is in `angle_costs`, so it must suit the type outright.
        if (lost := [k for k, other in enumerate(others) if other >= len(sites) - sites.lost]) and (
            seen := sites.likely_bonds[site, others] & (sites.evidence.p_heavy[others] > 0.5)
        ).sum() == 1:
            for k in lost:
                is_straight = cosines[k][seen.argmax()] < _STRAIGHT
                unsuited = self._atoms([site], ((SHAPES == Shape.LINEAR) != is_straight).tolist())
                self._row(unsuited | {bonds[others[k]][1]: 1}, upper=1)
        for a, b in combinations(range(len(others)), 2):
            if cosines[a][b] <= _NARROWEST:
                continue
            pairs = [(min(site, others[k]), max(site, others[k])) for k in (a, b)]
            if not any(self._constraints.bonds.get(p, sites.p_bonds[p] == 1) for p in pairs):
                self._row(_sum(bonds[others[k]][1] for k in (a, b)), upper=1)

    def _add_composition(self) -> None:
        """The formula; and that a molecule which holds one atom of an element often holds more."""
        constraints, costs, types = self._constraints, prior(), self._type_of
        for element in sorted({*ELEMENT_OF_TYPE[types].tolist()} - {*constraints.formula, _CARBON}):
            cost = -_LISTED if element in constraints.elements else costs.first_of_element[element]
            self._add_first(((element == ELEMENT_OF_TYPE) & (DEGREES > 0))[types], cost)
        for element, count in (
            {0: 0, **constraints.formula} if constraints.formula else {}
        ).items():
            own = (element == ELEMENT_OF_TYPE) & ~IS_STRAY if element else HYDROGENS
            self._row(self._atoms(range(len(self._sites)), own.tolist()), count, count)

    def _add_first(self, of_kind: np.ndarray, cost: float) -> None:
        if not cost or not (variables := np.flatnonzero(of_kind).tolist()):
            return
        is_held = self._variable(upper=1, whole=False, **{"first of element": cost})
        if cost < 0:
            self._row({is_held: -1} | _sum(variables), lower=0)
            return
        for _, own in groupby(variables, self._site_of.item):
            self._row(_sum(own) | {is_held: -1}, upper=0)

    def _joining(self, part: list[int]) -> Row:
        """If all these sites hold atoms, a bond must lead from them to the rest."""
        leaving = {v[1]: -1 for (a, b), v in self._bonds.items() if (a in part) != (b in part)}
        return self._atoms(part, _NOT_STRAY) | leaving, -np.inf, len(part) - 1

    def _variable(
        self, *, upper: float = 1, whole: bool = True, tie: float = 0, **terms: float
    ) -> int:
        self._others.append(_Variable(terms, upper, whole, tie))
        return len(self._terms) + len(self._others) - 1

    def _row(self, total: Sum, lower: float = -np.inf, upper: float = np.inf) -> None:
        self._rows.append((total, lower, upper))

    def _atoms(
        self, sites: Iterable[int], by_type: Sequence[float] = _ONE, factor: float = 1
    ) -> Sum:
        """The sum over these sites' heavy atoms of `by_type` times `factor`."""
        return {
            variable: factor * by_type[each]
            for site in sites
            for variable, each in self._types_at[site].items()
            if by_type[each]
        }


def _sum(variables: Iterable[int]) -> Sum:
    return dict.fromkeys(variables, 1)


@cache
def _neighbour_costs(element: int) -> list[float]:
    """By type, of a bond from an atom of `element`."""
    return prior().neighbours[element, ELEMENT_OF_TYPE].tolist()


def _cost(p: np.ndarray | float) -> np.ndarray:
    return -np.log(np.maximum(p, 1e-5))
