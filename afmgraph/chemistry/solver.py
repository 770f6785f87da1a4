"""From evidence to a graph with its chemistry."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from afmgraph.chemistry.corrections import CONFIDENT, Correction, correct, doubtful_calls
from afmgraph.chemistry.crowd import Crowd
from afmgraph.chemistry.draft import Draft
from afmgraph.chemistry.evidence import Evidence, Sketch, p_calls
from afmgraph.chemistry.parts import MAX_ATOMS, connected_parts, neighbours_of
from afmgraph.chemistry.reading import Reader, Reading
from afmgraph.chemistry.verdict import TOO_LARGE, Judge
from afmgraph.graph import MoleculeGraph

Pairs = dict[tuple[int, int], float]  # p(bond)


def solve(evidence: Evidence, depth: float) -> MoleculeGraph:
    """The graph. Points below the z `depth` appear only in a molecule that they make whole."""
    p = p_calls(evidence.p_elements)
    points = list(map(tuple, evidence.points.tolist()))
    p_elements, calls = evidence.p_elements.tolist(), p.tolist()
    readings = []
    for sketch, pairs in clusters(evidence):
        reader = Reader(points, p_elements, neighbours_of(sketch.groups, pairs), evidence.floor)
        first = reader.read(sketch)
        changes = [] if len(sketch.groups) > MAX_ATOMS else doubtful_calls(sketch, calls, pairs)
        readings.append((first, *correct(first, list(changes), reader), pairs))

    crowd = Crowd(evidence.points, [last for _, last, _, _ in readings])
    judge = Judge(evidence, p, depth, crowd)
    draft = Draft(evidence, p, depth)
    for first, last, corrections, pairs in readings:
        _write(draft, judge, first, last, corrections, pairs)
    return draft.graph()


def clusters(evidence: Evidence) -> Iterator[tuple[Sketch, Pairs]]:
    """The network's own calls for each set of atoms that plausible bonds join."""
    p = p_calls(evidence.p_elements)
    is_atom = (p[:, -1] <= 0.5) & (evidence.points[:, 2] >= evidence.floor)
    plausible = (evidence.p_pairs > 1 - CONFIDENT) & is_atom[evidence.pairs].all(axis=1)
    atoms, pairs = np.flatnonzero(is_atom).tolist(), evidence.pairs[plausible].tolist()
    members = connected_parts(neighbours_of(atoms, pairs))
    cluster_of = {atom: index for index, cluster in enumerate(members) for atom in cluster}
    pairs_of: Mapping[int, Pairs] = defaultdict(dict)
    for (a, b), p_bond in zip(pairs, evidence.p_pairs[plausible].tolist(), strict=True):
        pairs_of[cluster_of[a]][a, b] = p_bond
    groups = p[:, :-1].argmax(axis=1).tolist()
    for index, cluster in enumerate(members):
        bonds = [pair for pair, p_bond in pairs_of[index].items() if p_bond > 0.5]
        sketch = Sketch({atom: groups[atom] for atom in cluster}, neighbours_of(cluster, bonds))
        yield sketch, pairs_of[index]


def _write(
    draft: Draft,
    judge: Judge,
    first: Reading,
    last: Reading,
    corrections: Sequence[Correction],
    pairs: Pairs,
) -> None:
    """Corrections stand where they led to a molecule. Elsewhere the network's calls do."""
    whole, problems = set(), {}
    for part in connected_parts(last.sketch.neighbours):
        added = judge.crowd.hydrogens(part, last)
        too_large = len(part) + len(added) > MAX_ATOMS
        problem = TOO_LARGE if too_large else judge.problem(part, last, added)
        problem = problem or draft.add_molecule(part, last, added, pairs)
        if problem:
            problems.update(dict.fromkeys(part, problem))
        else:
            whole.update(part)
    for correction in corrections:
        if whole.intersection(correction.touched):
            draft.revise(correction)
            if len(correction.change.atoms) == 1:
                whole.update(correction.change.atoms)
    draft.add_fragments(
        [atom for atom in first.states if atom not in whole], first, problems, pairs
    )
