"""Which points the step network sees with each point, and when each has its turn."""

import numpy as np
from scipy.spatial import KDTree

from afmgraph.components import label_components
from afmgraph.reconstruct.bundle import Neighbours

SEED = 0
# Ranks the points of a cluster. It lies along no likely axis of a molecule, so ties are rare.
_OBLIQUE = np.array([np.cos(0.4), np.sin(0.4), 0])


def find_neighbours(points: np.ndarray, rule: Neighbours | None) -> np.ndarray:
    """The indices (n, K) of each point's neighbours, nearest first. An empty slot holds -1."""
    count, radius = (rule.count, rule.radius) if rule else (max(len(points) - 1, 1), np.inf)
    _, found = KDTree(points).query(points, count + 1, distance_upper_bound=radius)
    # The nearest is the point itself or, if two coincide, perhaps its twin.
    others = np.where(found[:, 1:] == np.arange(len(points))[:, None], found[:, :1], found[:, 1:])
    return np.where(others < len(points), others, -1)


def find_turns(points: np.ndarray, rule: Neighbours | None, order: str, copies: int) -> np.ndarray:
    """Each point's turn (copies, n), from 0 to n - 1, in `copies` construction orders.

    A random order follows from a point's rank within its own cluster, so it depends neither on
    where the cluster lies nor on what else is in the frame.
    """
    if order == "random":
        ranks = _ranks_in_clusters(points, rule)
        keys = np.random.default_rng(SEED).random((len(points), copies))[ranks].T
    else:
        keys = np.tile(-points[:, "xyz".index(order)], (copies, 1))
    return keys.argsort(axis=1, kind="stable").argsort(axis=1)


def find_waves(earlier: np.ndarray, turns: np.ndarray) -> list[np.ndarray]:
    """Split the points into waves, each of which needs answers from the waves before it only.

    A step depends only on the neighbours with earlier turns, `earlier` (n, K; -1 for none). So
    a wave can be stepped at once, with the same result as one point at a time.
    """
    wave_of = [0] * (len(turns) + 1)  # the last entry, for -1, stays 0
    for point in turns.argsort().tolist():
        wave_of[point] = 1 + max(map(wave_of.__getitem__, earlier[point].tolist()))
    waves = np.array(wave_of)[:-1]
    return np.split(waves.argsort(kind="stable"), np.bincount(waves).cumsum()[1:-1])


def _ranks_in_clusters(points: np.ndarray, rule: Neighbours | None) -> np.ndarray:
    clusters = np.zeros(len(points), np.intp)
    if rule:
        pairs = KDTree(points).query_pairs(rule.radius, output_type="ndarray")
        clusters = label_components(len(points), *pairs.T)
    ranked = np.lexsort((points @ _OBLIQUE, clusters))
    return ranked.argsort() - np.searchsorted(clusters[ranked], clusters)
