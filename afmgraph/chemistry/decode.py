"""From a frame's evidence and the user's knowledge to its molecules."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from rdkit import Chem
from scipy.spatial import KDTree

from afmgraph.chemistry.assemble import assemble
from afmgraph.chemistry.confidence import Fit, shipped_fit
from afmgraph.chemistry.parts import MAX_ATOMS
from afmgraph.chemistry.reading import Reading, Region
from afmgraph.chemistry.regions import by_part, clusters, joined_towards
from afmgraph.chemistry.sites import SAME_PLACE
from afmgraph.chemistry.verdict import AT_EDGE, TOO_LARGE
from afmgraph.elements import ELEMENTS, INDEX_OF_SYMBOL
from afmgraph.evidence import NO_ATOM, Evidence
from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import Knowledge
from afmgraph.progress import Progress, reported

NO_ATOMS = (
    "No atoms were found: the frame resolves no bonds. It may be empty, too noisy or too far from "
    "the molecule."
)
NO_BONDS = (
    "The frame resolves no bonds, so its atoms are guesses. It may be an STM image, a bare "
    "surface, or too far from the molecule."
)
CONFLICT = "The image speaks against what was given: "

_LEAST_SHARE = 0.5  # of the atoms that the knowledge calls for; a smaller region is debris
_ON_THE_EDGE = 0.5  # Å; a cluster with _CUT_ATOMS carbons this near the edge is not even decoded
_CUT_ATOMS = 3
_HYDROGEN_BOND = 3.3  # Å, from oxygen to oxygen
_PIN_REACH = 3.0  # Å

_Regions = tuple[list[tuple[np.ndarray, Region]], list[tuple[np.ndarray, str]]]


class _Frame:
    """A frame's regions and their readings. Each is worked out once, when it is first needed."""

    def __init__(self, evidence: Evidence, fit: Fit) -> None:
        self.evidence, self.fit = evidence, fit
        oxygens = np.flatnonzero(evidence.p_elements[:, ELEMENTS.index("O")] > 0.5)
        pairs = KDTree(evidence.points[oxygens]).query_pairs(_HYDROGEN_BOND, output_type="ndarray")
        self._beside_water = np.isin(np.arange(len(evidence.points)), oxygens[pairs])
        self._regions: dict[bytes, Region] = {}
        self._readings: dict[tuple[Region, Knowledge], Reading] = {}

    def region(self, indices: np.ndarray) -> Region:
        if (key := indices.tobytes()) not in self._regions:
            beside_water = self._beside_water[indices].any()
            self._regions[key] = Region(self.evidence.of(indices), self.fit, beside_water)
        return self._regions[key]

    def reading(self, region: Region, knowledge: Knowledge) -> Reading:
        if (region, knowledge) not in self._readings:
            self._readings[region, knowledge] = region.read(knowledge)
        return self._readings[region, knowledge]


# Kept so that new knowledge or a correction decodes only what it changes. A thread takes the frame
# out while it works on it, since a region's search cannot be shared.
_last_frame = deque[_Frame](maxlen=1)


def decode(
    evidence: Evidence,
    knowledge: Knowledge,
    fit: Fit | None = None,
    progress: Progress | None = None,
) -> MoleculeGraph:
    """The graph, in the evidence's own frame. Its warnings are those of `is_own_warning`."""
    frame = _resumed(evidence, fit or shipped_fit())
    readings = list(_read_frame(frame, knowledge, progress))
    _last_frame.append(frame)
    graph = assemble(_with_pins(evidence, knowledge), readings, knowledge.metal)
    warnings = [
        CONFLICT + (f"by itself it shows {shown}." if shown else "it shows no such molecule.")
        for shown in dict.fromkeys(reading.conflict for _, reading in readings)
        if shown is not None
    ]
    if not graph.elements:
        warnings = [NO_ATOMS]
    elif not (graph.bond_confidences >= 0.5).any():
        graph = replace(graph, confidences=graph.confidences / 2)
        warnings = [NO_BONDS]
    graph = replace(graph, warnings=tuple(warnings[:3]), knowledge=knowledge, evidence=evidence)
    return replace(graph, guessed=graph.guessed & ~graph.corrected)


def is_own_warning(warning: str) -> bool:
    """Whether `decode` gave it, so that it lapses when the graph is decoded anew."""
    return warning in (NO_ATOMS, NO_BONDS) or warning.startswith(CONFLICT)


def find_regions(evidence: Evidence, fit: Fit, knowledge: Knowledge) -> _Regions:
    """A region for each molecule; and the clusters that can be none, each with the reason."""
    return _find_regions(_Frame(evidence, fit), knowledge, None)


def _resumed(evidence: Evidence, fit: Fit) -> _Frame:
    with contextlib.suppress(IndexError):
        if (last := _last_frame.pop()).evidence is evidence and last.fit is fit:
            return last
    return _Frame(evidence, fit)


