"""The second half of a sweep: given the pathway effects, the samples are independent."""

from typing import Any

import numpy as np

from q2_strain.stats.compiled import kernel
from q2_strain.stats.pathways.products import (
    REORDER_SUMS,
    Products,
    pathway_sums,
    squares_less_pathway_effects,
)
from q2_strain.stats.pathways.updates import draw_coefficients, sum_of_logs, tuned, update_scale


@kernel(fastmath=REORDER_SUMS)
def update_samples(
    data: Products,
    u: np.ndarray,
    beta: np.ndarray,
    scales: np.ndarray,
    widths: np.ndarray,
    tuning: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Update sigma, sd_sample and beta with the sample effects integrated out; draw those."""
    p, n_samples = data.x.shape
    means, within = _sample_means(data, u)
    context = (data, _less_fixed(data, means, beta), within, np.empty(n_samples))
    for index in range(2):
        slot = index or len(scales)
        jump = update_scale(_sample_likelihood, context, data, scales, index, widths[slot], rng)
        if tuning:
            widths[slot] = tuned(widths[slot], jump)

    weights, system = np.empty(n_samples), np.empty((p, p + 1, 1))
    for i in range(n_samples):
        weights[i] = 1 / (scales[1] ** 2 + scales[0] ** 2 / data.counts[i])
    for a in range(p):
        for b in range(a, p + 1):
            other, total = data.x[b] if b < p else means, 0.0
            for i in range(n_samples):
                total += weights[i] * data.x[a, i] * other[i]
            system[a, b, 0] = total
    draw_coefficients(system, beta, rng)

    effects = _less_fixed(data, means, beta)
    for i in range(n_samples):
        share = scales[1] ** 2 * weights[i]
        spread = scales[0] * np.sqrt(share / data.counts[i])
        effects[i] = share * effects[i] + spread * rng.standard_normal()
    return effects


@kernel(fastmath=REORDER_SUMS)
def _sample_likelihood(scales: np.ndarray, context: Any) -> float:
    data, residual, squares, inflation = context
    counts, ratio = data.counts, (scales[1] / scales[0]) ** 2
    for i in range(len(counts)):
        inflation[i] = 1 + counts[i] * ratio
        squares += counts[i] * residual[i] ** 2 / inflation[i]
    log_determinant = sum_of_logs(inflation, 1.0)
    return -data.n_values * np.log(scales[0]) - (log_determinant + squares / scales[0] ** 2) / 2


@kernel(fastmath=REORDER_SUMS)
def _sample_means(data: Products, u: np.ndarray) -> tuple[np.ndarray, float]:
    """Of y less the pathway effects: each sample's mean, and the sum of squares about those."""
    q, n_pathways = u.shape
    means, within = data.sample_sums.copy(), squares_less_pathway_effects(data, u).sum()
    scaled = u.copy()
    for j in range(q):
        for k in range(n_pathways):
            scaled[j, k] *= data.weights[k]
    totals = np.dot(scaled, data.seen)
    for j in range(q):
        for i in range(len(means)):
            means[i] -= data.z[j, i] * totals[j, i]
    for i in range(len(means)):
        means[i] /= data.counts[i]
        within -= data.counts[i] * means[i] ** 2
    return means, within


@kernel
def _less_fixed(data: Products, means: np.ndarray, beta: np.ndarray) -> np.ndarray:
    residual = means.copy()
    for a in range(len(beta)):
        for i in range(len(means)):
            residual[i] -= data.x[a, i] * beta[a]
    return residual


@kernel(fastmath=REORDER_SUMS)
def without_sample_effects(data: Products, s: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """z'r for each pathway, x'r and r'r, where r is y less the sample effects."""
    zr, xr, rr = data.zy.copy(), data.xy.copy(), data.yy.sum()
    sums = pathway_sums(data, s)
    for j in range(len(zr)):
        for k in range(zr.shape[1]):
            zr[j, k] -= data.weights[k] * sums[j, k]
    for a in range(len(xr)):
        total = 0.0
        for i in range(len(s)):
            total += data.x[a, i] * data.counts[i] * s[i]
        xr[a] -= total
    for i in range(len(s)):
        rr += s[i] * (data.counts[i] * s[i] - 2 * data.sample_sums[i])
    return zr, xr, rr
