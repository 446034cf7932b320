"""The second half of a sweep: given the pathway effects, the samples are independent."""

from typing import Any

import numpy as np

from q2_strain.runtime.compiled import VECTORISED, inner_kernel, kernel
from q2_strain.stats.loops import FROM_THE_TOP, combine, gather, weighted_cross, weighted_dot
from q2_strain.stats.pathways.products import (
    Products,
    pathway_sums,
    squares_less_pathway_effects,
)
from q2_strain.stats.pathways.updates import draw_coefficients, log_prior, update_scale


@kernel(fastmath=VECTORISED)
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
        update_scale(_sample_density, context, scales, index, widths, tuning, rng)

    weights, scratch = np.empty(n_samples), np.empty(n_samples)
    for i in range(n_samples):
        weights[i] = 1 / (scales[1] ** 2 + scales[0] ** 2 / data.counts[i])
    precision, score = np.empty((p, p)), np.empty(p)
    weighted_cross(data.x, weights, precision, scratch, FROM_THE_TOP)
    for a in range(p):
        score[a] = weighted_dot(weights, data.x[a], means)
    draw_coefficients(data, precision, score, beta, rng)

    effects = _less_fixed(data, means, beta)
    for i in range(n_samples):
        share = scales[1] ** 2 * weights[i]
        spread = scales[0] * np.sqrt(share / data.counts[i])
        effects[i] = share * effects[i] + spread * rng.standard_normal()
    return effects


@inner_kernel
def _sample_density(sd: float, state: Any) -> float:
    scales, index, (data, residual, squares, inflation) = state
    density, log_determinant, product = log_prior(data, index, sd), 0.0, 1.0
    if density == -np.inf:
        return density
    scales[index] = sd
    counts, ratio = data.counts, (scales[1] / scales[0]) ** 2
    for i in range(len(counts)):
        inflation[i] = 1 + counts[i] * ratio
        squares += counts[i] * residual[i] ** 2 / inflation[i]
    for i in range(len(counts)):
        log_determinant, product = gather(log_determinant, product, inflation[i])
    log_determinant += np.log(product)
    density -= data.n_values * np.log(scales[0])
    return density - (log_determinant + squares / scales[0] ** 2) / 2


@kernel(fastmath=VECTORISED)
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
    residual = np.empty(len(means))
    combine(data.x, beta, residual)
    for i in range(len(means)):
        residual[i] = means[i] - residual[i]
    return residual


@kernel(fastmath=VECTORISED)
def without_sample_effects(data: Products, s: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """z'r for each pathway, x'r and r'r, where r is y less the sample effects."""
    zr, xr, rr = data.zy.copy(), data.xy.copy(), data.yy.sum()
    sums = pathway_sums(data, s)
    for j in range(len(zr)):
        for k in range(zr.shape[1]):
            zr[j, k] -= data.weights[k] * sums[j, k]
    for a in range(len(xr)):
        xr[a] -= weighted_dot(data.counts, data.x[a], s)
    for i in range(len(s)):
        rr += s[i] * (data.counts[i] * s[i] - 2 * data.sample_sums[i])
    return zr, xr, rr
