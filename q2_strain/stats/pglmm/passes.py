"""Gaussian message passing along a tree, in place of algebra with its covariance matrix.

Tip i is seen as `tip_scale[i] * z[i]` plus noise of precision `weight[i]`, where z is Brownian
motion from 0 at the root with `variance` per unit of length. The observations' covariance is
then V = diag(1 / weight) + variance * Omega. Messages are in information form, so branches of
no length and polytomies need no special case.
"""

import math
from typing import NamedTuple

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel
from q2_strain.stats.loops import FROM_THE_TOP, add_rows, gather, weighted_cross


class Branches(NamedTuple):
    """Branch i lies above node i. Tips come first, children before parents, the root last."""

    parent: np.ndarray  # (m,) unsigned, which spares each lookup a test; m is the root
    length: np.ndarray  # (m,)
    tip_scale: np.ndarray  # (n,)


class Messages(NamedTuple):
    """What the pass to the root leaves behind, for k columns of data M."""

    shrink: np.ndarray  # (m,) a node's regression on its parent, given the tips below it
    gain: np.ndarray  # (m,) its variance, given both
    information: np.ndarray  # (k, m + 1)
    precision: np.ndarray  # (m + 1,) scratch
    cross: np.ndarray  # (k, k) the lower triangle of M' inv(V) M
    log_det: np.ndarray  # (1,) log |det(diag(weight) V)|


def empty_messages(branches: Branches, n_columns: int) -> Messages:
    m, k = len(branches.parent), n_columns
    shapes = [(m,), (m,), (k, m + 1), (m + 1,), (k, k), (1,)]
    return Messages(*(np.zeros(shape) for shape in shapes))


@kernel
def fill_gram(columns: np.ndarray, weight: np.ndarray, gram: np.ndarray) -> None:
    weighted_cross(columns, weight, gram, np.empty(weight.size), FROM_THE_TOP)


@inner_kernel(fastmath=False)
def pass_up(
    branches: Branches,
    variance: float,
    weight: np.ndarray,
    columns: np.ndarray,
    gram: np.ndarray,
    out: Messages,
) -> None:
    """Fill `out` for the (k, n) `columns`, whose `gram` is filled for these weights."""
    parent, length, scale = branches
    shrink, gain, information, precision, cross, log_det = out
    n, m = scale.size, parent.size
    for i in range(m + 1):
        precision[i] = 0.0
    for i in range(n):
        precision[i] = weight[i] * scale[i] * scale[i]
    total, product = 0.0, 1.0
    for i in range(m):
        step = variance * length[i]
        factor = 1.0 / (1.0 + step * precision[i])
        shrink[i], gain[i] = factor, step * factor
        precision[parent[i]] += factor * precision[i]
        total, product = gather(total, product, abs(factor))
    log_det[0] = -total - math.log(product)

    for a in range(columns.shape[0]):
        for i in range(m + 1):
            information[a, i] = 0.0
        for i in range(n):
            information[a, i] = weight[i] * scale[i] * columns[a, i]
        for i in range(m):
            information[a, parent[i]] += shrink[i] * information[a, i]
    weighted_cross(information, gain, cross, precision, FROM_THE_TOP)
    for a in range(columns.shape[0]):
        for b in range(a + 1):
            cross[a, b] = gram[a, b] - cross[a, b]


@inner_kernel
def _pass_down(parent: np.ndarray, slope: np.ndarray, values: np.ndarray) -> None:
    for i in range(parent.size - 1, -1, -1):
        values[i] += slope[i] * values[parent[i]]


@kernel(inline="always")
def draw_effects(
    rng: np.random.Generator,
    branches: Branches,
    messages: Messages,
    coefficients: np.ndarray,
    noise_sd: float,
    out: np.ndarray,
) -> None:
    """Draw the tips' effects, when the last column less the others' fit is what was seen.

    V is in units of `noise_sd` squared.
    """
    gain, information = messages.gain, messages.information
    m, last = gain.size, coefficients.size
    node = np.zeros(m + 1)
    add_rows(information, coefficients, node[:m])
    for i in range(m):
        node[i] = gain[i] * (information[last, i] - node[i])
        if gain[i] > 0.0:
            node[i] += noise_sd * math.sqrt(gain[i]) * rng.standard_normal()
    _pass_down(branches.parent, messages.shrink, node)
    for i in range(out.size):
        out[i] = branches.tip_scale[i] * node[i]


@kernel(inline="always")
def smooth(branches: Branches, messages: Messages, columns: np.ndarray) -> np.ndarray:
    """(k + 1, n): each column less the effects' mean given it, then the effects' variance."""
    parent, _, scale = branches
    shrink, gain, information = messages.shrink, messages.gain, messages.information
    k, n = columns.shape
    out = np.empty((k + 1, n))
    node = np.zeros(gain.size + 1)
    for a in range(k):
        for i in range(gain.size):
            node[i] = gain[i] * information[a, i]
        _pass_down(parent, shrink, node)
        for i in range(n):
            out[a, i] = columns[a, i] - scale[i] * node[i]
    for i in range(gain.size - 1, -1, -1):
        node[i] = gain[i] + shrink[i] * shrink[i] * node[parent[i]]
    for i in range(n):
        out[k, i] = scale[i] * scale[i] * node[i]
    return out


@kernel
def multiply(branches: Branches, columns: np.ndarray) -> np.ndarray:
    """Omega @ columns, for columns of shape (n, k)."""
    parent, length, scale = branches
    n, k = columns.shape
    node = np.zeros((parent.size + 1, k))
    for i in range(n):
        for a in range(k):
            node[i, a] = scale[i] * columns[i, a]
    for i in range(parent.size):
        into, below = node[parent[i]], node[i]
        for a in range(k):
            into[a] += below[a]
    for a in range(k):
        node[parent.size, a] = 0.0
    for i in range(parent.size - 1, -1, -1):
        into, above = node[i], node[parent[i]]
        for a in range(k):
            into[a] = above[a] + length[i] * into[a]
    for i in range(n):
        for a in range(k):
            node[i, a] *= scale[i]
    return node[:n]
