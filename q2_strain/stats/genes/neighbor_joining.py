"""Exact neighbour joining that looks at few of the pairs.

The pair to join minimises d(i, j) - u(i) - u(j), where u is a cluster's summed distance over
(clusters - 2). A join moves every u only a little, so each row keeps a lower bound on its best
pair, and is searched again only when that bound could win. This takes about n² steps, not n³.
"""

import numpy as np
from scipy.spatial.distance import pdist

from q2_strain.runtime.compiled import kernel


def join_neighbors(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unrooted tree of two or more points, by their Euclidean distances.

    Returns each node's parent and branch length. The points are the first nodes. The last node has
    the parent -1, and three children if it can. Negative lengths become 0.
    """
    if len(points) == 2:
        return np.array([2, 2, -1]), pdist(points) * [0.5, 0.5, 0]
    parent, length = _join(pdist(points), len(points))
    return parent, np.maximum(length, 0)


@kernel(inline="always")
def _pair(size: int, first: int, second: int) -> int:
    """A pair's place in SciPy's condensed distances."""
    low, high = min(first, second), max(first, second)
    return low * (2 * size - low - 3) // 2 + high - 1


@kernel
def _search_row(distances: np.ndarray, away: np.ndarray, row: int) -> tuple[float, int]:
    """The least d(row, j) - u(j) over later j, and that j."""
    start = _pair(len(away), row, row + 1)
    later = away[row + 1 :]
    apart = distances[start : start + len(later)]
    least, partner = np.inf, -1
    for step in range(len(later)):
        if apart[step] - later[step] < least:
            least, partner = apart[step] - later[step], row + 1 + step
    return least, partner


@kernel
def _closest_pair(
    distances: np.ndarray, away: np.ndarray, bounds: np.ndarray, rows: np.ndarray
) -> tuple[int, int]:
    """Tightens the bounds of the rows that it has to search."""
    promising = rows[0]
    for row in rows:
        if bounds[row] - away[row] < bounds[promising] - away[promising]:
            promising = row
    best, first, second = np.inf, -1, -1
    for place in range(-1, len(rows)):
        row = promising if place < 0 else rows[place]
        if bounds[row] - away[row] < best:
            bounds[row], partner = _search_row(distances, away, row)
            if bounds[row] - away[row] < best:
                best, first, second = bounds[row] - away[row], row, partner
    return first, second


@kernel
def _join(distances: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    parent, length = np.full(2 * size - 2, -1), np.zeros(2 * size - 2)
    node, rows = np.arange(size), np.arange(size)  # each row's cluster; the rows still in use
    away, bounds = np.zeros(size), np.full(size, -np.inf)  # u is -∞ for a row out of use
    for first in range(size):
        for second in range(first + 1, size):
            share = distances[_pair(size, first, second)] / (size - 2)
            away[first] += share
            away[second] += share

    for count in range(size, 3, -1):
        first, second = _closest_pair(distances, away, bounds, rows[:count])
        apart = distances[_pair(size, first, second)]
        length[node[first]] = 0.5 * (apart + away[first] - away[second])
        length[node[second]] = apart - length[node[first]]
        parent[node[first]] = parent[node[second]] = 2 * size - count
        node[first] = 2 * size - count

        # The new cluster takes the first row, and the second goes out of use.
        total, rise, kept = 0.0, -np.inf, 0
        for row in rows[:count]:
            if row != second:
                rows[kept] = row
                kept += 1
            if row != first and row != second:
                both = distances[_pair(size, row, first)] + distances[_pair(size, row, second)]
                distances[_pair(size, row, first)] = 0.5 * (both - apart)
                total += 0.5 * (both - apart)
                change = (away[row] - 0.5 * (both + apart)) / (count - 3)
                away[row] += change
                rise = max(rise, change)
        away[first], away[second] = total / (count - 3), -np.inf
        for row in rows[:kept]:
            bounds[row] -= rise
            if row < first:
                bounds[row] = min(bounds[row], distances[_pair(size, row, first)] - away[first])
        bounds[first] = -np.inf

    for place in range(3):
        row, left, right = rows[place], rows[(place + 1) % 3], rows[(place + 2) % 3]
        both = distances[_pair(size, row, left)] + distances[_pair(size, row, right)]
        length[node[row]] = 0.5 * (both - distances[_pair(size, left, right)])
        parent[node[row]] = 2 * size - 3
    return parent, length
