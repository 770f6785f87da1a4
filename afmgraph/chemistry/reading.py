"""One molecule's answer, its runners-up and its confidence, given what the user knows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
from scipy.special import softmax

from afmgraph.chemistry.confidence import (
    Features,
    Fit,
    answer_features,
    conflict_features,
    probability,
)
from afmgraph.chemistry.environments import environment_cost
from afmgraph.chemistry.naming import identity, in_usual_form, molecule_of, smiles_of
from afmgraph.chemistry.placement import placements
from afmgraph.chemistry.program import TERMS, Constraints, Program, Structure
from afmgraph.chemistry.sites import SAME_PLACE, Sites
from afmgraph.chemistry.verdict import BAD_VALENCE, BROKEN, problem_of
from afmgraph.elements import INDEX_OF_SYMBOL
from afmgraph.evidence import NO_ATOM, Evidence
from afmgraph.graph import Candidate
from afmgraph.knowledge import Knowledge

_RANKED, _WINDOW = 24, 6.0  # structures at most, and how much more than the answer they cost
_LISTED, _LISTED_ODDS = 4, 0.03
_ABSURD = 0.005  # knowledge that is less likely than this to be true is set aside
_DOUBTED = 0.74  # half the odds of knowledge that is true 85% of the time, as the fit takes it
_BLAME = 0.5  # the chance that, of an image and knowledge that rule each other out, the image holds
_PINNED = 0.3  # Å from a pin to its site


@dataclass(frozen=True)
class Reading:
    """A region's decoded structure and its confidence. With a `problem` it stays a fragment."""

    structure: Structure | None
    problem: str = ""
    confidence: float = 0.0
    alternatives: dict[str, float] = field(default_factory=dict)  # odds by SMILES
    candidates: tuple[Candidate, ...] = ()
    conflict: str | None = None  # what the image alone shows, if it speaks against the knowledge
    # What `confidence` was computed from
    features: Features = field(default_factory=dict)
    conflict_features: Features = field(default_factory=dict)


class Region:
    """The points of one molecule, or of a cluster that is yet to be divided."""

    def __init__(self, evidence: Evidence, fit: Fit, beside_water: bool = False) -> None:
        self.sites, self.fit, self._beside_water = Sites(evidence), fit, beside_water

    @cached_property
    def _free_structures(self) -> Iterator[Structure]:
        program = Program(
            self.sites.with_open_sites(outer=False), Constraints(), self.fit.term_weights
        )
        return program.structures(_WINDOW)

    @cached_property
    def free(self) -> Structure | None:
        """The best structure by the image alone."""
        return next(self._free_structures, None)

    @cached_property
    def free_ranking(self) -> list[Structure]:
        return _ranked(chain(filter(None, [self.free]), self._free_structures), self.fit)

    @cached_property
    def problem(self) -> str:
        return problem_of(self.free, self._beside_water) if self.free else BAD_VALENCE

    def read(self, knowledge: Knowledge) -> Reading:
        if self.free is None or not knowledge:
            return self._untold()
        is_edited = bool(knowledge.atoms or knowledge.bonds)
        if knowledge.candidates and not is_edited:
            told = self._among_candidates(knowledge)
        else:
            ranking = self.ranking(knowledge)
            # A correction outranks a formula that was given before it.
            if is_edited and not ranking:
                ranking = self.ranking(Knowledge(atoms=knowledge.atoms, bonds=knowledge.bonds))
            kind = "formula" if knowledge.formula else "elements"
            told = self._answer(ranking, kind, knowledge.metal, is_edited) if ranking else None
        if told is None or told.structure is None:
            return self._set_aside(knowledge)
        if told.problem:
            return told

        kind = "candidates" if told.candidates else "formula" if knowledge.formula else "elements"
        features = conflict_features(told.structure, self.free, self.fit, kind)
        p_true = probability(self.fit.agrees, features)
        if p_true < _ABSURD and not is_edited:
            return self._set_aside(knowledge)
        return replace(
            told,
            confidence=told.confidence * p_true,
            candidates=tuple(Candidate(c.smiles, c.probability * p_true) for c in told.candidates),
            conflict=self._other_than(told.structure, knowledge.metal)
            if p_true < _DOUBTED
            else None,
            conflict_features=features,
        )

    def ranking(self, knowledge: Knowledge) -> list[Structure]:
        """The best structures that keep to the elements, the formula and the corrections."""
        sites = Sites(_with_open_hydrogens(self.sites, knowledge))
        places = np.array([pin.position for pin in knowledge.atoms if pin.element]).reshape(-1, 3)
        sites = sites.with_lost(places[sites.nearest(places)[0] > _PINNED])
        sites = sites.with_open_sites(outer=bool(knowledge.formula))
        program = Program(sites, _constraints(knowledge, sites), self.fit.term_weights)
        return _ranked(program.structures(_WINDOW), self.fit)

    def placed(self, smiles: str) -> Structure | None:
        """The best placement of a molecule, or None if it has none."""
        weights = self.fit.term_weights
        found = (Program(*each, weights).best() for each in placements(smiles, self.sites, weights))
        return min(filter(None, found), key=lambda structure: structure.cost, default=None)

    def _other_than(self, told: Structure, metal: str) -> str | None:
        """The SMILES that the image alone shows, "" if it shows none, or None if it is `told`."""
        own = None if self.problem else in_usual_form(self.free_ranking[0])
        shown = (own and smiles_of(own, metal)) or ""
        return None if shown and identity(shown) == _identity(told, metal) else shown

    def _untold(self, metal: str = Knowledge().metal) -> Reading:
        return (
            Reading(self.free, self.problem)
            if self.problem
            else self._answer(self.free_ranking, "nothing", metal)
        )

    def _set_aside(self, knowledge: Knowledge) -> Reading:
        """The image's own answer, where the knowledge cannot be laid on it."""
        reading = self._untold(knowledge.metal)
        shown = smiles_of(reading.structure, knowledge.metal) if reading.structure else None
        return replace(
            reading,
            confidence=_BLAME * reading.confidence,
            candidates=tuple(Candidate(smiles, 0.0) for smiles in knowledge.candidates),
            conflict="" if reading.problem else shown or "",
        )

    def _answer(
        self, ranking: list[Structure], told: str, metal: str, is_edited: bool = False
    ) -> Reading:
        answer, *others = ranking
        # A formula leaves no room for atoms that are out of sight.
        problem = problem_of(answer, self._beside_water) if told != "formula" else ""
        if is_edited and problem == BROKEN:  # the user may open a ring
            problem = ""
        if problem or not smiles_of(answer):
            return Reading(answer, problem or BAD_VALENCE)
        own = _identity(answer, metal)
        odds: dict[str, float] = Counter({own: 1.0})  # type: ignore[assignment]
        alternatives: dict[str, str] = {}
        for other in others:
            key = _identity(other, metal)
            is_new = key not in odds
            odds[key] += float(np.exp(answer.cost - other.cost))
            is_wanted = is_new and key and odds[key] >= _LISTED_ODDS and len(alternatives) < _LISTED
            if is_wanted and len(other.parts()) == 1 and not problem_of(other, self._beside_water):
                alternatives[key] = smiles_of(in_usual_form(other), metal) or ""
        features = answer_features(answer, odds[own] / sum(odds.values()), told)
        listed = {smiles: min(odds[key] / odds[own], 1) for key, smiles in alternatives.items()}
        return Reading(
            in_usual_form(answer),
            confidence=probability(self.fit.exact, features),
            alternatives=dict(sorted(listed.items(), key=lambda item: -item[1])),
            features=features,
        )

    def _among_candidates(self, knowledge: Knowledge) -> Reading | None:
        placed = {smiles: self.placed(smiles) for smiles in knowledge.candidates}
        costs = {s: self.fit.candidate_cost(each) if each else np.inf for s, each in placed.items()}
        ranked = sorted(costs, key=costs.__getitem__)
        if (winner := placed[ranked[0]]) is None:
            return None
        shares = softmax([-costs[smiles] for smiles in ranked]).tolist()
        odds = {smiles: share / shares[0] for smiles, share in zip(ranked, shares, strict=True)}
        return Reading(
            winner,
            confidence=shares[0],
            alternatives={s: odds[s] for s in ranked[1 : 1 + _LISTED] if odds[s] >= _LISTED_ODDS},
            candidates=tuple(map(Candidate, ranked, shares)),
        )


