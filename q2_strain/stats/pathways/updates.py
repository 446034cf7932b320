"""The updates that both halves of a sweep make, and with them every prior."""

from typing import Any

import numpy as np

from q2_strain.stats.compiled import kernel
from q2_strain.stats.pathways.elimination import draw_eliminated, eliminate
from q2_strain.stats.pathways.model import EFFECT, MIN_SIGMA
from q2_strain.stats.pathways.products import Products

_PRIOR_VARIANCE = 2.5**2  # every t prior has this squared scale
_MAX_STEPS_OUT = 30


@kernel(inline="always")
def update_scale(
    log_likelihood: Any,
    context: Any,
    data: Products,
    scales: np.ndarray,
    index: int,
    width: float,
    rng: np.random.Generator,
) -> float:
    """Update scales[index] by stepping out and shrinking (Neal 2003). Returns how far it moved.

    On the SD's own scale, where a posterior with its mass against 0 has no long tail.
    """
    start = scales[index]
    level = log_likelihood(scales, context) + log_prior(data, index, start)
    level -= rng.standard_exponential()
    left = start - width * rng.random()
    right = left + width
    left_steps = int(_MAX_STEPS_OUT * rng.random())
    right_steps = _MAX_STEPS_OUT - 1 - left_steps
    floor = MIN_SIGMA if index == 0 else 0.0
    while right - left > 1e-14 * start:
        trial = (
            left if left_steps else right if right_steps else left + (right - left) * rng.random()
        )
        scales[index] = trial
        inside = (
            trial > floor
            and log_likelihood(scales, context) + log_prior(data, index, trial) > level
        )
        if left_steps:
            left, left_steps = (left - width, left_steps - 1) if inside else (left, 0)
        elif right_steps:
            right, right_steps = (right + width, right_steps - 1) if inside else (right, 0)
        elif inside:
            return abs(trial - start)
        elif trial < start:
            left = trial
        else:
            right = trial
    scales[index] = start
    return 0.0


@kernel
def tuned(width: float, jump: float) -> float:
    """A running mean of four jumps, which is about the width of a slice."""
    return 0.9 * width + 0.1 * 4 * jump


@kernel
def log_prior(data: Products, index: int, sd: float) -> float:
    if index == data.first_term + EFFECT:
        return -data.shrinkage_rate * sd
    df = 3.0 if index == 0 else 5.0
    return -(df + 1) / 2 * np.log1p(sd * sd / (df * _PRIOR_VARIANCE))


@kernel
def sum_of_logs(values: np.ndarray, factor: float) -> float:
    """Of values * factor, each at least 1. A logarithm apiece would be most of a sweep's cost."""
    total, product = 0.0, 1.0
    for value in values:
        product *= value * factor
        if product > 1e200:
            total, product = total + np.log(product), 1.0
    return total + np.log(product)


@kernel
def draw_coefficients(system: np.ndarray, beta: np.ndarray, rng: np.random.Generator) -> None:
    """Add beta's prior to the likelihood's [precision | shift], and draw it."""
    p = len(beta)
    # The intercept's t(3) prior is a normal whose precision is Gamma(2): two exponentials.
    gamma = rng.standard_exponential() + rng.standard_exponential()
    system[0, 0, 0] += 2 * gamma / (3 * _PRIOR_VARIANCE + beta[0] ** 2)
    for a in range(1, p):
        system[a, a, 0] += 1.0
    system[1, p, 0] += 1.0  # the slope's prior mean
    eliminate(system)
    drawn = np.empty((p, 1))
    draw_eliminated(system, 1.0, rng, drawn)
    for a in range(p):
        beta[a] = drawn[a, 0]
