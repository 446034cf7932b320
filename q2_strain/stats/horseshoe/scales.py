"""Moves of the three shared scales: τ, the slab's c, and the residual σ."""

import math

import numpy as np

from q2_strain.runtime.compiled import kernel
from q2_strain.stats.horseshoe.problem import (
    SIGMA,
    SLAB,
    SLAB_SCALE,
    SLAB_SHAPE,
    T_DEGREES,
    T_SCALE,
    TAU,
    Chain,
    Problem,
)
from q2_strain.stats.horseshoe.rows import subtract, total, weighted_products
from q2_strain.stats.loops import dot, gather

# The square of the local scale, in its gene's standard errors, at which genes stop following τ.
FOLLOWING_LIMIT = 3.0
METROPOLIS_STEPS = 6
# A model is dense when the prior expects this many genes in the slab.
DENSE = 20


@kernel
def _sum_log1p(values: np.ndarray, scale: float) -> float:
    """Σ log(1 + (value / scale)²), with few logarithms."""
    logarithm, product, precision = 0.0, 1.0, scale**-2
    for value in values:
        logarithm, product = gather(logarithm, product, 1 + value * value * precision)
    return logarithm + math.log(product)


@kernel
def _log_half_cauchy(value: float, scale: float) -> float:
    return math.log(scale / (scale * scale + value * value))


@kernel
def _logistic_density(problem: Problem, chain: Chain, step: float, direction: np.ndarray) -> float:
    """The log density of all rows a step along `direction`, with the Pólya-Gamma weights out."""
    logarithm, product = 0.0, 1.0
    for row in range(len(direction)):
        predictor = chain.response[row] - chain.residual[row] + step * direction[row]
        if row < len(problem.outcome):
            logarithm += problem.outcome[row] * predictor - max(predictor, 0.0)
            logarithm, product = gather(logarithm, product, 1 / (1 + math.exp(-abs(predictor))))
        else:
            logarithm -= 0.5 * chain.weights[row] * predictor**2
    return logarithm + math.log(product)


@kernel
def _log_slab_prior(slab: float) -> float:
    """The density of log c."""
    return -2 * SLAB_SHAPE * math.log(slab) - SLAB_SCALE / slab**2


@kernel
def update_tau(problem: Problem, chain: Chain, rng: np.random.Generator, logistic: bool) -> None:
    """Stretch τ together with the scales and effects of the genes that the data do not see.

    With every s_j held, thousands of genes pin τ; with every λ_j held, the real effects do. So
    each gene is first labelled at random: it follows τ with probability
    exp(-s² / 2t²) / √(1 + s²/c²), where t is near its standard error, and otherwise stays.
    That probability cancels the slab's part of the prior, which leaves the followers' whole
    density, likelihood included, a quadratic in the stretch.

    Near separation the weights overstate what the data see. So a `logistic` move integrates them
    out, and takes a random, wider t. The weights must be drawn anew before their next use.
    """
    effects, local = chain.effects, chain.local
    tau, slab_precision = chain.scales[TAU], chain.scales[SLAB] ** -2
    followed = chain.response.copy()  # becomes the followers' part of the linear predictor
    subtract(followed, 1.0, chain.residual)
    for term in range(len(chain.fixed)):
        subtract(followed, chain.fixed[term], problem.fixed[term])

    follows, staying = np.empty(len(local), np.bool_), np.empty(len(local))
    n_staying, penalty = 0, 0.0
    # Weights that are integrated out must not steer the move. Their mean is at most a quarter.
    weight = (
        len(problem.outcome) / 4 * math.exp(-5 * rng.random()) if logistic else total(chain.weights)
    )
    for gene in range(len(local)):
        seen = local[gene] ** 2 * problem.variances[gene] * (0.5 * weight / FOLLOWING_LIMIT)
        slab = local[gene] ** 2 * slab_precision
        bar = rng.random()
        follows[gene] = bar < 1 - seen - slab or bar * math.sqrt(1 + slab) < math.exp(-seen)
        if follows[gene]:
            penalty += seen + 0.5 * effects[gene] ** 2 * slab_precision
        else:
            subtract(followed, effects[gene], problem.genes[gene])
            staying[n_staying] = local[gene]
            n_staying += 1
    square, cross = weighted_products(followed, chain.weights, chain.residual)

    stretch, density = 1.0, -math.inf
    spread = 1.5 / math.sqrt(1 + n_staying)
    for step in range(METROPOLIS_STEPS + 1):
        proposed = stretch * math.exp(spread * rng.standard_normal()) if step else 1.0
        new_tau = tau * proposed
        new_density = (
            _log_half_cauchy(new_tau, problem.global_scale * chain.scales[SIGMA])
            + (1 - n_staying) * math.log(new_tau)
            - _sum_log1p(staying[:n_staying], new_tau)
            - penalty * proposed**2
        )
        if logistic:
            new_density += _logistic_density(problem, chain, proposed - 1, followed)
        else:
            new_density += (proposed - 1) * (cross - 0.5 * (proposed - 1) * square)
        if rng.random() < math.exp(new_density - density):
            stretch, density = proposed, new_density

    chain.scales[TAU] *= stretch
    subtract(chain.residual, stretch - 1, followed)
    for gene in range(len(local)):
        if follows[gene]:
            local[gene] *= stretch
            effects[gene] *= stretch


