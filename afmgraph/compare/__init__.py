"""What changed between two structures, such as the scans before and after a reaction."""

from dataclasses import replace

import numpy as np

from afmgraph.compare.align import AlignOptions
from afmgraph.compare.changes import Change, find_changes
from afmgraph.compare.layers import Slicing
from afmgraph.compare.overlay import overlay
from afmgraph.compare.pairs import pair_atoms
from afmgraph.compare.result import Comparison
from afmgraph.errors import InputError
from afmgraph.formats.molecules import UNNAMED_MODEL, Source
from afmgraph.graph import MoleculeGraph
from afmgraph.report.analysis import read_for_analysis

__all__ = ["Change", "Comparison", "compare_molecules"]

MAX_ATOMS = 2000
FILE_TOLERANCE = 0.35  # Å, as for a predicted atom that counts as right
SCAN_TOLERANCE = 2 * FILE_TOLERANCE  # since both may be that far off
_TOLERANCES = (0.05, 1.0)  # Å; with more, an atom could be matched to its neighbour


def compare_molecules(before: Source, after: Source, tolerance: float | None = None) -> Comparison:
    """Align two results, XYZ files or SDF files, and list what changed.

    `tolerance` is how far in Å an atom may be from its old place and not count as moved. By default
    it is 0.7 if either structure is a prediction, and otherwise 0.35.
    """
    if tolerance is not None and not _TOLERANCES[0] <= tolerance <= _TOLERANCES[1]:
        raise InputError(
            f"The tolerance is {tolerance:g}. Give {_TOLERANCES[0]} to {_TOLERANCES[1]}, in Å."
        )
    old, new = read_for_analysis(before, MAX_ATOMS), read_for_analysis(after, MAX_ATOMS)
    scans = bool(old.model), bool(new.model)
    default = SCAN_TOLERANCE if any(scans) else FILE_TOLERANCE
    options = AlignOptions(tolerance or default, stretch=any(scans), on_surface=all(scans))
    result = _compare(old, new, options)
    if any(change.kind == "flipped" for change in result.changes):
        # A symmetric molecule may fit better upside down merely through its uncertain atoms.
        face_up = _compare(old, new, options._replace(may_turn_over=False))
        if _changed_atoms(face_up) <= _changed_atoms(result) + 1:
            result = face_up
    could_be_mirrored = sorted(old.groups) == sorted(new.groups) and any(
        change.kind in ("moved", "substituted") for change in result.changes
    )
    if could_be_mirrored:
        mirrored = replace(new, positions=new.positions * (-1, 1, 1))
        return replace(result, mirror_image=not _compare(old, mirrored, options).changed)
    return result


def _changed_atoms(result: Comparison) -> int:
    return sum(
        change.kind in ("lost", "added", "substituted", "moved") for change in result.changes
    )


def _lacks_confidences(graph: MoleculeGraph) -> bool:
    return graph.model == UNNAMED_MODEL and bool((graph.confidences == 1).all())


def _compare(before: MoleculeGraph, after: MoleculeGraph, options: AlignOptions) -> Comparison:
    view = overlay(before, after, options)
    positions = np.concatenate([view.before.positions, view.after.positions])
    slicing = Slicing.around(positions, options.tolerance)
    pairs = pair_atoms(view.before, view.after, slicing)
    changes = find_changes(view, pairs, options)
    warnings = [f"A: {text}" for text in before.warnings] + [f"B: {x}" for x in after.warnings]
    if pairs.in_place.sum() < min((~before.inferred).sum(), (~after.inferred).sum()) / 2:
        warnings.append("Fewer than half of the atoms coincide, so the alignment may be arbitrary.")
    if changes and any(map(_lacks_confidences, (before, after))):
        warnings.append("XYZ keeps no confidences, so unsure calls count too. Compare the .json.")
    return Comparison(
        changes=tuple(change for change in changes if not change.doubt),
        doubtful=tuple(change for change in changes if change.doubt),
        mirror_image=False,
        tolerance=options.tolerance,
        rmsd=pairs.rmsd,
        warnings=tuple(warnings),
        pairs=pairs.atoms[pairs.atoms[:, 0].argsort()],
        before=before,
        after=after,
        view=view,
        slicing=slicing,
    )
