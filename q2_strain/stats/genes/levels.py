"""`outcome ~ covariates + gene` for three or more levels: multinomial, and proportional odds.

Kernels take the design transposed (terms × samples) with the gene as its last row, and y as the
levels 0 … m. Multinomial coefficients are m blocks of all terms. Ordinal ones are m thresholds and
then the slopes, whose design has no intercept.
"""

import numpy as np
from scipy import special

from q2_strain.runtime.compiled import VECTORISED, kernel
from q2_strain.stats.cholesky import cholesky, inverse_row, solve_factored
from q2_strain.stats.genes import glm
from q2_strain.stats.genes.glm import ALIASED, PENALISED, UNCONVERGED, GeneTests
from q2_strain.stats.genes.mixed_model import span
from q2_strain.stats.logistic import LARGEST_LOG_ODDS
from q2_strain.stats.loops import (
    FROM_THE_TOP,
    assign,
    combine,
    dot,
    gather,
    products,
    vector_exp,
    weighted_cross,
)

_vector_kernel = kernel(fastmath=VECTORISED)

SPARSE_PRIOR_SD = 2.5  # of a sparse gene's log odds ratios
LARGEST_EFFECT = 8.0  # past which a fit has separated
# All but flat, yet it keeps the fit finite for a study that lacks a level.
NUISANCE_PRECISION = 1e-7
MOST_STEPS = 60
TOLERANCE = 1e-11  # of the log likelihood


def fit_multinomial_genes(
    x: np.ndarray, y: np.ndarray, genes: np.ndarray, sparse: np.ndarray, threads: int = 1
) -> GeneTests:
    """Each gene's log odds ratio for each level of y after the first, and their joint test."""
    return _fit_genes(x, y, genes, sparse, False, threads)


def fit_ordinal_genes(
    x: np.ndarray, y: np.ndarray, genes: np.ndarray, sparse: np.ndarray, threads: int = 1
) -> GeneTests:
    """Each gene's log odds ratio of a higher level, whichever level is the cut."""
    return _fit_genes(x, y, genes, sparse, True, threads)


def _fit_genes(
    x: np.ndarray, y: np.ndarray, genes: np.ndarray, sparse: np.ndarray, ordered: bool, threads: int
) -> GeneTests:
    """Wald's test; or where `sparse` says, or a fit separates, a penalised likelihood ratio."""
    level = np.unique(y, return_inverse=True)[1]
    n, m, shares = len(y), int(level.max()), np.bincount(level) / len(y)
    slopes = span(x - x.mean(axis=0)).T * np.sqrt(n)
    with_intercept = np.vstack([np.ones(n), slopes])
    xt = np.ascontiguousarray(slopes if ordered else with_intercept)
    if ordered:
        null = np.append(special.logit(np.cumsum(shares)[:-1]), np.zeros(len(xt)))
        own = np.array([len(null)])
    else:
        null, own = np.zeros(m * len(xt)), np.arange(1, m + 1) * (len(xt) + 1) - 1
    precision, information = np.full(len(null), NUISANCE_PRECISION), np.zeros((len(null),) * 2)
    at_null = _maximise(xt, level, ordered, null, precision, np.empty((m + 4, n)), information)
    if np.isnan(at_null):
        raise FloatingPointError("the model without a gene did not converge")
    start = np.insert(null, own - np.arange(len(own)), 0.0)

    def fit(rows: slice) -> GeneTests:
        g = glm.Predictors(genes[rows], with_intercept)
        usual = glm.ORDINAL if ordered else glm.MULTINOMIAL
        method = np.where(g.aliased, ALIASED, np.where(sparse[rows], PENALISED, usual))
        beta, value = np.full((len(method), len(own)), np.nan), np.zeros(len(method))
        covariance = np.tile(np.eye(len(own)), (len(method), 1, 1))
        design, work = np.vstack([xt, y]), np.empty((m + 4, n))
        outputs = method, beta, covariance, value
        _fit_each(design, level, ordered, g.rest, g.scale, start, own, work, *outputs)
        wald = np.einsum("ij,ij->i", beta, np.linalg.solve(covariance, beta[:, :, None])[:, :, 0])
        statistic = np.where(method == PENALISED, np.maximum(2 * (value - at_null), 0), wald)
        error = np.sqrt(np.einsum("ijj->ij", covariance)) + 0 * beta
        scale = g.scale[:, None]
        return GeneTests(beta / scale, error / scale, special.chdtrc(len(own), statistic), method)

    return glm.in_chunks(fit, genes, threads)


