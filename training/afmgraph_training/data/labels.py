"""The labels of a batch of scenes, as tensors."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from afmgraph.elements import element_indices
from afmgraph.grid import DEEPEST, LOWEST_LEVEL, SIGMA
from afmgraph_training.data.imaging import Tensors, stacked
from afmgraph_training.data.scenes import Scene

_MOST_PARTNERS = 6
_LYING_DEPTH = DEEPEST + 0.1  # Å
_PADDING = {"elements": -1, "partners": -1}


def stack_labels(scenes: Sequence[Scene], width: float) -> Tensors:
    """The fields of a `Batch` but its images, for frames `width` Å square."""
    labels = [_labels(scene, width) for scene in scenes]
    return {name: stacked([x[name] for x in labels], _PADDING.get(name, 0)) for name in labels[0]}


def _labels(scene: Scene, width: float) -> dict[str, np.ndarray]:
    reach = 3 * SIGMA
    positions = scene.positions.copy()
    xy, z = positions[:, :2], positions[:, 2]
    if scene.lying:
        # A molecule on a surface is labelled whole: deep atoms at the lowest demanded level.
        raised = (scene.numbers > 1) & (z < _LYING_DEPTH)
        xy_only = cdist(xy[raised], xy[~raised & (scene.numbers > 1)])
        z[np.flatnonzero(raised)[xy_only.min(axis=1, initial=np.inf) > 0.6]] = _LYING_DEPTH
    kept = (np.abs(xy - width / 2) < width / 2 + reach).all(axis=1) & (z > LOWEST_LEVEL - reach)
    xy, z, numbers = xy[kept], z[kept], scene.numbers[kept]
    covered = (cdist(xy, xy) < 1.0) & (z - z[:, None] > 0.7) & (numbers > 1)

    ends = np.concatenate([scene.bonds, scene.bonds[:, ::-1]])
    atoms, others = ends[np.argsort(ends[:, 0])].T
    slots = np.arange(len(atoms)) - np.searchsorted(atoms, atoms)
    partners = np.full((len(kept), _MOST_PARTNERS), -1)
    new_index = np.where(kept, np.cumsum(kept) - 1, -1)
    partners[atoms, np.minimum(slots, _MOST_PARTNERS - 1)] = new_index[others]
    return {
        "positions": positions[kept],
        "elements": element_indices(numbers),
        "partners": partners[kept],
        "hydrogens": np.bincount(atoms[scene.numbers[others] == 1], minlength=len(kept))[kept],
        "degrees": np.bincount(atoms, minlength=len(kept))[kept],
        # Neither demanded nor punished
        "hidden": (z < DEEPEST) | covered.any(axis=1),
        "tolerances": np.array([scene.tolerance]),
    }
