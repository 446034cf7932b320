"""The sums of squares and products that the sampler works from."""

from typing import NamedTuple

import numpy as np

from q2_strain.runtime.compiled import VECTORISED, kernel
from q2_strain.stats.loops import FROM_THE_TOP, weighted_cross
from q2_strain.stats.pathways.model import PathwayModel


class Products(NamedTuple):
    """x is the fixed design and z the varying one, both with samples along the last axis.

    Every sum weights a pathway by `weights`: its residual precision, times sigma^2.
    """

    x: np.ndarray  # (p, samples)
    z: np.ndarray  # (q, samples)
    seen: np.ndarray  # (pathways, samples) 0/1
    y: np.ndarray  # (pathways, samples)
    weights: np.ndarray  # (pathways,)
    counts: np.ndarray  # (samples,) pathways seen
    sample_sums: np.ndarray  # (samples,) of y
    zz: np.ndarray  # (q, q, pathways)
    zx: np.ndarray  # (q, p, pathways)
    xx: np.ndarray  # (p, p), of which the lower triangle is read
    zy: np.ndarray  # (q, pathways)
    xy: np.ndarray  # (p,)
    yy: np.ndarray  # (pathways,)
    n_values: int
    term_of: np.ndarray  # (q,)
    first_term: int  # where the terms' SDs start among the scales
    shrinkage_rate: float
    has_shift: bool


def products_of(model: PathwayModel) -> Products:
    x, z = np.ascontiguousarray(model.fixed.T), np.ascontiguousarray(model.varying.T)
    seen = np.ascontiguousarray(model.seen, dtype=float)
    counts, sample_sums = seen.sum(axis=0), model.y.sum(axis=0)
    return Products(
        x=x,
        z=z,
        seen=seen,
        y=np.ascontiguousarray(model.y),
        weights=np.ones(len(seen)),
        counts=counts,
        sample_sums=sample_sums,
        zz=np.array([(z * column) @ seen.T for column in z]),
        zx=np.array([(x * column) @ seen.T for column in z]),
        xx=(x * counts) @ x.T,
        zy=z @ model.y.T,
        xy=x @ sample_sums,
        yy=np.einsum("ki,ki->k", model.y, model.y),
        n_values=int(counts.sum()),
        term_of=model.term_of,
        first_term=1 + model.sample_effect,
        shrinkage_rate=model.shrinkage_rate,
        has_shift=model.sample_effect,
    )


@kernel(fastmath=VECTORISED)
def weighted(plain: Products, weights: np.ndarray) -> Products:
    """The sums under new weights, from those under weights of 1."""
    _, p, n_pathways = plain.zx.shape
    counts, sample_sums = np.dot(weights, plain.seen), np.dot(weights, plain.y)
    zz, zx, zy, yy = plain.zz.copy(), plain.zx.copy(), plain.zy.copy(), plain.yy.copy()
    for values in (zz.reshape(-1, n_pathways), zx.reshape(-1, n_pathways), zy, yy.reshape(1, -1)):
        for row in range(len(values)):
            for k in range(n_pathways):
                values[row, k] *= weights[k]
    xx = np.empty((p, p))
    weighted_cross(plain.x, counts, xx, np.empty(len(counts)), FROM_THE_TOP)
    return Products(
        plain.x, plain.z, plain.seen, plain.y, weights, counts, sample_sums, zz, zx, xx, zy,
        np.dot(plain.x, sample_sums), yy, plain.n_values, plain.term_of, plain.first_term,
        plain.shrinkage_rate, plain.has_shift,
    )  # fmt: skip


@kernel(fastmath=VECTORISED)
def squares_less_pathway_effects(data: Products, u: np.ndarray) -> np.ndarray:
    """Each pathway's sum of squares of y less its effects."""
    q, n_pathways = u.shape
    squares = data.yy.copy()
    for j in range(q):
        for k in range(n_pathways):
            squares[k] -= 2 * u[j, k] * data.zy[j, k]
        for column in range(q):
            for k in range(n_pathways):
                squares[k] += u[j, k] * data.zz[j, column, k] * u[column, k]
    return squares


@kernel
def pathway_sums(data: Products, values: np.ndarray) -> np.ndarray:
    """z'values over each pathway's samples, unweighted, and in one more row values'values."""
    q = len(data.z)
    terms = np.empty((q + 1, len(values)))
    for j in range(q + 1):
        factor = data.z[j] if j < q else values
        for i in range(len(values)):
            terms[j, i] = factor[i] * values[i]
    return np.dot(terms, data.seen.T)
