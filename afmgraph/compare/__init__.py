"""What changed between two structures, such as the scans before and after a reaction."""

from dataclasses import replace

import numpy as np

from afmgraph.compare.align import Rules
from afmgraph.compare.changes import Change, find_changes
from afmgraph.compare.layers import Slicing
from afmgraph.compare.overlay import overlay
from afmgraph.compare.pairs import pair_atoms
from afmgraph.compare.result import Comparison
from afmgraph.errors import InputError
from afmgraph.formats.analysis import read_for_analysis
from afmgraph.formats.molecules import Source
from afmgraph.graph import MoleculeGraph

__all__ = ["Change", "Comparison", "compare_molecules"]

MAX_ATOMS = 2000
SCAN_TOLERANCE = 0.7  # Å; a predicted atom counts as right within 0.35 Å, and there are two
FILE_TOLERANCE = 0.25  # Å
_TOLERANCES = (0.05, 1.0)  # Å; beyond a bond's length, an atom would pass for its neighbour


def compare_molecules(before: Source, after: Source, tolerance: float | None = None) -> Comparison:
    """Align two results, XYZ files or SDF files, and list what changed.

    `tolerance` is how far in Å an atom may be from its old place and not count as moved. By default
    it is 0.7 if either structure is a prediction, and otherwise 0.25.
    """
    if tolerance is not None and not _TOLERANCES[0] <= tolerance <= _TOLERANCES[1]:
        raise InputError(
            f"The tolerance is {tolerance:g}. Give {_TOLERANCES[0]} to {_TOLERANCES[1]}, in Å."
        )
    old, new = read_for_analysis(before, MAX_ATOMS), read_for_analysis(after, MAX_ATOMS)
    scans = bool(old.model), bool(new.model)
    default = SCAN_TOLERANCE if any(scans) else FILE_TOLERANCE
    rules = Rules(tolerance or default, stretch=any(scans), on_surface=all(scans))
    result = _compare(old, new, rules)
    could_be_mirrored = sorted(old.groups) == sorted(new.groups) and any(
        change.kind in ("moved", "substituted") for change in result.changes
    )
    if could_be_mirrored:
        mirrored = replace(new, positions=new.positions * (-1, 1, 1))
        return replace(result, mirror_image=not _compare(old, mirrored, rules).changed)
    return result


def _compare(before: MoleculeGraph, after: MoleculeGraph, rules: Rules) -> Comparison:
    view = overlay(before, after, rules)
    positions = np.concatenate([view.before.positions, view.after.positions])
    slicing = Slicing.around(positions, rules.tolerance)
    pairs = pair_atoms(view.before, view.after, slicing)
    changes = find_changes(view, pairs, rules)
    old, new = pairs.atoms[pairs.in_place].T
    squares = ((view.before.positions[old] - view.after.positions[new]) ** 2).sum(axis=1)
    warnings = [f"A: {text}" for text in before.warnings] + [f"B: {x}" for x in after.warnings]
    if len(old) < min((~before.inferred).sum(), (~after.inferred).sum()) / 2:
        warnings.append("Fewer than half of the atoms coincide, so the alignment may be arbitrary.")
    return Comparison(
        changes=tuple(change for change in changes if not change.doubt),
        doubtful=tuple(change for change in changes if change.doubt),
        mirror_image=False,
        tolerance=rules.tolerance,
        rmsd=float(np.sqrt(squares.mean())) if len(old) else None,
        warnings=tuple(warnings),
        pairs=pairs.atoms[pairs.atoms[:, 0].argsort()],
        before=before,
        after=after,
        view=view,
        slicing=slicing,
    )
