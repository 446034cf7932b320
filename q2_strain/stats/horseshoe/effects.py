"""Moves of the genes' effects: one at a time, between relatives, and the large ones together."""

import math

import numpy as np

from q2_strain.runtime.compiled import kernel
from q2_strain.stats.cholesky import cholesky, draw_normal, solve_lower
from q2_strain.stats.horseshoe.problem import SLAB, TAU, Chain, Problem
from q2_strain.stats.horseshoe.relatives import list_relatives, relation
from q2_strain.stats.horseshoe.rows import subtract, total, weighted_products
from q2_strain.stats.loops import assign

# Local scales, in standard errors of a typical gene.
VISIBLE, LARGE = 0.3, 2.0
MOST_LARGE = 24
MOST_SWAPS = 24


@kernel(inline="always")
def _evidence(
    local: float, slab_precision: float, information: float, score: float
) -> tuple[float, float]:
    """A gene's likelihood with its effect integrated out, as (f, e) for f × exp(e)."""
    square = local * local
    prior = 1 + square * slab_precision
    inverse = 1 / (prior + square * information)
    return math.sqrt(prior * inverse), 0.5 * score * score * square * inverse


@kernel(inline="always")
def _cauchy_ratio(value: float, scale: float, other_scale: float) -> float:
    return scale * (other_scale**2 + value**2) / (other_scale * (scale**2 + value**2))


@kernel
def _typical_error(problem: Problem, chain: Chain) -> float:
    return 1 / math.sqrt(problem.mean_variance * total(chain.weights))


@kernel
def update_genes(problem: Problem, chain: Chain, rng: np.random.Generator, every: bool) -> None:
    """Draw each local scale with its effect integrated out, and then the effect.

    The proposal is the prior, mixed for a promising gene with a Cauchy as wide as its estimate,
    in about their posterior odds. So a gene enters or leaves the model in one step.

    Unless `every` gene is wanted, the proposal is the prior alone, and a gene is passed over if
    neither its scale nor the proposed one is visible to the data. That rule is symmetric, so the
    move stays exact, and it renews all that τ depends on at a small part of the cost.
    """
    genes, weights, residual = problem.genes, chain.weights, chain.residual
    effects, locals_ = chain.effects, chain.local
    tau, slab_precision = chain.scales[TAU], chain.scales[SLAB] ** -2
    visible = 0.0 if every else VISIBLE * _typical_error(problem, chain)
    visible_angle = math.atan(visible / tau)
    for gene in range(len(genes)):
        angle = 0.5 * math.pi * (1 - rng.random())
        if angle < visible_angle and locals_[gene] < visible:
            continue
        column = genes[gene]
        information, score = weighted_products(column, weights, residual)
        score += information * effects[gene]

        width, wide_share = tau, 0.0
        if every and score * score > 4 * information:
            width = abs(score) / (information + slab_precision) + tau
            factor, exponent = _evidence(width, slab_precision, information, score)
            odds = tau / width * factor * math.exp(min(exponent, 50.0))
            wide_share = min(odds / (1 + odds), 0.9)
        wide = wide_share > 0 and rng.random() < wide_share
        proposed = (width if wide else tau) * math.tan(angle)

        local = locals_[gene]
        factor, exponent = _evidence(local, slab_precision, information, score)
        new_factor, new_exponent = _evidence(proposed, slab_precision, information, score)
        if wide_share > 0:
            factor /= 1 + wide_share * (_cauchy_ratio(local, width, tau) - 1)
            new_factor /= 1 + wide_share * (_cauchy_ratio(proposed, width, tau) - 1)
        bar, gain = rng.random() * factor, new_exponent - exponent
        # exp(x) ≥ 1 + x, which spares nearly every gene the exponential.
        if bar < new_factor * (1 + gain) or bar < new_factor * math.exp(gain):
            local = locals_[gene] = proposed

        variance = local**2 / (1 + local**2 * (information + slab_precision))
        effect = variance * score + math.sqrt(variance) * rng.standard_normal()
        subtract(residual, effect - effects[gene], column)
        effects[gene] = effect


