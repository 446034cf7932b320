"""The first half of a sweep: given the sample effects, the pathways are independent."""

from typing import Any

import numpy as np

from q2_strain.runtime.compiled import VECTORISED, inner_kernel, kernel
from q2_strain.stats.loops import gather
from q2_strain.stats.pathways.elimination import draw_eliminated, eliminate
from q2_strain.stats.pathways.products import Products
from q2_strain.stats.pathways.updates import draw_coefficients, log_prior, update_scale


@kernel
def update_pathway_scales(
    data: Products,
    zr: np.ndarray,
    xr: np.ndarray,
    rr: float,
    beta: np.ndarray,
    scales: np.ndarray,
    widths: np.ndarray,
    tuning: bool,
    rng: np.random.Generator,
) -> None:
    """Update sigma and each term's SD given beta, with the pathway effects integrated out."""
    q, p, n_pathways = data.zx.shape
    z_residual, squares = zr.copy(), rr
    for a in range(p):
        squares -= 2 * beta[a] * xr[a]
        for b in range(p):
            squares += beta[a] * data.xx[max(a, b), min(a, b)] * beta[b]
        for j in range(q):
            for k in range(n_pathways):
                z_residual[j, k] -= data.zx[j, a, k] * beta[a]
    context = (data, z_residual, squares, np.empty((q, q + 1, n_pathways)))
    for index in range(len(scales)):
        if index == 0 or index >= data.first_term:
            update_scale(_pathway_density, context, scales, index, widths, tuning, rng)


@inner_kernel
def _pathway_density(sd: float, state: Any) -> float:
    scales, index, (data, z_residual, squares, batch) = state
    density, product = log_prior(data, index, sd), 1.0
    if density == -np.inf:
        return density
    scales[index] = sd
    _eliminate_pathways(data, scales, z_residual, batch)
    q, n_pathways = z_residual.shape
    log_determinant = 0.0
    for j in range(q):
        ratio = (scales[data.first_term + data.term_of[j]] / scales[0]) ** 2
        for k in range(n_pathways):
            squares -= batch[j, q, k] ** 2 / batch[j, j, k]
        for k in range(n_pathways):
            log_determinant, product = gather(log_determinant, product, batch[j, j, k] * ratio)
    log_determinant += np.log(product)
    density -= data.n_values * np.log(scales[0])
    return density - (log_determinant + squares / scales[0] ** 2) / 2


@inner_kernel
def _eliminate_pathways(
    data: Products, scales: np.ndarray, last: np.ndarray, batch: np.ndarray
) -> None:
    """Set each pathway's precision (times sigma^2) and last right-hand side, and eliminate."""
    q, width, n_pathways = batch.shape
    for j in range(q):
        prior = (scales[0] / scales[data.first_term + data.term_of[j]]) ** 2
        for k in range(n_pathways):
            batch[j, j, k] = data.zz[j, j, k] + prior
        for column in range(j + 1, q):
            for k in range(n_pathways):
                batch[j, column, k] = data.zz[j, column, k]
        for k in range(n_pathways):
            batch[j, width - 1, k] = last[j, k]
    eliminate(batch)


@kernel(fastmath=VECTORISED)
def draw_pathway_effects(
    data: Products,
    zr: np.ndarray,
    xr: np.ndarray,
    scales: np.ndarray,
    beta: np.ndarray,
    u: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw beta with the pathway effects integrated out, then those effects."""
    q, p, n_pathways = data.zx.shape
    batch = np.empty((q, q + p + 1, n_pathways))
    for j in range(q):
        for a in range(p):
            for k in range(n_pathways):
                batch[j, q + a, k] = data.zx[j, a, k]
    _eliminate_pathways(data, scales, zr, batch)
    precision, score, scaled = np.empty((p, p)), np.empty(p), np.empty((q, n_pathways))
    for a in range(p):
        for j in range(q):
            for k in range(n_pathways):
                scaled[j, k] = batch[j, q + a, k] / batch[j, j, k]
        for b in range(a, p + 1):
            total = data.xx[b, a] if b < p else xr[a]
            for j in range(q):
                for k in range(n_pathways):
                    total -= scaled[j, k] * batch[j, q + b, k]
            (precision[b] if b < p else score)[a] = total / scales[0] ** 2
    draw_coefficients(data, precision, score, beta, rng)
    for j in range(q):
        for a in range(p):
            for k in range(n_pathways):
                batch[j, q + p, k] -= batch[j, q + a, k] * beta[a]
    draw_eliminated(batch, scales[0], rng, u)
