"""A tree as flat arrays, and its pruning, rooting and ordering, without recursion.

`newick` reads and writes one tree; `tree_folder` reads and writes a folder of them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_TIPS = 200_000


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in preorder: node 0 is the root, and every clade is a run of nodes."""

    parent: NDArray[np.int64]  # -1 at the root
    length: NDArray[np.float64]  # of the branch above each node; 0 at the root
    names: tuple[str, ...]  # of the tips, in node order

    @classmethod
    def from_parents(cls, parent: ArrayLike, length: ArrayLike, names: Sequence[str]) -> "Tree":
        """Build a ladderised tree from nodes in any order; the root's parent is -1.

        `names` label the childless nodes in the order of their indices. Nodes with
        one child are merged away. The result does not depend on the nodes' order.
        """
        parents = np.asarray(parent, dtype=np.int64)
        labels = dict(zip(_childless(parents).tolist(), names, strict=True))
        return _assemble(parents.tolist(), np.asarray(length, float).tolist(), labels)

    @cached_property
    def tips(self) -> NDArray[np.int64]:
        """The node of each name."""
        return _childless(self.parent)

    @cached_property
    def depth(self) -> NDArray[np.float64]:
        """Each node's distance from the root."""
        depth = self.length.tolist()
        for node, above in enumerate(self.parent.tolist()[1:], 1):
            depth[node] += depth[above]
        return np.array(depth)

    @cached_property
    def spans(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """(start, stop) such that node i holds the tips names[start[i]:stop[i]]."""
        is_tip = np.zeros(self.parent.size, dtype=np.int64)
        is_tip[self.tips] = 1
        size, parent = is_tip.tolist(), self.parent.tolist()
        for node in range(len(parent) - 1, 0, -1):
            size[parent[node]] += size[node]
        start = np.cumsum(is_tip) - is_tip
        return start, start + np.array(size)

    @property
    def is_rooted(self) -> bool:
        """Whether the first split is in two, as a rooted Newick file has it."""
        children = np.bincount(self.parent[1:], minlength=1)
        return bool(children[np.argmax(children != 1)] == 2)

    def renamed(self, names: Sequence[str]) -> "Tree":
        return replace(self, names=tuple(names))

    def pruned(self, keep: Collection[str]) -> "Tree":
        """The ladderised tree of these tips, rooted at their common ancestor."""
        wanted = set(keep)
        labels = {tip: name for tip, name in self._labels().items() if name in wanted}
        return _assemble(self.parent.tolist(), self.length.tolist(), labels)

    def midpoint_rooted(self) -> "Tree":
        """The same tree, rooted halfway along its longest path between tips."""
        if len(self.names) < 2 or not self.depth.any():
            return self
        parent, length = self.parent.tolist(), self.length.tolist()
        # The deepest tip is one end of a longest path, whose middle is above it.
        path = [int(self.tips[np.argmax(self.depth[self.tips])])]
        while path[-1]:
            path.append(parent[path[-1]])
        fork = list(range(len(parent)))  # where each node's ancestry meets the path
        on_path = set(path)
        for node in range(1, len(parent)):
            if node not in on_path:
                fork[node] = fork[parent[node]]
        deepest = self.depth[path[0]]
        distance = deepest + self.depth - 2 * self.depth[fork]
        middle = max(deepest - distance[self.tips].max() / 2, 0.0)

        cut = next(i for i in range(len(path) - 1) if self.depth[path[i + 1]] <= middle)
        root = len(parent)
        parent.append(-1)
        length.append(0.0)
        for lower, upper in zip(path[cut + 1 :], path[cut + 2 :], strict=False):
            parent[upper], length[upper] = lower, float(self.length[lower])
        for node in path[cut : cut + 2]:
            parent[node], length[node] = root, abs(float(self.depth[node] - middle))
        return _assemble(parent, length, self._labels())

    def _labels(self) -> dict[int, str]:
        return dict(zip(self.tips.tolist(), self.names, strict=True))


def _childless(parent: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.flatnonzero(np.bincount(parent[parent >= 0], minlength=parent.size) == 0)


def _assemble(parent: list[int], length: list[float], labels: dict[int, str]) -> Tree:
    """The tree that spans the labelled nodes, smaller clades first, ties by name."""
    if not labels:
        raise ValueError("A tree needs at least one tip.")
    root = parent.index(-1)
    children: list[list[int]] = [[] for _ in parent]
    for node, above in enumerate(parent):
        if node != root:
            children[above].append(node)
    order = [root]
    for node in order:
        order.extend(children[node])

    rank = {tip: (1, name) for tip, name in labels.items()}
    for node in reversed(order):
        children[node] = below = [child for child in children[node] if child in rank]
        if below:
            sizes, names = zip(*(rank[child] for child in below), strict=True)
            rank[node] = (sum(sizes), min(names))
            below.sort(key=rank.__getitem__, reverse=True)

    new_parent: list[int] = []
    new_length, new_names = [], []
    stack = [(root, -1)]
    while stack:
        node, above = stack.pop()
        branch = length[node]
        while len(children[node]) == 1:
            node = children[node][0]
            branch += length[node]
        stack.extend((child, len(new_parent)) for child in children[node])
        new_parent.append(above)
        new_length.append(branch if above >= 0 else 0.0)
        if node in labels:
            new_names.append(labels[node])
    return Tree(np.array(new_parent), np.array(new_length), tuple(new_names))