@kernel
def largest_genes(problem: Problem, chain: Chain) -> np.ndarray:
    """The genes of large local scale, largest first.

    The choice looks at the scales' values alone, which the moves that use it do not change.
    """
    least = LARGE * _typical_error(problem, chain)
    largest = np.empty(MOST_LARGE + 1, np.int64)
    count = 0
    for gene in range(len(chain.local)):
        if chain.local[gene] > least:
            place = count
            while place > 0 and chain.local[largest[place - 1]] < chain.local[gene]:
                largest[place] = largest[place - 1]
                place -= 1
            largest[place] = gene
            count = min(count + 1, MOST_LARGE)
    return largest[:count]


@kernel
def swap_with_relatives(
    problem: Problem, chain: Chain, largest: np.ndarray, rng: np.random.Generator
) -> None:
    """Offer each large effect to correlated genes; `largest` follows the effects that move.

    Singly, an effect passes between two such genes only through the rare state in which both hold
    it. The candidates are the relatives of an anchor, itself a random relative of the holder.
    """
    relatives = np.empty(len(problem.genes), np.int64)
    change = np.empty_like(chain.residual)
    effects, local = chain.effects, chain.local
    for rank in range(len(largest)):
        if problem.n_relatives[largest[rank]] == 1:
            continue
        count = list_relatives(problem.sketches, largest[rank], relatives)
        anchor = relatives[int(rng.random() * count)]
        count = list_relatives(problem.sketches, anchor, relatives)
        for _ in range(min(count, MOST_SWAPS)):
            holder, other = largest[rank], relatives[int(rng.random() * count)]
            if other == holder:
                continue
            sign = relation(problem.sketches, anchor, holder)
            sign *= relation(problem.sketches, anchor, other)
            change.fill(0)
            subtract(change, effects[holder] - sign * effects[other], problem.genes[holder])
            subtract(change, effects[other] - sign * effects[holder], problem.genes[other])
            square, cross = weighted_products(change, chain.weights, chain.residual)
            anchor_odds = problem.n_relatives[holder] / problem.n_relatives[other]
            if rng.random() < anchor_odds * math.exp(cross - 0.5 * square):
                subtract(chain.residual, 1.0, change)
                effects[holder], effects[other] = sign * effects[other], sign * effects[holder]
                local[holder], local[other] = local[other], local[holder]
                for place in range(len(largest)):
                    if largest[place] == other:
                        largest[place] = holder
                largest[rank] = other


@kernel
def update_together(
    problem: Problem, chain: Chain, largest: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the fixed terms and the large effects from their joint Gaussian."""
    n_fixed = len(chain.fixed)
    size = n_fixed + len(largest)
    columns = np.empty((size, len(chain.residual)), np.float32)
    root, step = np.empty((size, size)), np.empty(size)
    for term in range(size):
        prior = current = 0.0
        if term < n_fixed:
            assign(columns[term], problem.fixed[term])
        else:
            gene = largest[term - n_fixed]
            assign(columns[term], problem.genes[gene])
            prior, current = chain.local[gene] ** -2 + chain.scales[SLAB] ** -2, chain.effects[gene]
        square, score = weighted_products(columns[term], chain.weights, chain.residual)
        root[term, term], step[term] = square + prior, score - prior * current
        for earlier in range(term):
            root[term, earlier] = weighted_products(columns[term], chain.weights, columns[earlier])[
                1
            ]
    if not cholesky(root, root, size):  # collinear beyond single precision: the single moves serve
        return
    solve_lower(root, step, size)
    draw_normal(rng, root, step, step)
    for term in range(size):
        subtract(chain.residual, step[term], columns[term])
        if term < n_fixed:
            chain.fixed[term] += step[term]
        else:
            chain.effects[largest[term - n_fixed]] += step[term]