@kernel
def amplify(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Stretch a logistic model's every coefficient and scale, with the weights integrated out.

    Near separation the likelihood is almost flat this way, and the weights allow only small steps.
    """
    predictor = chain.response.copy()
    subtract(predictor, 1.0, chain.residual)
    stretch, density = 1.0, -math.inf
    for step in range(3):
        proposed = stretch * math.exp(0.3 * rng.standard_normal() if step else 0.0)
        new_density = (
            _logistic_density(problem, chain, proposed - 1, predictor)
            + _log_half_cauchy(chain.scales[TAU] * proposed, problem.global_scale)
            + _log_slab_prior(chain.scales[SLAB] * proposed)
            + (1 + len(chain.fixed)) * math.log(proposed)
        )
        if rng.random() < math.exp(new_density - density):
            stretch, density = proposed, new_density
    subtract(chain.residual, stretch - 1, predictor)
    for values in (chain.effects, chain.local, chain.fixed):
        for place in range(len(values)):
            values[place] *= stretch
    chain.scales[TAU] *= stretch
    chain.scales[SLAB] *= stretch


@kernel
def trade_tau_for_slab(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Move between few large effects and many small ones, at the same total variance.

    Every λ_j and standardised effect is held. This costs a pass over the genes, so it is tried
    only to or from a dense model, where too many genes stay for `update_tau` to go far.
    """
    effects, local = chain.effects, chain.local
    tau, slab = chain.scales[TAU], chain.scales[SLAB]
    ratio = tau / slab
    new_ratio = ratio * math.exp(math.exp(0.5 - 2 * rng.random()) * rng.standard_normal())
    if max(ratio, new_ratio) * len(local) < DENSE:
        return
    # An effect's prior variance is c² r / (1 + r), for r = τ / c.
    new_slab = slab * math.sqrt((1 + 1 / new_ratio) / (1 + 1 / ratio))
    stretch = new_ratio * new_slab / tau

    proposed, change = np.empty_like(effects), np.empty_like(chain.residual)
    change.fill(0)
    for gene in range(len(local)):
        precision = local[gene] ** -2
        growth = (precision + slab**-2) / (precision / stretch**2 + new_slab**-2)
        proposed[gene] = effects[gene] * math.sqrt(growth)
        subtract(change, effects[gene] - proposed[gene], problem.genes[gene])
    if problem.binary:
        gain = _logistic_density(problem, chain, 1.0, change)
        gain -= _logistic_density(problem, chain, 0.0, change)
    else:
        square, cross = weighted_products(change, chain.weights, chain.residual)
        gain = cross - 0.5 * square
    scale = problem.global_scale * chain.scales[SIGMA]
    gain += _log_half_cauchy(tau * stretch, scale) - _log_half_cauchy(tau, scale)
    gain += math.log(stretch) + _log_slab_prior(new_slab) - _log_slab_prior(slab)

    if rng.random() < math.exp(gain):
        subtract(chain.residual, 1.0, change)
        chain.scales[TAU], chain.scales[SLAB] = tau * stretch, new_slab
        for gene in range(len(local)):
            effects[gene] = proposed[gene]
            local[gene] *= stretch


@kernel
def update_slab(chain: Chain, rng: np.random.Generator) -> None:
    rate = 0.5 * dot(chain.effects, chain.effects)
    density = -math.inf
    for step in range(3):
        proposed = chain.scales[SLAB] * math.exp(0.5 * rng.standard_normal() if step else 0.0)
        new_density = _log_slab_prior(proposed) - rate / proposed**2
        new_density += 0.5 * _sum_log1p(chain.local, proposed)
        if rng.random() < math.exp(new_density - density):
            chain.scales[SLAB], density = proposed, new_density


@kernel
def update_sigma(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Propose σ from the likelihood, and accept it by its own prior and τ's."""
    n_samples = len(problem.outcome)
    squares = 0.0
    for sample in range(n_samples):
        squares += chain.residual[sample] ** 2
    density = -math.inf
    for step in range(3):
        proposed = chain.scales[SIGMA]
        if step:
            proposed = math.sqrt(0.5 * squares / rng.standard_gamma(0.5 * (n_samples - 1)))
        new_density = _log_half_cauchy(chain.scales[TAU], problem.global_scale * proposed)
        new_density -= 0.5 * (T_DEGREES + 1) * math.log1p((proposed / T_SCALE) ** 2 / T_DEGREES)
        if rng.random() < math.exp(new_density - density):
            chain.scales[SIGMA], density = proposed, new_density
