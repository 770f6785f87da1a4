"""Pairing π electrons into bonds: Edmonds's matching, with a reward for each paired vertex."""

from collections.abc import Sequence

UNPAIRED = -1


def pair_up(rewards: Sequence[float], edges: Sequence[tuple[int, int]]) -> list[int]:
    """Each vertex's partner, so that the rewards of paired vertices have the largest sum.

    Rewards may be negative. Among equally good answers, the first edges tend to be used.
    """
    adjacent: list[list[int]] = [[] for _ in rewards]
    mate = [UNPAIRED] * len(rewards)
    for u, v in edges:
        adjacent[u].append(v)
        adjacent[v].append(u)
        if mate[u] == mate[v] == UNPAIRED and rewards[u] > 0 and rewards[v] > 0:
            mate[u], mate[v] = v, u
    waiting = [v for v, reward in enumerate(rewards) if reward > 0 and mate[v] == UNPAIRED]
    waiting.sort(key=rewards.__getitem__)
    while waiting:
        root = waiting.pop()
        if mate[root] == UNPAIRED:
            freed = _Tree(root, adjacent, mate).improve(rewards)
            if freed != UNPAIRED and rewards[freed] > 0:
                waiting.insert(0, freed)
    return mate


class _Tree:
    """The alternating paths from an unpaired vertex. Odd cycles shrink to their base."""

    def __init__(self, root: int, adjacent: list[list[int]], mate: list[int]) -> None:
        self.root, self.adjacent, self.mate = root, adjacent, mate
        self.parent: dict[int, int] = {}
        self.base: dict[int, int] = {}
        self.outer = {root}  # the ends of paths of even length
        self.queue = [root]

    def improve(self, rewards: Sequence[float]) -> int:
        """Pair the root, if that pays. Returns the vertex that lost its partner for it, if any."""
        gains = {}
        for u in self.queue:
            gains[u] = -rewards[u]
            for v in self._grow(u):
                if rewards[v] > 0:
                    self._flip(v)
                    return UNPAIRED
                gains[v] = rewards[v]
        end = max(gains, key=gains.__getitem__)
        if gains[end] + rewards[self.root] <= 0:
            return UNPAIRED
        if self.mate[end] == UNPAIRED:
            self._flip(end)
            return UNPAIRED
        self._flip(self.mate[end])
        self.mate[end] = UNPAIRED
        return end

    def _grow(self, u: int) -> list[int]:
        """Follow the edges of an outer vertex. Returns the unpaired vertices that they reach."""
        unpaired = []
        for v in self.adjacent[u]:
            if v in self.outer:
                if self._base(u) != self._base(v):
                    base = self._fork(u, v)
                    self._shrink(u, v, base)
                    self._shrink(v, u, base)
            elif v not in self.parent:
                self.parent[v] = u
                if self.mate[v] == UNPAIRED:
                    unpaired.append(v)
                else:
                    self._visit(self.mate[v])
        return unpaired

    def _visit(self, v: int) -> None:
        if v not in self.outer:
            self.outer.add(v)
            self.queue.append(v)

    def _base(self, v: int) -> int:
        base = v
        while base in self.base:
            base = self.base[base]
        if base != v:
            self.base[v] = base
        return base

    def _fork(self, u: int, v: int) -> int:
        """Where the paths from two outer vertices to the root meet."""
        passed = set()
        while True:
            if u != UNPAIRED:
                u = self._base(u)
                if u in passed:
                    return u
                passed.add(u)
                u = UNPAIRED if u == self.root else self.parent[self.mate[u]]
            u, v = v, u

    def _shrink(self, u: int, across: int, base: int) -> None:
        members = []
        while self._base(u) != base:
            self.parent[u], across = across, self.mate[u]
            self._visit(across)
            members += [self._base(u), self._base(across)]
            u = self.parent[across]
        self.base.update(dict.fromkeys(members, base))

    def _flip(self, v: int) -> None:
        while v != UNPAIRED:
            u = self.parent[v]
            following = self.mate[u]
            self.mate[u], self.mate[v] = v, u
            v = following