def _read_frame(
    frame: _Frame, knowledge: Knowledge, progress: Progress | None
) -> Iterator[tuple[np.ndarray, Reading]]:
    """The indices of each region's points, and its reading."""
    evidence, p_heavy = frame.evidence, frame.evidence.p_heavy
    found, hopeless = _find_regions(frame, knowledge, progress)
    yield from ((indices, Reading(None, problem)) for indices, problem in hopeless)
    sizes = [p_heavy[indices].sum() for indices, _ in found]
    wanted = _fewest_atoms(knowledge)
    # If all are too small for the knowledge, the largest whole molecule must answer for it.
    named = [size for size, (_, region) in zip(sizes, found, strict=True) if not region.problem]
    least = min(_LEAST_SHARE * wanted, max(named, default=np.inf))
    sized = zip(sizes, found, strict=True)
    for size, (indices, region) in reported(sized, "Molecules", len(found), progress):
        own = _pins_near(knowledge, evidence.points[indices], evidence.points)
        is_cut = region.problem == AT_EDGE and not abs(size - wanted) < 0.1 * wanted
        is_debris = size < least or (not wanted and region.problem and size < 4)
        if is_cut or is_debris:
            own = Knowledge(atoms=own.atoms, bonds=own.bonds)
        reading = frame.reading(region, own)
        # A molecule at the edge need not fit the knowledge, if the rest of it is out of the frame.
        if (
            region.problem == AT_EDGE
            and reading.conflict is not None
            and not (own.atoms or own.bonds)
        ):
            reading = Reading(region.free, AT_EDGE)
        yield indices, reading


def _find_regions(frame: _Frame, knowledge: Knowledge, progress: Progress | None) -> _Regions:
    evidence, p_carbon = frame.evidence, frame.evidence.p_elements[:, ELEMENTS.index("C")]
    divided, hopeless, found = [], [], clusters(evidence)
    for indices in reported(found, "Clusters", len(found), progress):
        on_the_edge = (evidence.margins[indices] < _ON_THE_EDGE) & (p_carbon[indices] > 0.5)
        if len(indices) > MAX_ATOMS:
            hopeless.append((indices, TOO_LARGE))
        elif on_the_edge.sum() >= _CUT_ATOMS:
            hopeless.append((indices, AT_EDGE))
        else:
            free = frame.region(indices).free
            divided += by_part(indices, free) if free else [indices]
    if size := _fewest_atoms(knowledge):
        divided = joined_towards(divided, evidence, size)
    for pin in knowledge.bonds:
        ends = KDTree(evidence.points).query([pin.first, pin.second])[1]
        if both := [indices for indices in divided if np.isin(ends, indices).any()]:
            divided = [indices for indices in divided if not np.isin(ends, indices).any()]
            divided.append(np.sort(np.concatenate(both)))
    return [(indices, frame.region(indices)) for indices in divided], hopeless


def _with_pins(evidence: Evidence, knowledge: Knowledge) -> Evidence:
    """With the user's corrections as facts, so that they hold for fragments too."""
    if not knowledge.atoms:
        return evidence
    tree, p_elements = KDTree(evidence.points), evidence.p_elements.copy()
    for pin in knowledge.atoms:
        if (near := tree.query(pin.position))[0] < SAME_PLACE / 2:
            p_elements[near[1]] = np.eye(NO_ATOM + 1)[
                INDEX_OF_SYMBOL.get(pin.element or "", NO_ATOM)
            ]
    bonds = dict(zip(map(tuple, evidence.pairs.tolist()), evidence.p_pairs.tolist(), strict=True))
    for first, second, bonded in knowledge.bonds:
        distances, ends = tree.query([first, second])
        if distances.max() < SAME_PLACE / 2:
            bonds[tuple(sorted(ends.tolist()))] = float(bonded)
    pairs, p_pairs = np.array([*bonds], int).reshape(-1, 2), np.array([*bonds.values()])
    return evidence._replace(p_elements=p_elements, pairs=pairs, p_pairs=p_pairs)


def _fewest_atoms(knowledge: Knowledge) -> int:
    """Other than hydrogen, in a molecule that fits the knowledge; 0 if it leaves that open."""
    sizes = [Chem.MolFromSmiles(smiles).GetNumAtoms() for smiles in knowledge.candidates]
    return min(sizes, default=knowledge.counts.total() - knowledge.counts["H"])


def _pins_near(knowledge: Knowledge, own: np.ndarray, everywhere: np.ndarray) -> Knowledge:
    """With only those corrections whose nearest point is among a region's `own` (n, 3)."""

    def is_near(position: tuple[float, float, float]) -> bool:
        here, anywhere = (np.linalg.norm(p - position, axis=1).min() for p in (own, everywhere))
        return here <= min(anywhere, _PIN_REACH)

    bonds = tuple(pin for pin in knowledge.bonds if is_near(pin.first) or is_near(pin.second))
    ends = {end for pin in bonds for end in pin[:2]}
    atoms = tuple(pin for pin in knowledge.atoms if pin.position in ends or is_near(pin.position))
    return replace(knowledge, atoms=atoms, bonds=bonds)
