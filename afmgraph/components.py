"""Connected components: of voxels, of points and of atoms."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np


def label_components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The component's number for each of `count` nodes, when first[e] is linked to second[e].

    Components are numbered in the order of their lowest nodes. This is union-find by hooking and
    pointer jumping: most graphs here are so small that SciPy's takes longer to check its input.
    """
    nodes = np.arange(count)
    roots = nodes.copy()
    while np.count_nonzero(first != second):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while np.count_nonzero((above := roots[roots]) != roots):
            roots = above
        first, second = roots[first], roots[second]
    return (roots == nodes).cumsum()[roots] - 1


def connected_parts(nodes: Sequence[int], links: Collection[Sequence[int]]) -> list[list[int]]:
    """The `nodes` of each component. They ascend, and include both ends of every link."""
    ends = np.fromiter(chain.from_iterable(links), int)
    labels = label_components(max(nodes, default=-1) + 1, ends[::2], ends[1::2]).tolist()
    parts: dict[int, list[int]] = {}
    for node in nodes:
        parts.setdefault(labels[node], []).append(node)
    return list(parts.values())
