"""The atoms of the layers' images, found by K-means, and which of them two structures share."""

import math
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from afmgraph.compare.layers import SIDE, THICKNESS, THRESHOLD, Slicing, snapshots
from afmgraph.graph import MoleculeGraph

_ITERATIONS = 3  # from the dots' brightest pixels, K-means settles in the first


class Spots(NamedTuple):
    """What the images show of each atom."""

    centres: np.ndarray  # (n, 3) pixels: x and y from the clusters, z from the table
    layers: np.ndarray  # (n,)
    colours: np.ndarray  # (n, 3) red, green and blue


def find_spots(graph: MoleculeGraph, slicing: Slicing) -> Spots:
    """Cluster each colour plane of each image, and look the clusters up in the table."""
    count = len(graph.elements)
    spots = Spots(np.zeros((count, 3)), np.zeros(count, int), np.zeros((count, 3), int))
    spots.centres[:, 2] = (graph.positions[:, 2] - slicing.origin[2]) / slicing.pixel_size
    for snapshot in snapshots(graph.positions, graph.elements, slicing):
        table = KDTree(snapshot.pixels)
        spots.layers[snapshot.atoms] = snapshot.layer
        for channel, (centres, values) in enumerate(cluster_planes(snapshot.image)):
            atoms = snapshot.atoms[table.query(centres)[1]]
            spots.centres[atoms, :2] += (centres + snapshot.corner) / 3
            spots.colours[atoms, channel] = values
    return spots


def cluster_planes(image: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For red, green and blue: the centres (k, 2) of the lit pixels, and the peak values (k,)."""
    places, channels = np.divmod(np.flatnonzero(image != 0), 3)
    planes = []
    for channel in range(3):
        plane, (y, x) = image[..., channel], np.divmod(places[channels == channel], SIDE)
        around = [plane[y - 1, x], plane[y + 1, x], plane[y, x - 1], plane[y, x + 1]]
        is_peak = plane[y, x] > np.max(around, axis=0)
        lit = np.column_stack([x, y]).astype(float)
        centres, _ = kmeans2(lit, lit[is_peak], _ITERATIONS, minit="matrix")
        planes.append((centres, plane[y, x][is_peak]))
    return planes


def in_same_place(before: Spots, after: Spots, slicing: Slicing) -> np.ndarray:
    """(k, 2): the pairs of atoms whose centres are within the threshold.

    Neighbouring layers are searched too, so that an atom at a boundary may lie on either side.
    """
    distances = cdist(before.centres, after.centres) / THRESHOLD
    reach = math.ceil(THRESHOLD * slicing.pixel_size / THICKNESS)
    is_near = (np.abs(before.layers[:, None] - after.layers) <= reach) & (distances <= 1)
    other_colour = cdist(before.colours, after.colours) > 0
    return cheapest_pairs(np.where(is_near, distances + other_colour, np.inf))


def cheapest_pairs(costs: np.ndarray) -> np.ndarray:
    """(k, 2): as many pairs of a row and a column as finite costs allow, and the cheapest such."""
    allowed = np.isfinite(costs)
    rows, columns = np.flatnonzero(allowed.any(axis=1)), np.flatnonzero(allowed.any(axis=0))
    forbidden = 1 + costs[allowed].sum()
    i, j = linear_sum_assignment(costs[np.ix_(rows, columns)].clip(max=forbidden))
    return np.column_stack([rows[i], columns[j]])[allowed[rows[i], columns[j]]]
