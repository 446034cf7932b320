"""Logistic regression by Newton's method, with or without Firth's penalty.

Kernels take the design transposed (terms × samples), so that every inner loop runs over samples.
"""

from dataclasses import dataclass

import numpy as np

from q2_strain.runtime.compiled import VECTORISED, inner_kernel, kernel
from q2_strain.stats.cholesky import cholesky, inverse_row, solve_factored
from q2_strain.stats.loops import (
    FROM_THE_TOP,
    combine,
    gather,
    products,
    vector_exp,
    weighted_cross,
)

_vector_kernel = kernel(fastmath=VECTORISED)

LARGEST_LOG_ODDS = 40.0
# Separation moves the log odds by about one a step for ever, so it shows as running out of steps.
MOST_STEPS = 25
MOST_FIRTH_STEPS = 200
LARGEST_STEP = 4.0
TOLERANCE = 5e-7
FEWEST_WORTH_KEEPING = 7


@dataclass(frozen=True)
class LogisticFit:
    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood: float  # with the penalty, if Firth's
    converged: bool  # without the penalty, false if the data separate


def fit_logistic(x: np.ndarray, y: np.ndarray, *, firth: bool = False) -> LogisticFit:
    """`x` is samples × terms, of full rank."""
    xt, to_original = orthogonalise(x)
    y = np.array(y, dtype=float)
    beta = np.zeros(len(xt))
    work, information = workspace(xt), np.zeros((len(xt), len(xt)))
    if firth:
        value = maximise_firth(xt, y, beta, len(xt), work, information)
        converged = not np.isnan(value)
    else:
        converged = maximise(xt, y, beta, 0, work, information, 0.0)
        residuals_and_weights(xt, y, beta, work)
        value = log_likelihood(work[0])
    covariance = np.linalg.pinv(np.tril(information) + np.tril(information, -1).T, hermitian=True)
    return LogisticFit(
        to_original @ beta, to_original @ covariance @ to_original.T, value, converged
    )


def fitted_probabilities(
    x: np.ndarray, y: np.ndarray, offset: np.ndarray, precision: float
) -> np.ndarray:
    """Under a normal prior of this precision on each coefficient, so x may be of any rank."""
    xt, y = np.ascontiguousarray(np.vstack([x.T, offset])), np.array(y, dtype=float)
    beta, work = np.append(np.zeros(x.shape[1]), 1.0), workspace(xt)
    maximise(xt, y, beta, 0, work, np.zeros((x.shape[1], x.shape[1])), precision)
    residuals_and_weights(xt, y, beta, work)
    return y - work[0]


