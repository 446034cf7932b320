"""The first half of a sweep: given the sample effects, the pathways are independent."""

from typing import Any

import numpy as np

from q2_strain.stats.compiled import kernel
from q2_strain.stats.pathways.elimination import draw_eliminated, eliminate
from q2_strain.stats.pathways.products import REORDER_SUMS, Products
from q2_strain.stats.pathways.updates import draw_coefficients, sum_of_logs, tuned, update_scale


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
            squares += beta[a] * data.xx[a, b] * beta[b]
        for j in range(q):
            for k in range(n_pathways):
                z_residual[j, k] -= data.zx[j, a, k] * beta[a]
    context = (data, z_residual, squares, np.empty((q, q + 1, n_pathways)))
    for index in range(len(scales)):
        if index == 0 or index >= data.first_term:
            jump = update_scale(
                _pathway_likelihood, context, data, scales, index, widths[index], rng
            )
            if tuning:
                widths[index] = tuned(widths[index], jump)


@kernel(fastmath=REORDER_SUMS)
def _pathway_likelihood(scales: np.ndarray, context: Any) -> float:
    data, z_residual, squares, batch = context
    _eliminate_pathways(data, scales, z_residual, batch)
    q, n_pathways = z_residual.shape
    log_determinant = 0.0
    for j in range(q):
        ratio = (scales[data.first_term + data.term_of[j]] / scales[0]) ** 2
        for k in range(n_pathways):
            squares -= batch[j, q, k] ** 2 / batch[j, j, k]
        log_determinant += sum_of_logs(batch[j, j], ratio)
    return -data.n_values * np.log(scales[0]) - (log_determinant + squares / scales[0] ** 2) / 2


@kernel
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


@kernel(fastmath=REORDER_SUMS)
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
    system, scaled = np.empty((p, p + 1, 1)), np.empty((q, n_pathways))
    for a in range(p):
        for j in range(q):
            for k in range(n_pathways):
                scaled[j, k] = batch[j, q + a, k] / batch[j, j, k]
        for b in range(a, p + 1):
            total = data.xx[a, b] if b < p else xr[a]
            for j in range(q):
                for k in range(n_pathways):
                    total -= scaled[j, k] * batch[j, q + b, k]
            system[a, b, 0] = total / scales[0] ** 2
    draw_coefficients(system, beta, rng)
    for j in range(q):
        for a in range(p):
            for k in range(n_pathways):
                batch[j, q + p, k] -= batch[j, q + a, k] * beta[a]
    draw_eliminated(batch, scales[0], rng, u)