@kernel
def _fit_each(
    xt: np.ndarray,
    y: np.ndarray,
    ordered: bool,
    genes: np.ndarray,
    scale: np.ndarray,
    start: np.ndarray,
    own: np.ndarray,
    work: np.ndarray,
    method: np.ndarray,
    effects: np.ndarray,
    covariance: np.ndarray,
    value: np.ndarray,
) -> None:
    """Fit each gene from `start`. `own` are the places of the gene's coefficients."""
    size = len(start)
    beta, precision, row = np.empty(size), np.empty(size), np.empty(size)
    information = np.zeros((size, size))
    for g in range(len(genes)):
        if method[g] == ALIASED:
            continue
        for i in range(len(y)):
            xt[len(xt) - 1, i] = genes[g, i] / scale[g]
        while method[g] != UNCONVERGED:
            assign(beta, start)
            for j in range(size):
                precision[j] = NUISANCE_PRECISION
            for j in own:
                precision[j] = (method[g] == PENALISED) / (SPARSE_PRIOR_SD * scale[g]) ** 2
            value[g] = _maximise(xt, y, ordered, beta, precision, work, information)
            is_sound = not np.isnan(value[g])
            for j in own:
                is_sound &= method[g] == PENALISED or abs(beta[j]) < LARGEST_EFFECT * scale[g]
            if is_sound:
                break
            method[g] = UNCONVERGED if method[g] == PENALISED else PENALISED
        if method[g] == UNCONVERGED:
            continue
        for a in range(len(own)):
            effects[g, a], covariance[g, a, a] = beta[own[a]], 0.0
        for j in range(own[0], size):
            inverse_row(information, j, row)
            for a in range(len(own)):
                for b in range(len(own)):
                    if own[a] <= j and own[b] <= j:
                        covariance[g, a, b] += row[own[a]] * row[own[b]]


@_vector_kernel
def _maximise(
    xt: np.ndarray,
    y: np.ndarray,
    ordered: bool,
    beta: np.ndarray,
    precision: np.ndarray,
    work: np.ndarray,
    information: np.ndarray,
) -> float:
    """Newton's method, under normal priors of these precisions.

    Returns the log posterior, or NaN, and leaves its information's Cholesky factor.
    """
    size = len(beta)
    slope, step, best = np.empty(size), np.zeros(size), -np.inf
    for _ in range(MOST_STEPS):
        if ordered:
            value = _ordinal(xt, y, beta, work, slope, information)
        else:
            value = _multinomial(xt, y, beta, work, slope, information)
        for j in range(size):
            value -= 0.5 * precision[j] * beta[j] ** 2
            slope[j] -= precision[j] * beta[j]
            information[j, j] += precision[j]
        if not (value > best - 1e-7 and cholesky(information, information, size)):
            for j in range(size):
                step[j] /= 2
                beta[j] -= step[j]
            continue
        best = value
        assign(step, slope)
        solve_factored(information, step, size)
        for j in range(size):
            beta[j] += step[j]
        if dot(step, slope) < TOLERANCE:
            return value
    return np.nan


@kernel(inline="always")
def _bounded_exp(value: float) -> float:
    return vector_exp(min(max(value, -LARGEST_LOG_ODDS), LARGEST_LOG_ODDS))


@kernel(inline="always")
def _sum_of_logs(values: np.ndarray) -> float:
    total, product = 0.0, 1.0
    for value in values:
        total, product = gather(total, product, max(value, 1e-100))
    return total + np.log(product)