def _ranked(structures: Iterator[Structure], fit: Fit) -> list[Structure]:
    """The program's best, priced also by their environments. One without a SMILES is dropped."""
    found, priced = list(islice(structures, _RANKED)), []
    for structure in found:
        if molecule := molecule_of(structure):
            added = environment_cost(molecule) * (np.array(TERMS) == "environments")
            cost = structure.cost + float(added @ fit.term_weights)
            priced.append(structure._replace(terms=structure.terms + added, cost=cost))
    return sorted(priced or found, key=lambda structure: structure.cost)


def _identity(structure: Structure, metal: str) -> str:
    smiles = smiles_of(structure, metal)
    return identity(smiles) if smiles else ""


def _with_open_hydrogens(sites: Sites, knowledge: Knowledge) -> Evidence:
    """A network that mistook an atom is no witness to that atom's hydrogens."""
    p = sites.evidence.p_elements.copy()
    for pin in knowledge.atoms:
        (distance,), (site,) = sites.nearest(np.array(pin.position))
        if distance < _PINNED and p[site].argmax() != INDEX_OF_SYMBOL.get(
            pin.element or "", NO_ATOM
        ):
            own = sites.likely_bonds[site] & (p[:, 0] > 0.5)
            p[own, 0] = p[own, NO_ATOM] = (p[own, 0] + p[own, NO_ATOM]) / 2
    return sites.evidence._replace(p_elements=p)


def _constraints(knowledge: Knowledge, sites: Sites) -> Constraints:
    formula = Counter(INDEX_OF_SYMBOL[symbol] for symbol in knowledge.counts.elements())
    atoms: dict[int, int | None] = {}
    hydrogens = {}
    for position, element, count in knowledge.atoms:
        distances = np.linalg.norm(sites.evidence.points - position, axis=1)
        if element is None:
            # No other point may stand in for it, unless that one was pinned too.
            near = np.flatnonzero(distances < SAME_PLACE).tolist()
            atoms |= {site: None for site in near if site not in atoms or distances[site] < _PINNED}
            continue
        atoms[site := int(distances.argmin())] = INDEX_OF_SYMBOL[element]
        if count is not None:
            hydrogens[site] = count
    bonds = {}
    for first, second, bonded in knowledge.bonds:
        low, high = sorted(sites.nearest(np.array([first, second]))[1].tolist())
        bonds[low, high] = bonded
    elements = frozenset(INDEX_OF_SYMBOL[symbol] for symbol in knowledge.elements)
    return Constraints(frozenset() if formula else elements, formula, atoms, hydrogens, bonds)
