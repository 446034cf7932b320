"""Metropolis steps under the exact likelihood of a binary outcome.

Where outcomes are all but certain, the Pólya-Gamma weights pin the log odds far more tightly than
the outcomes do, and Gibbs steps crawl. These steps ignore the weights, and so travel.
"""

import math

import numpy as np

from q2_strain.runtime.compiled import kernel, subroutine
from q2_strain.stats.loops import add_rows, gather
from q2_strain.stats.pglmm.marginal import GROUP, RATIO, Model, prior_sd
from q2_strain.stats.pglmm.problem import Problem

_LOPSIDED = 0.1


def shift_steps(problem: Problem) -> np.ndarray:
    """A step for the intercept or a group if it has few cases or few controls, and otherwise 0."""
    sizes, cases = problem.design.sum(axis=0), problem.outcome @ problem.design
    sizes[1 : problem.n_fixed] = cases[1 : problem.n_fixed] = 0
    fewer = np.minimum(cases, sizes - cases)
    if not problem.is_binary:
        return np.zeros(len(sizes))
    return np.where(fewer < _LOPSIDED * sizes, 2.3 / np.sqrt(fewer + 1.5), 0.0)


@kernel(inline="always")
def two_humped(rng: np.random.Generator) -> float:
    """A symmetric step that is seldom small, and so mixes faster than a normal one."""
    return (0.95 if rng.random() < 0.5 else -0.95) + 0.31 * rng.standard_normal()


@subroutine(allocates=True)
def _try(
    rng: np.random.Generator,
    model: Model,
    state: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    change: np.ndarray,
    growth: float,
    gain: float,
) -> bool:
    """Add `change` to the coefficients, and scale the effects and their SD by 1 + `growth`.

    `gain` is the log Jacobian.
    """
    scales, coefficients, effects, log_odds = state
    gain -= growth * (1.0 + 0.5 * growth) * (scales[RATIO] / model.priors.phylo_scale) ** 2
    for a in range(change.size):
        sd = prior_sd(a, model.n_fixed, model.priors, scales[GROUP])
        gain -= change[a] * (coefficients[a] + 0.5 * change[a]) / (sd * sd)
    moved = np.empty(effects.size)
    for i in range(moved.size):
        moved[i] = growth * effects[i]
    add_rows(model.design, change, moved)
    outcome, product = model.outcome, 1.0
    for i in range(moved.size):
        if moved[i]:
            sign = 1.0 - 2.0 * outcome[i]
            before, after = sign * log_odds[i], sign * (log_odds[i] + moved[i])
            gain, product = gather(
                gain, product, (1.0 + math.exp(before)) / (1.0 + math.exp(after))
            )
    if not gain + math.log(product) > -rng.standard_exponential():
        return False
    scales[RATIO] *= 1.0 + growth
    for a in range(change.size):
        coefficients[a] += change[a]
    for i in range(moved.size):
        effects[i] *= 1.0 + growth
        log_odds[i] += moved[i]
    return True


@kernel(inline="always")
def shift(
    rng: np.random.Generator,
    model: Model,
    state: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    column: int,
) -> None:
    """Move one coefficient. `state` is the scales, coefficients, effects and log odds."""
    change = np.zeros(model.shift_steps.size)
    change[column] = model.shift_steps[column] * two_humped(rng)
    _try(rng, model, state, change, 0.0, 0.0)


@kernel(inline="always")
def stretch(
    rng: np.random.Generator,
    model: Model,
    state: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    step: float,
    with_coefficients: bool,
) -> bool:
    """Scale sigma_phylo together with the effects, and perhaps the coefficients."""
    _, coefficients, effects, _ = state
    gain = step * two_humped(rng)
    growth = math.expm1(gain)
    change = np.zeros(coefficients.size)
    if with_coefficients:
        gain *= 1 + coefficients.size
        for a in range(change.size):
            change[a] = growth * coefficients[a]
    else:  # the intercept holds the mean log odds still
        for i in range(effects.size):
            change[0] -= growth * effects[i] / effects.size
    return _try(rng, model, state, change, growth, gain)
