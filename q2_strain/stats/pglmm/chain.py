"""One Markov chain: the scales are updated with the effects integrated out, then those drawn."""

import math
from typing import Any, NamedTuple

import numpy as np

from q2_strain.runtime.compiled import kernel, subroutine
from q2_strain.stats.cholesky import draw_normal
from q2_strain.stats.loops import add_rows, assign, combine, products
from q2_strain.stats.pglmm.leaps import shift, stretch, two_humped
from q2_strain.stats.pglmm.marginal import (
    GROUP,
    RATIO,
    RESID,
    Model,
    Observations,
    factorize,
    log_posterior,
    log_predictive,
)
from q2_strain.stats.pglmm.passes import Messages, draw_effects, fill_gram, pass_up
from q2_strain.stats.polya_gamma import fill_polya_gamma
from q2_strain.stats.slice_sampler import slice_sample

# Past this the passes lose their precision, and the residual is nothing in any case.
MAX_RATIO = 1e4
# `tuning`: a random walk's step, then a jump's centre and width, for asinh(ratio); the steps of
# the two stretches; and how many sweeps have tuned them.
STEP, CENTRE, WIDTH, STRETCH_EFFECTS, STRETCH_ALL, SWEEPS = range(6)
_ACCEPTANCE = 0.35
# A jump aims past the posterior's centre, which offsets the pull of the weights back to its start.
_OVERSHOOT = 0.6


class Chain(NamedTuple):
    scales: np.ndarray
    coefficients: np.ndarray
    effects: np.ndarray
    tuning: np.ndarray
    seen: Observations
    factor: np.ndarray
    current: Messages
    spare: Messages


@kernel(inline="always")
def log_odds_of(model: Model, coefficients: np.ndarray, effects: np.ndarray) -> np.ndarray:
    offset, out = model.offset, np.empty(effects.size)
    for i in range(out.size):
        out[i] = offset[i] + effects[i]
    add_rows(model.design, coefficients, out)
    return out


@kernel(inline="always")
def augment(
    rng: np.random.Generator, model: Model, log_odds: np.ndarray, seen: Observations
) -> None:
    """Draw the Gaussian observations that stand in for binary outcomes."""
    response, weight, columns, gram = seen
    outcome, offset = model.outcome, model.offset
    fill_polya_gamma(rng, log_odds, weight)
    if model.rotation.size:
        # Only equal weights survive a rotation, so each is topped up with a noisy view of the
        # current log odds. The floor keeps the common weight from telling of any one tip's.
        common = 1.0
        for i in range(outcome.size):
            common = max(common, weight[i])
        for i in range(outcome.size):
            extra = common - weight[i]
            view = extra * log_odds[i] + math.sqrt(extra) * rng.standard_normal()
            response[i], weight[i] = (outcome[i] - 0.5 + view) / common - offset[i], common
        products(model.rotation, response, response.size, columns[-1])
    else:
        for i in range(outcome.size):
            response[i] = (outcome[i] - 0.5) / weight[i] - offset[i]
        assign(columns[-1], response)
    fill_gram(columns, weight, gram)


@kernel(inline="always")
def _jump_density(position: float, centre: float, width: float) -> float:
    """Of a t with four degrees of freedom, folded at 0."""
    near = 1.0 + 0.25 * ((position - centre) / width) ** 2
    far = 1.0 + 0.25 * ((position + centre) / width) ** 2
    return 1.0 / (near * near * math.sqrt(near)) + 1.0 / (far * far * math.sqrt(far))


@subroutine()
def _residual_spread(model: Model, cross: np.ndarray, ratio: float, factor: np.ndarray) -> float:
    """Proportional to the sigma_resid that suits this ratio."""
    guess = 1.0 / math.sqrt(1.0 + ratio * ratio)
    factorize(cross, model.n_fixed, model.priors, guess, 1.0, factor)
    return guess * math.sqrt(factor[-1, -1])