def orthogonalise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthogonal rows of unit mean square that span `x`, and the map back to its coefficients.

    In this basis no column's unit affects a step, a tolerance or the conditioning.
    """
    q, r = np.linalg.qr(x)
    scale = np.sqrt(len(x))
    return np.ascontiguousarray(q.T * scale), np.linalg.inv(r) * scale


def workspace(xt: np.ndarray) -> np.ndarray:
    """Rows for residuals, weights, and two scratch vectors."""
    return np.empty((4, xt.shape[1]))


@_vector_kernel
def maximise(
    xt: np.ndarray,
    y: np.ndarray,
    beta: np.ndarray,
    known: int,
    work: np.ndarray,
    information: np.ndarray,
    precision: float,
) -> bool:
    """Move `beta` to the maximum likelihood, and leave its information in the lower triangle.

    The first `known` rows of `information` come filled at the start. They change little, so
    if many, they are only renewed near the end, or if convergence is slow. Terms past the size of
    `information` are held still, and the others have a normal prior of this `precision`.
    """
    terms = len(information)
    step, factor = np.empty(terms), np.empty((terms, terms))
    size = 1.0
    for iteration in range(MOST_STEPS):
        exact = known < FEWEST_WORTH_KEEPING or size < 40 * TOLERANCE or iteration > 4
        residuals_and_weights(xt, y, beta, work)
        weighted_cross(xt[:terms], work[1], information, work[2], 0 if exact else known)
        products(xt, work[0], terms, step)
        for j in range(terms):
            information[j, j] += precision
            step[j] -= precision * beta[j]
        if not cholesky(information, factor, terms):
            if exact:
                return False
            known = 0
            continue
        solve_factored(factor, step, terms)
        size = _largest(step, terms)
        for j in range(terms):
            beta[j] += step[j] * min(1.0, LARGEST_STEP / size) if size > 0 else 0.0
        if exact and size < TOLERANCE:
            return True
    return False


@_vector_kernel
def step_from_null(
    xt: np.ndarray,
    y: np.ndarray,
    null: np.ndarray,
    beta: np.ndarray,
    work: np.ndarray,
    information: np.ndarray,
) -> None:
    """Move `beta` from the fit without the last term to near the maximum, with no exponential.

    `null` is that fit's workspace, and `information` comes filled but for its last row.
    """
    terms = len(beta)
    step, factor = np.empty(terms), np.empty((terms, terms))
    weighted_cross(xt, null[1], information, work[2], terms - 1)
    if not cholesky(information, factor, terms):
        return
    products(xt, null[0], terms, step)
    solve_factored(factor, step, terms)
    if _largest(step, terms) > 0.5:
        return
    for j in range(terms):
        beta[j] += step[j]
    # Newton's step takes μ as linear. A second one mends the next two terms of its series.
    change = work[2]
    combine(xt, step, change)
    for i in range(len(y)):
        mu, weight = y[i] - null[0, i], null[1, i]
        change[i] = weight * change[i] ** 2 * (mu - 0.5 + (weight - 1 / 6) * change[i])
    products(xt, change, terms, step)
    solve_factored(factor, step, terms)
    for j in range(terms):
        beta[j] += step[j]


@_vector_kernel
def maximise_firth(
    xt: np.ndarray,
    y: np.ndarray,
    beta: np.ndarray,
    free: int,
    work: np.ndarray,
    information: np.ndarray,
) -> float:
    """Maximise over the first `free` terms, under the whole design's penalty.

    Returns the penalised log likelihood, or NaN if it did not converge.
    """
    terms, n = xt.shape
    step, factor, curvature = np.zeros(terms), np.empty((terms, terms)), np.empty((terms, terms))
    residual, weight, leverage = work[0], work[1], work[3]
    best = -np.inf
    for _ in range(MOST_FIRTH_STEPS):
        residuals_and_weights(xt, y, beta, work)
        weighted_cross(xt, weight, information, work[2], FROM_THE_TOP)
        value = -np.inf
        if cholesky(information, factor, terms):
            value = log_likelihood(residual)
            for j in range(terms):
                value += np.log(factor[j, j])
        if not value > best - 1e-9:
            for j in range(free):
                step[j] /= 2
                beta[j] -= step[j]
            continue
        best = value

        _leverages(xt, weight, factor, leverage, work[2])
        for i in range(n):
            residual[i] += leverage[i] * (0.5 - (y[i] - residual[i]))
            weight[i] *= 1 + leverage[i]
        products(xt, residual, free, step)
        # This is close to the penalised Hessian where the penalty matters: for a rare predictor.
        weighted_cross(xt, weight, curvature, work[2], FROM_THE_TOP)
        cholesky(curvature, factor, free)
        solve_factored(factor, step, free)
        size = _largest(step, free)
        if size < TOLERANCE / 10:
            return value
        for j in range(free):
            step[j] *= min(1.0, LARGEST_STEP / size)
            beta[j] += step[j]
    return np.nan


@inner_kernel
def residuals_and_weights(
    xt: np.ndarray, y: np.ndarray, beta: np.ndarray, work: np.ndarray
) -> None:
    """Put y − μ in `work[0]` and μ (1 − μ) in `work[1]`."""
    residual, weight, eta = work[0], work[1], work[2]
    combine(xt, beta, eta)
    for i in range(len(y)):
        odds_against = vector_exp(min(max(-eta[i], -LARGEST_LOG_ODDS), LARGEST_LOG_ODDS))
        mu = 1 / (1 + odds_against)
        residual[i] = mu * (y[i] * odds_against - (1 - y[i]))
        weight[i] = mu * mu * odds_against


@inner_kernel
def log_likelihood(residual: np.ndarray) -> float:
    """For a 0/1 outcome, whose probability is 1 − |residual|."""
    total, product = 0.0, 1.0
    for value in residual:
        total, product = gather(total, product, max(1 - abs(value), 1e-18))
    return total + np.log(product)


@inner_kernel
def _largest(vector: np.ndarray, size: int) -> float:
    largest = 0.0
    for j in range(size):
        largest = max(largest, abs(vector[j]))
    return largest


@_vector_kernel
def _leverages(
    xt: np.ndarray, weight: np.ndarray, factor: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> None:
    terms = len(xt)
    row = np.empty(terms)
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(terms):
        inverse_row(factor, j, row)
        combine(xt, row[: j + 1], scratch)
        for i in range(len(out)):
            out[i] += weight[i] * scratch[i] * scratch[i]
