"""Connected components, for regions of voxels and clusters of points."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


def label_components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The component's number for each of `count` nodes, when first[e] is linked to second[e]."""
    links = coo_matrix((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]
