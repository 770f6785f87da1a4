import numpy as np
from afmgraph.chemistry.pairing import UNPAIRED, pair_up
from hypothesis import given, settings
from hypothesis import strategies as st


def best_by_trying_all(rewards, edges):
    if not edges:
        return 0
    (u, v), *rest = edges
    apart = [edge for edge in rest if u not in edge and v not in edge]
    taken = rewards[u] + rewards[v] + best_by_trying_all(rewards, apart)
    return max(taken, best_by_trying_all(rewards, rest))


@settings(max_examples=400, deadline=None)
@given(st.integers(1, 13), st.integers(0, 2**32))
def test_the_pairing_is_the_best_there_is(count, seed):
    rng = np.random.default_rng(seed)
    rewards = rng.integers(rng.choice([-6, 1]), 10, count).tolist()
    edges = rng.permutation(np.argwhere(np.triu(rng.random((count, count)) < 0.28, 1))).tolist()
    mates = pair_up(rewards, edges)
    paired = [u for u, v in enumerate(mates) if v != UNPAIRED]
    assert all(mates[mates[u]] == u and sorted([u, mates[u]]) in edges for u in paired)
    assert sum(rewards[u] for u in paired) == best_by_trying_all(rewards, edges)
