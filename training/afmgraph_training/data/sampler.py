"""Drawing molecules from one split of the library."""

import numpy as np
from numpy.random import Generator

from afmgraph.errors import InputError
from afmgraph_training.data.draws import chance, weighted_index
from afmgraph_training.library.store import KINDS, Library, Molecule


class MoleculeSampler:
    """Test molecules are drawn evenly; training molecules so as to balance the rare elements.

    `own` molecules, of whatever kind, replace a share `own_share` of the draws.
    """

    def __init__(
        self, library: Library, split: str, own: Library | None = None, own_share: float = 0.0
    ) -> None:
        self._library, self._split = library, split
        self._own, self._own_share = own, own_share
        self._pools = {}
        for kind in KINDS:
            indices = library.select(split, kind)
            present = library.element_counts[indices] > 0
            weights = np.ones(len(indices))
            if split == "train" and len(indices):
                # A molecule counts by its rarest element, tempered so that few are not memorised.
                weights = (present / np.sqrt(present.mean(axis=0) + 0.05)).max(axis=1)
            self._pools[kind] = indices, np.cumsum(weights)

    def draw(self, rng: Generator, kind: str) -> Molecule:
        if self._own is not None and chance(rng, self._own_share):
            return self._own[int(rng.integers(len(self._own)))]
        indices, cumulative_weights = self._pools[kind]
        if not len(indices):
            raise InputError(
                f"The library has no {kind} molecule in its {self._split} split. "
                "Build a larger one."
            )
        return self._library[indices[weighted_index(rng, cumulative_weights)]]
