"""The default model's residual SD for each pathway."""

import numpy as np

from q2_strain.runtime.compiled import kernel
from q2_strain.stats.loops import add_rows
from q2_strain.stats.pathways.model import NOISE_DF
from q2_strain.stats.pathways.products import Products, pathway_sums, squares_less_pathway_effects
from q2_strain.stats.pathways.updates import log_prior


@kernel
def draw_weights(
    plain: Products,
    sizes: np.ndarray,
    beta: np.ndarray,
    u: np.ndarray,
    s: np.ndarray,
    scales: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw each pathway's precision, then sigma given those. Returns precision * sigma^2.

    The halves of a sweep move sigma with the weights held, which alone would mix slowly.
    """
    q, n_pathways = u.shape
    level = s.copy()
    add_rows(plain.x, beta, level)
    sums, with_y = pathway_sums(plain, level), np.dot(plain.y, level)
    squares = squares_less_pathway_effects(plain, u)
    precision = np.empty(n_pathways)
    for k in range(n_pathways):
        total = squares[k] - 2 * with_y[k] + sums[q, k]
        for j in range(q):
            total += 2 * u[j, k] * sums[j, k]
        rate = (NOISE_DF * scales[0] ** 2 + max(total, 0.0)) / 2
        precision[k] = rng.standard_gamma((NOISE_DF + sizes[k]) / 2) / rate

    # Exact under a flat prior on sigma, so only its real prior decides the Metropolis step.
    gamma = rng.standard_gamma((NOISE_DF * n_pathways + 1) / 2)
    sigma = np.sqrt(2 * gamma / (NOISE_DF * precision.sum()))
    gain = log_prior(plain, 0, sigma) - log_prior(plain, 0, scales[0])
    if gain > -rng.standard_exponential():
        scales[0] = sigma
    for k in range(n_pathways):
        precision[k] *= scales[0] ** 2
    return precision