@_vector_kernel
def _multinomial(
    xt: np.ndarray,
    y: np.ndarray,
    beta: np.ndarray,
    work: np.ndarray,
    slope: np.ndarray,
    information: np.ndarray,
) -> float:
    """The log likelihood. Fills its gradient, and the lower triangle of its information."""
    (p, n), m = xt.shape, len(work) - 4
    chance, total, weight, scratch = work[m], work[m + 1], work[m + 2], work[m + 3]
    block = np.empty((p, p))
    for i in range(n):
        total[i] = chance[i] = 1.0
    for a in range(m):
        odds = work[a]
        combine(xt, beta[a * p : (a + 1) * p], odds)
        for i in range(n):
            odds[i] = _bounded_exp(odds[i])
            total[i] += odds[i]
            chance[i] = odds[i] if y[i] == a + 1 else chance[i]
    for i in range(n):
        total[i] = 1 / total[i]
        chance[i] *= total[i]
    for a in range(m):
        first = work[a]
        for i in range(n):
            first[i] *= total[i]
            weight[i] = (y[i] == a + 1) - first[i]
        products(xt, weight, p, slope[a * p : (a + 1) * p])
        for b in range(a + 1):
            second = work[b]
            for i in range(n):
                weight[i] = first[i] * ((a == b) - second[i])
            weighted_cross(xt, weight, block, scratch, FROM_THE_TOP)
            for j in range(p):
                for k in range(p):
                    information[a * p + j, b * p + k] = block[max(j, k), min(j, k)]
    return _sum_of_logs(chance)


@_vector_kernel
def _ordinal(
    xt: np.ndarray,
    y: np.ndarray,
    beta: np.ndarray,
    work: np.ndarray,
    slope: np.ndarray,
    information: np.ndarray,
) -> float:
    """As `_multinomial`, for P(y ≤ k) = expit(threshold k − x · slopes)."""
    (p, n), m = xt.shape, len(work) - 4
    upper, lower, chance, weight, scratch = work[0], work[1], work[2], work[3], work[4]
    cuts = np.empty(m + 2)
    cuts[0], cuts[m + 1] = -2 * LARGEST_LOG_ODDS, 2 * LARGEST_LOG_ODDS
    assign(cuts[1:], beta[:m])
    block, column, sums = np.empty((p, p)), np.empty(p), np.zeros((m + 2, 3))
    combine(xt, beta[m:], scratch)
    for i in range(n):
        upper[i], lower[i] = scratch[i] - cuts[y[i] + 1], scratch[i] - cuts[y[i]]
    for i in range(n):
        upper[i], lower[i] = 1 / (1 + _bounded_exp(upper[i])), 1 / (1 + _bounded_exp(lower[i]))
        chance[i] = max(upper[i] - lower[i], 1e-100)
        scratch[i] = upper[i] + lower[i] - 1
        # From here on, the densities at the two thresholds.
        upper[i], lower[i] = upper[i] * (1 - upper[i]), lower[i] * (1 - lower[i])
        weight[i] = upper[i] + lower[i]
    for i in range(n):
        up, down = upper[i] / chance[i], lower[i] / chance[i]
        sums[y[i] + 1, 0] += up
        sums[y[i], 0] -= down
        sums[y[i] + 1, 1] += upper[i] + up * down
        sums[y[i], 1] += lower[i] + up * down
        sums[y[i], 2] -= up * down
    products(xt, scratch, p, slope[m:])
    weighted_cross(xt, weight, block, scratch, FROM_THE_TOP)
    for j in range(p):
        assign(information[m + j, m:], block[j, : j + 1])
    for k in range(m):
        slope[k] = sums[k + 1, 0]
        for j in range(k + 1):
            information[k, j] = sums[k + 1, 1] if j == k else sums[k, 2] if j == k - 1 else 0.0
        for i in range(n):
            weight[i] = -upper[i] * (y[i] == k) - lower[i] * (y[i] == k + 1)
        products(xt, weight, p, column)
        for j in range(p):
            information[m + j, k] = column[j]
    return _sum_of_logs(chance)
