"""Logistic regression by Newton's method, with or without Firth's penalty.

Kernels take the design transposed (terms × samples), so that every inner loop runs over samples.
"""

from dataclasses import dataclass

import numpy as np

from q2_strain.stats.compiled import kernel

# Reordered sums and fused multiply-adds let loops vectorise; NaN and infinity keep their meaning.
_vector_kernel = kernel(fastmath={"reassoc", "contract", "nsz", "arcp"})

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
        converged = maximise(xt, y, beta, 0, work, information)
        residuals_and_weights(xt, y, beta, work)
        value = log_likelihood(work[0])
    covariance = np.linalg.pinv(np.tril(information) + np.tril(information, -1).T, hermitian=True)
    return LogisticFit(
        to_original @ beta, to_original @ covariance @ to_original.T, value, converged
    )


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
) -> bool:
    """Move `beta` to the maximum likelihood, and leave its information in the lower triangle.

    The first `known` rows of `information` come filled at the start. They change little, so
    if many, they are only renewed near the end, or if convergence is slow.
    """
    terms = len(beta)
    step, factor = np.empty(terms), np.empty((terms, terms))
    size = 1.0
    for iteration in range(MOST_STEPS):
        exact = known < FEWEST_WORTH_KEEPING or size < 40 * TOLERANCE or iteration > 4
        residuals_and_weights(xt, y, beta, work)
        _cross_products(xt, work[1], 0 if exact else known, information, work[2])
        _products(xt, work[0], terms, step)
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
    _cross_products(xt, null[1], terms - 1, information, work[2])
    if not cholesky(information, factor, terms):
        return
    _products(xt, null[0], terms, step)
    solve_factored(factor, step, terms)
    if _largest(step, terms) > 0.5:
        return
    for j in range(terms):
        beta[j] += step[j]
    # Newton's step takes μ as linear. A second one mends the next two terms of its series.
    change = work[2]
    _combine(xt, step, terms, change)
    for i in range(len(y)):
        mu, weight = y[i] - null[0, i], null[1, i]
        change[i] = weight * change[i] ** 2 * (mu - 0.5 + (weight - 1 / 6) * change[i])
    _products(xt, change, terms, step)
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
        _cross_products(xt, weight, np.intp(0), information, work[2])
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
        _products(xt, residual, free, step)
        # This is close to the penalised Hessian where the penalty matters: for a rare predictor.
        _cross_products(xt, weight, np.intp(0), curvature, work[2])
        cholesky(curvature, factor, free)
        solve_factored(factor, step, free)
        size = _largest(step, free)
        if size < TOLERANCE / 10:
            return value
        for j in range(free):
            step[j] *= min(1.0, LARGEST_STEP / size)
            beta[j] += step[j]
    return np.nan


@kernel(fastmath={"contract"}, forceinline=True)
def vector_exp(x: float) -> float:
    """By a series and six squarings: unlike the C library's, it vectorises.

    The relative error is under 1e-12 up to |x| = 20, 1e-8 up to 40, and 1e-3 up to 100.
    """
    z = x / 64
    z2 = z * z
    z4 = z2 * z2
    low = (1 + z) + z2 * (1 / 2 + z * (1 / 6))
    middle = (1 / 24 + z * (1 / 120)) + z2 * (1 / 720 + z * (1 / 5040))
    high = (1 / 40320 + z * (1 / 362880)) + z2 * (1 / 3628800 + z * (1 / 39916800))
    value = low + z4 * (middle + z4 * high)
    for _ in range(6):
        value *= value
    return value


@_vector_kernel
def residuals_and_weights(
    xt: np.ndarray, y: np.ndarray, beta: np.ndarray, work: np.ndarray
) -> None:
    """Put y − μ in `work[0]` and μ (1 − μ) in `work[1]`."""
    residual, weight, eta = work[0], work[1], work[2]
    _combine(xt, beta, len(beta), eta)
    for i in range(len(y)):
        odds_against = vector_exp(min(max(-eta[i], -LARGEST_LOG_ODDS), LARGEST_LOG_ODDS))
        mu = 1 / (1 + odds_against)
        residual[i] = mu * (y[i] * odds_against - (1 - y[i]))
        weight[i] = mu * mu * odds_against


