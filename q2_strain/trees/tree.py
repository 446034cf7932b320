"""A tree as flat arrays, and its pruning, rooting and ordering, without recursion.

`newick` reads and writes one tree; `folder` reads and writes a folder of them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_TIPS = 200_000
FEW_TIPS, FEW_TIPS_SHARE = 2, 0.05
LONGEST_SHARED_STEM = 0.25  # of a typical tip's distance from the root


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

    @property
    def has_sound_root(self) -> bool:
        """Whether the root is not out on the long branch of a few tips."""
        stems = (self.parent == 0) & ~self._is_backbone
        shared = self.length[stems & (2 * self._sizes > len(self.names))].sum()
        return bool(shared <= LONGEST_SHARED_STEM * np.median(self.depth[self.tips]))

    def midpoint_rooted(self) -> "Tree":
        """The same tree, rooted halfway along its longest path between tips."""
        return self._rooted_midway(self) if len(self.names) > 1 and self.depth.any() else self

    def backbone_rooted(self) -> "Tree":
        """The same tree, rooted at the midpoint of the branches that have many tips on each side.

        No other branch counts, however long, so a few odd strains cannot move the root.
        """
        backbone = replace(self, length=self.length * self._is_backbone)
        if backbone.depth.any():
            return self._rooted_midway(backbone)
        centre = int(np.flatnonzero(2 * self._sizes > len(self.names))[-1])
        return self._rooted_above(centre, 0.0) if centre else self

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The length of the path between each pair of different tips, numbered as `names`."""
        low, high = self.tips[np.minimum(first, second)], self.tips[np.maximum(first, second)]
        # In preorder, the nodes between two tips all hang at or below their common ancestor.
        hung_at = self.depth[self.parent]
        fork = np.array([hung_at[a + 1 : b + 1].min() for a, b in zip(low, high, strict=True)])
        return self.depth[low] + self.depth[high] - 2 * fork

    @property
    def _sizes(self) -> NDArray[np.int64]:
        return self.spans[1] - self.spans[0]

    @property
    def _is_backbone(self) -> NDArray[np.bool_]:
        n = len(self.names)
        return np.minimum(self._sizes, n - self._sizes) > max(FEW_TIPS, FEW_TIPS_SHARE * n)

    def _rooted_midway(self, measured: "Tree") -> "Tree":
        """`measured` is this tree, perhaps with some branches' lengths set to 0."""
        parent, depth = self.parent.tolist(), measured.depth
        # The deepest tip is one end of a longest path, whose middle is above it.
        path = self._ancestry(int(self.tips[np.argmax(depth[self.tips])]))
        fork = list(range(len(parent)))  # where each node's ancestry meets the path
        on_path = set(path)
        for node in range(1, len(parent)):
            if node not in on_path:
                fork[node] = fork[parent[node]]
        deepest = depth[path[0]]
        distance = deepest + depth - 2 * depth[fork]
        middle = max(deepest - distance[self.tips].max() / 2, 0.0)
        below = next(node for node in path if depth[parent[node]] <= middle)
        return self._rooted_above(below, float(depth[below] - middle))

    def _rooted_above(self, node: int, height: float) -> "Tree":
        """With a new root on the branch above `node`, at this height over it."""
        path, root = self._ancestry(node), len(self.parent)
        parent, length = [*self.parent.tolist(), -1], [*self.length.tolist(), 0.0]
        for lower, upper in zip(path[1:], path[2:], strict=False):
            parent[upper], length[upper] = lower, float(self.length[lower])
        parent[node] = parent[path[1]] = root
        length[node], length[path[1]] = height, max(float(self.length[node]) - height, 0.0)
        return _assemble(parent, length, self._labels())

    def _ancestry(self, node: int) -> list[int]:
        path = [node]
        while path[-1]:
            path.append(int(self.parent[path[-1]]))
        return path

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