@subroutine()
def _move_ratio(
    rng: np.random.Generator,
    model: Model,
    chain: Chain,
    current: Messages,
    spare: Messages,
    jumps: bool,
) -> bool:
    """One Metropolis step. If it is accepted, `spare` holds the new ratio's messages."""
    scales, tuning, seen, factor = chain.scales, chain.tuning, chain.seen, chain.factor
    ratio, resid = scales[RATIO], scales[RESID]
    position = math.asinh(ratio)
    if jumps:
        centre, width = tuning[CENTRE], tuning[WIDTH]
        mixing = 0.5 * (rng.standard_exponential() + rng.standard_exponential())
        there = centre - _OVERSHOOT * (position - centre)
        target = abs(there + width * rng.standard_normal() / math.sqrt(mixing))
        back = centre - _OVERSHOOT * (target - centre)
        odds = _jump_density(position, back, width) / _jump_density(target, there, width)
    else:
        target, odds = abs(position + tuning[STEP] * two_humped(rng)), 1.0
    proposed = math.sinh(target)
    if proposed > MAX_RATIO:
        return False
    gain = math.log(odds * math.cosh(target) / math.cosh(position))
    gain -= log_posterior(model, current, scales, factor)
    pass_up(model.branches, proposed * proposed, seen.weight, seen.columns, seen.gram, spare)
    scales[RATIO] = proposed
    if not model.is_binary:  # the two scales lie on a ridge, so they move along it together
        scales[RESID] *= _residual_spread(model, spare.cross, proposed, factor)
        scales[RESID] /= _residual_spread(model, current.cross, ratio, factor)
    if gain + log_posterior(model, spare, scales, factor) > -rng.standard_exponential():
        return True
    scales[RATIO], scales[RESID] = ratio, resid
    return False


@subroutine()
def _density_of_log_scale(position: float, context: Any) -> float:
    model, messages, scales, factor, which = context
    scales[which] = math.exp(position)
    return log_posterior(model, messages, scales, factor)


@kernel(inline="always")
def _slice_scale(
    rng: np.random.Generator, model: Model, chain: Chain, messages: Messages, which: int
) -> None:
    """Update a scale that needs no new pass along the tree."""
    context = (model, messages, chain.scales, chain.factor, which)
    start = math.log(chain.scales[which])
    width = 12.0 / math.sqrt(model.outcome.size) if which == RESID else 5.0
    chain.scales[which] = math.exp(
        slice_sample(_density_of_log_scale, context, start, width, 1, rng)
    )


@kernel
def advance(
    rng: np.random.Generator,
    model: Model,
    chain: Chain,
    thin: int,
    is_warmup: bool,
    parameters: np.ndarray,
    effects: np.ndarray,
    log_lik: np.ndarray,
) -> None:
    """Fill each row of `parameters` (scales, then coefficients) after `thin` more sweeps.

    `effects` and `log_lik` may have fewer rows, and are then filled at even intervals.
    """
    scales, coefficients, _, tuning, seen, factor, current, spare = chain
    stride = len(parameters) // max(len(effects), 1)
    stretches = model.is_binary and model.has_lineage and thin > 1
    for sweep in range(len(parameters) * thin):
        rate = 0.0
        if is_warmup:
            tuning[SWEEPS] += 1.0
            rate = 2.0 / math.sqrt(tuning[SWEEPS] + 3.0)
        if model.is_binary:
            log_odds = log_odds_of(model, coefficients, chain.effects)
            state = (scales, coefficients, chain.effects, log_odds)
            for column in range(coefficients.size):
                if model.shift_steps[column]:
                    shift(rng, model, state, column)
            for which in range(STRETCH_EFFECTS, STRETCH_ALL + 1 if stretches else 0):
                accepted = stretch(rng, model, state, tuning[which], which == STRETCH_ALL)
                tuning[which] *= math.exp(rate * (accepted - _ACCEPTANCE))
            augment(rng, model, log_odds, seen)
        if model.is_binary or sweep == 0:
            variance = scales[RATIO] ** 2
            pass_up(model.branches, variance, seen.weight, seen.columns, seen.gram, current)
        # Jumps do most of the work in an easy fit, so there a random walk joins only some.
        n_moves = 2 if is_warmup or thin > 1 or sweep % 4 == 0 else 1
        for move in range(n_moves if model.has_lineage else 0):
            accepted = _move_ratio(rng, model, chain, current, spare, move == 0 and not is_warmup)
            tuning[STEP] *= math.exp(rate * (accepted - _ACCEPTANCE))
            if accepted:
                current, spare = spare, current
        first = GROUP if model.is_binary else RESID
        for which in range(first, GROUP + (coefficients.size > model.n_fixed)):
            _slice_scale(rng, model, chain, current, which)

        log_posterior(model, current, scales, factor)
        draw_normal(rng, factor, factor[-1], coefficients)
        row = sweep // thin
        is_detailed = len(effects) > 0 and (sweep + 1) % (thin * stride) == 0
        if model.has_lineage and (model.is_binary or is_detailed):
            drawn = np.empty(chain.effects.size) if model.rotation.size else chain.effects
            draw_effects(rng, model.branches, current, coefficients, scales[RESID], drawn)
            if model.rotation.size:
                combine(model.rotation, drawn, chain.effects)
        assign(parameters[row], scales)
        assign(parameters[row, scales.size :], coefficients)
        if is_detailed:
            log_predictive(model, seen, current, factor, scales[RESID], log_lik[row // stride])
            assign(effects[row // stride], chain.effects)