@_vector_kernel
def log_likelihood(residual: np.ndarray) -> float:
    """For a 0/1 outcome, whose probability is 1 − |residual|."""
    total, product = 0.0, 1.0
    for value in residual:
        product *= max(1 - abs(value), 1e-18)
        if product < 1e-280:
            total, product = total + np.log(product), 1.0
    return total + np.log(product)


@kernel
def cholesky(matrix: np.ndarray, factor: np.ndarray, size: int) -> bool:
    """The lower factor of a leading block. False if it is not clearly positive definite."""
    for j in range(size):
        for k in range(j + 1):
            value = matrix[j, k]
            for m in range(k):
                value -= factor[j, m] * factor[k, m]
            if k < j:
                factor[j, k] = value / factor[k, k]
            elif value > 1e-13 * matrix[j, j]:
                factor[j, j] = np.sqrt(value)
            else:
                return False
    return True


@kernel
def inverse_row(factor: np.ndarray, j: int, row: np.ndarray) -> None:
    """Row j of a lower factor's inverse, up to the diagonal."""
    row[j] = 1 / factor[j, j]
    for k in range(j - 1, -1, -1):
        total = 0.0
        for m in range(k + 1, j + 1):
            total += row[m] * factor[m, k]
        row[k] = -total / factor[k, k]


@kernel
def solve_factored(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    for j in range(size):
        for k in range(j):
            vector[j] -= factor[j, k] * vector[k]
        vector[j] /= factor[j, j]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= factor[k, j] * vector[k]
        vector[j] /= factor[j, j]


@kernel
def _largest(vector: np.ndarray, size: int) -> float:
    largest = 0.0
    for j in range(size):
        largest = max(largest, abs(vector[j]))
    return largest


@_vector_kernel
def _combine(xt: np.ndarray, beta: np.ndarray, terms: int, out: np.ndarray) -> None:
    """The first rows of `xt`, weighted by `beta` and summed. Four a pass saves memory traffic."""
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(0, terms - 3, 4):
        a, b, c, d = beta[j], beta[j + 1], beta[j + 2], beta[j + 3]
        for i in range(len(out)):
            out[i] += a * xt[j, i] + b * xt[j + 1, i] + c * xt[j + 2, i] + d * xt[j + 3, i]
    for j in range(terms - terms % 4, terms):
        a = beta[j]
        for i in range(len(out)):
            out[i] += a * xt[j, i]


@_vector_kernel
def _products(xt: np.ndarray, vector: np.ndarray, terms: int, out: np.ndarray) -> None:
    """The first rows of `xt`, each times `vector`."""
    for j in range(0, terms - 3, 4):
        a = b = c = d = 0.0
        for i in range(len(vector)):
            a += xt[j, i] * vector[i]
            b += xt[j + 1, i] * vector[i]
            c += xt[j + 2, i] * vector[i]
            d += xt[j + 3, i] * vector[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = a, b, c, d
    for j in range(terms - terms % 4, terms):
        a = 0.0
        for i in range(len(vector)):
            a += xt[j, i] * vector[i]
        out[j] = a


@_vector_kernel
def _cross_products(
    xt: np.ndarray, weight: np.ndarray, first: int, out: np.ndarray, scratch: np.ndarray
) -> None:
    """The lower triangle of XᵀWX, from row `first` on."""
    for j in range(first, len(xt)):
        for i in range(len(weight)):
            scratch[i] = weight[i] * xt[j, i]
        _products(xt, scratch, j + 1, out[j])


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
        _combine(xt, row, j + 1, scratch)
        for i in range(len(out)):
            out[i] += weight[i] * scratch[i] * scratch[i]
