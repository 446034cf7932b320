"""The updates that both halves of a sweep make, and with them every prior."""

from typing import Any

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel
from q2_strain.stats.cholesky import cholesky, draw_normal, solve_lower
from q2_strain.stats.pathways.model import EFFECT, MIN_SIGMA, SHIFT, SHIFT_SCALE
from q2_strain.stats.pathways.products import Products
from q2_strain.stats.slice_sampler import slice_sample

_PRIOR_VARIANCE = 2.5**2  # every t prior has this squared scale
_WIDTHS = 30  # the most that a slice steps out to


@kernel(inline="always")
def update_scale(
    log_density: Any,
    context: Any,
    scales: np.ndarray,
    index: int,
    widths: np.ndarray,
    tuning: bool,
    rng: np.random.Generator,
) -> None:
    """On the SD's own scale, where a posterior with its mass against 0 has no long tail."""
    start = scales[index]
    drawn = slice_sample(log_density, (scales, index, context), start, widths[index], _WIDTHS, rng)
    scales[index] = drawn
    if tuning:  # a running mean of four jumps, which is about the width of a slice
        widths[index] = 0.9 * widths[index] + 0.1 * 4 * abs(drawn - start)


@inner_kernel(fastmath=False)
def log_prior(data: Products, index: int, sd: float) -> float:
    if sd <= (MIN_SIGMA if index == 0 else 0.0):
        return -np.inf
    if index == data.first_term + EFFECT:
        return -data.shrinkage_rate * sd
    df = 3.0 if index == 0 else 5.0
    return -(df + 1) / 2 * np.log1p(sd * sd / (df * _PRIOR_VARIANCE))


@kernel
def draw_coefficients(
    data: Products,
    precision: np.ndarray,
    score: np.ndarray,
    beta: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Add beta's prior to the likelihood's precision, a lower triangle, and score; and draw it."""
    p = len(beta)
    # The intercept's t(3) prior is a normal whose precision is Gamma(2): two exponentials.
    gamma = rng.standard_exponential() + rng.standard_exponential()
    precision[0, 0] += 2 * gamma / (3 * _PRIOR_VARIANCE + beta[0] ** 2)
    for a in range(1, p):
        if a == SHIFT and data.has_shift:  # a Cauchy's precision is one exponential
            precision[a, a] += 2 * rng.standard_exponential() / (SHIFT_SCALE**2 + beta[a] ** 2)
        else:
            precision[a, a] += 1.0
    score[1] += 1.0  # the slope's prior mean
    if cholesky(precision, precision, p):
        solve_lower(precision, score, p)
        draw_normal(rng, precision, score, beta)
