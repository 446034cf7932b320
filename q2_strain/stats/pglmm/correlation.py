"""The effects' correlation Omega: a tree, which is never made a matrix, or a dense matrix.

Along its eigenvectors a dense matrix is a star whose branch lengths are its eigenvalues, so the
same passes serve both.
"""

import math
from collections.abc import Callable
from copy import copy
from typing import Protocol

import numpy as np
from scipy import linalg, sparse

from q2_strain.stats.pglmm import passes
from q2_strain.stats.pglmm.passes import Branches

NO_ROTATION = np.empty((0, 0))
_BLOCK_VALUES = 2_000_000


class Correlation(Protocol):
    branches: Branches
    rotation: np.ndarray  # its rows take data to the tips of `branches`; empty if not needed

    def multiply(self, columns: np.ndarray) -> np.ndarray:
        """Omega @ columns, for columns of shape (n, k)."""

    def repeated(self, tips: np.ndarray) -> "Correlation":
        """That of rows which each have the effect of one of the tips."""

    def cumulants(self, weight: np.ndarray, basis: np.ndarray, shift: float) -> "Cumulants":
        """The cumulant function of r' (Omega - shift I) r, which is infinite past its domain.

        r is sqrt(weight) times white noise that is orthogonal to the orthonormal `basis`.
        """


Cumulants = Callable[[float], float]


def star(lengths: np.ndarray) -> Branches:
    n = len(lengths)
    return Branches(np.full(n, n, dtype=np.uint32), np.ascontiguousarray(lengths), np.ones(n))


class TreeCorrelation:
    """Brownian motion on a tree, scaled to unit variance at each tip."""

    rotation = NO_ROTATION

    def __init__(self, parent: np.ndarray, length: np.ndarray) -> None:
        """Nodes are in preorder, and no tip is at the root. Rows follow the tips' order."""
        above, depth, height = parent.tolist(), length.tolist(), [0] * len(parent)
        for node in range(1, len(above)):
            depth[node] += depth[above[node]]
        for node in range(len(above) - 1, 0, -1):
            height[above[node]] = max(height[above[node]], height[node] + 1)
        # By height, neighbours in the arrays do not wait for each other, so the CPU overlaps them.
        order = np.argsort(height, kind="stable")
        position = np.argsort(order).astype(np.uint32)
        tip_depth = np.array(depth)[order[: height.count(0)]]
        unit = tip_depth.max()
        self.branches = Branches(
            position[parent[order[:-1]]], length[order[:-1]] / unit, np.sqrt(unit / tip_depth)
        )

    def multiply(self, columns: np.ndarray) -> np.ndarray:
        return passes.multiply(self.branches, np.ascontiguousarray(columns, dtype=float))

    def repeated(self, tips: np.ndarray) -> "TreeCorrelation":
        """Each row is a new tip, on a branch of no length below its own."""
        (parent, length, scale), longer = self.branches, copy(self)
        parents = (len(tips) + np.append(tips, parent)).astype(np.uint32)
        longer.branches = Branches(parents, np.append(np.zeros(len(tips)), length), scale[tips])
        return longer

    def averaged(self, unit: np.ndarray) -> np.ndarray:
        """The covariance of the mean effects of sets of tips. Tip i is in set unit[i], or -1."""
        tips = np.flatnonzero(unit >= 0)
        sizes = np.bincount(unit[tips])
        mean = sparse.csr_array(
            (1 / sizes[unit[tips]], (unit[tips], tips)), (len(sizes), len(unit))
        )
        step = max(1, _BLOCK_VALUES // len(unit))
        blocks = (mean[start : start + step].T.toarray() for start in range(0, len(sizes), step))
        return np.hstack([mean @ self.multiply(block) for block in blocks])

    def cumulants(self, weight: np.ndarray, basis: np.ndarray, shift: float) -> Cumulants:
        k = basis.shape[1]
        columns = np.ascontiguousarray(basis.T / np.sqrt(weight))
        gram, messages = np.zeros((k, k)), passes.empty_messages(self.branches, k)

        def at(t: float) -> float:
            # -1/2 log det(I - 2 t A) is a Gaussian likelihood's determinant at variance -2 t.
            diagonal = 1 + 2 * t * shift * weight
            precision = weight / diagonal
            passes.fill_gram(columns, precision, gram)
            passes.pass_up(self.branches, -2.0 * t, precision, columns, gram, messages)
            if not np.isfinite(messages.cross).all():
                return math.inf
            roots = np.linalg.eigvalsh(messages.cross)
            # The matrix is definite off the basis if the basis takes all its negative pivots.
            flips = np.count_nonzero(messages.shrink < 0) * (1 if t > 0 else -1)
            if flips + np.count_nonzero(diagonal < 0) != np.count_nonzero(roots < 0):
                return math.inf
            log_det = np.log(np.abs(diagonal)).sum() + np.log(np.abs(roots)).sum()
            return -0.5 * float(log_det + messages.log_det[0])

        return at


class DenseCorrelation:
    """A covariance matrix with a positive diagonal, scaled to unit diagonal unless `as_it_is`."""

    def __init__(self, covariance: np.ndarray, as_it_is: bool = False) -> None:
        sd = np.ones(len(covariance)) if as_it_is else np.sqrt(np.diag(covariance))
        self.matrix = covariance / sd / sd[:, None]
        values, vectors = linalg.eigh(self.matrix, driver="evd")
        self.branches = star(np.maximum(values, 0.0))
        self.rotation = np.ascontiguousarray(vectors.T)

    def multiply(self, columns: np.ndarray) -> np.ndarray:
        return self.matrix @ columns

    def repeated(self, tips: np.ndarray) -> "DenseCorrelation":
        return DenseCorrelation(self.matrix[np.ix_(tips, tips)])

    def cumulants(self, weight: np.ndarray, basis: np.ndarray, shift: float) -> Cumulants:
        root = np.sqrt(weight)
        form = root * self.matrix * root[:, None] - np.diag(shift * weight)
        form -= basis @ (basis.T @ form)
        form -= (form @ basis) @ basis.T
        return chi_square_cumulants(np.linalg.eigvalsh(form))


def chi_square_cumulants(weights: np.ndarray) -> Cumulants:
    """Of a weighted sum of independent χ² variables with one degree of freedom."""

    def at(t: float) -> float:
        steps = -2 * t * weights
        return -0.5 * float(np.log1p(steps).sum()) if steps.min() > -1 else math.inf

    return at


def gower_covariance(distances: np.ndarray) -> np.ndarray:
    """The inner products of points at these distances, about their mean, less negative axes."""
    products = -0.5 * distances**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    values, vectors = linalg.eigh(products, driver="evd")
    return (vectors * np.maximum(values, 0.0)) @ vectors.T
