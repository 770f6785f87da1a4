import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from afmgraph.components import connected_parts, label_components


@given(count=st.integers(1, 300), links=st.integers(0, 400), seed=st.integers(0, 2**16))
def test_components_are_numbered_as_scipy_numbers_them(count, links, seed):
    first, second = np.random.default_rng(seed).integers(count, size=(2, links))
    graph = coo_array((np.ones(links), (first, second)), shape=(count, count))
    expected = connected_components(graph, directed=False)[1]
    np.testing.assert_array_equal(label_components(count, first, second), expected)


def test_parts_hold_only_the_given_nodes():
    assert connected_parts([1, 3, 4, 7, 9], [(9, 1), (4, 7)]) == [[1, 9], [3], [4, 7]]
    assert connected_parts([], []) == []
