"""The highest of the likelihood's several maxima, with and without the hypothesis."""

import itertools
from typing import NamedTuple

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel
from q2_strain.stats.cholesky import cholesky, solve_factored
from q2_strain.stats.happi.likelihood import (
    LOGIT,
    Model,
    Terms,
    new_terms,
)
from q2_strain.stats.happi.newton import (
    LARGEST_WEIGHT,
    Scratch,
    climb,
    new_scratch,
)
from q2_strain.stats.loops import assign, combine

ROUGH, FINE = 3e-3, 1e-9

# A start: the log odds of presence, how steeply detection rises, where it rises, the logit of
# detection at an anchor, and whether that anchor is the worst genome in which the gene was seen
# rather than the average genome. They were chosen, from many, as the few that between them reach
# the highest maximum of real and simulated genes.
EVERYWHERE, LOW, HIGH = slice(None), slice(0, 1), slice(-1, None)
SPLINE_STARTS = [
    (0.0, 3.0, EVERYWHERE, 2.0, True),
    (0.0, 100.0, LOW, -1.0, True),
    (0.0, 20.0, HIGH, 1.0, False),
    (2.0, 3.0, LOW, -1.0, True),
    (2.0, 20.0, EVERYWHERE, 2.0, True),
    (2.0, 100.0, HIGH, -1.0, True),
    (0.0, 100.0, EVERYWHERE, -1.0, True),
]
# With contamination, detection may begin well above the worst genome in which the gene was seen.
CONTAMINATED_STARTS = [
    (0.0, 100.0, LOW, -10.0, True),
    (0.0, 20.0, EVERYWHERE, -30.0, True),
    (2.0, 20.0, EVERYWHERE, -10.0, True),
]
ISOTONIC_STARTS = [
    (0.0, 0.0, LOW, 2.0, False),
    (2.0, 0.0, LOW, -1.0, False),
    (-1.0, 0.0, LOW, 6.0, False),
]


class Starts(NamedTuple):
    theta: np.ndarray  # (starts, parameters); γ₀ is the logit of detection at the anchor
    at_worst_seen: np.ndarray  # (starts,)
    held: int  # how many of the last coefficients the hypothesis fixes, at their values in theta


def make_starts(model: Model, block_sizes: list[int], held_values: np.ndarray) -> Starts:
    """`block_sizes` counts the basis functions of each quality column."""
    p, held = len(model.design), len(held_values)
    blocks = np.split(p + 1 + np.arange(sum(block_sizes)), np.cumsum(block_sizes)[:-1])
    several = len(blocks) > 1 and not model.isotonic
    rising = [blocks, *([block] for block in blocks if several)]
    for_splines = SPLINE_STARTS + (CONTAMINATED_STARTS if model.epsilon.any() else [])
    recipes = ISOTONIC_STARTS if model.isotonic else for_splines
    thetas, anchors = [], []
    for chosen, (odds, steepness, where, logit, anchor) in itertools.product(rising, recipes):
        theta = np.zeros(p + len(model.basis))
        theta[:p] = odds * model.design.mean(axis=1)  # The design is orthonormal.
        theta[p - held : p] = held_values
        theta[p] = logit
        for block in chosen:
            theta[block[where]] = steepness
        thetas.append(theta)
        anchors.append(anchor)
    return Starts(np.array(thetas), np.array(anchors), held)


@inner_kernel
def best_of_starts(
    model: Model,
    starts: Starts,
    seen: np.ndarray,
    held: int,
    best: np.ndarray,
    theta: np.ndarray,
    terms: Terms,
    scratch: Scratch,
) -> float:
    """Climb roughly from each start, and leave the highest end in `best`."""
    p, highest = len(model.design), -np.inf
    logit = terms.by_genome[LOGIT]
    assign(best, starts.theta[0])
    for s in range(len(starts.theta)):
        assign(theta, starts.theta[s])
        combine(model.basis, theta[p:], logit)
        worst_seen, mean = np.inf, 0.0
        for i in range(len(seen)):
            mean += logit[i] / len(seen)
            if seen[i]:
                worst_seen = min(worst_seen, logit[i])
        anchor = worst_seen if starts.at_worst_seen[s] and worst_seen < np.inf else mean
        theta[p] += theta[p] - anchor
        value, _ = climb(model, seen, theta, held, ROUGH, highest, terms, scratch)
        if value > highest:
            highest = value
            assign(best, theta)
    return highest


@inner_kernel
def coefficient_covariance(
    model: Model, theta: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    """β's block of the inverse curvature at the last climb's end; weights on a bound stay put."""
    p = len(model.design)
    size = len(theta)
    if model.isotonic:
        theta, size = scratch.active_theta, p + scratch.active_count[0]
    count = 0
    for j in range(size):
        if j <= p or 0 < theta[j] < LARGEST_WEIGHT:
            scratch.free[count] = j
            count += 1
    # Where detection has reached 0 or 1 the likelihood is flat in γ, and a slight ridge is needed.
    for ridge in (1e-8, 1e-6, 1e-4):
        for a in range(count):
            for b in range(a + 1):
                scratch.factor[a, b] = scratch.curvature[scratch.free[a], scratch.free[b]]
            scratch.factor[a, a] += ridge * (a >= p)
        if cholesky(scratch.factor, scratch.factor, count):
            for j in range(p):
                for a in range(count):
                    scratch.direction[a] = a == j
                solve_factored(scratch.factor, scratch.direction, count)
                assign(out[j], scratch.direction[:p])
            return


@kernel
def maximise(
    model: Model,
    starts: Starts,
    seen: np.ndarray,
    thetas: np.ndarray,
    values: np.ndarray,
    covariance: np.ndarray,
    converged: np.ndarray,
) -> None:
    """For each gene (a row of `seen`), fill in θ and F of the full fit [0] and of the null [1]."""
    terms, scratch = new_terms(model), new_scratch(model)
    theta = np.empty(thetas.shape[2])
    p, held, none = len(model.design), starts.held, np.int64(0)
    for g in range(len(seen)):
        y, full, null = seen[g], thetas[g, 0], thetas[g, 1]
        null_value = best_of_starts(model, starts, y, held, null, theta, terms, scratch)
        full_value = best_of_starts(model, starts, y, none, full, theta, terms, scratch)

        # Each fit may have found a detection curve that would serve the other better.
        assign(theta, full)
        assign(theta, null[:p])
        if climb(model, y, theta, held, ROUGH, null_value, terms, scratch)[0] > null_value:
            assign(null, theta)
        values[g, 1], null_converged = climb(model, y, null, held, FINE, -np.inf, terms, scratch)
        assign(theta, null)
        if climb(model, y, theta, none, ROUGH, full_value, terms, scratch)[0] > full_value:
            assign(full, theta)
        values[g, 0], full_converged = climb(model, y, full, none, FINE, -np.inf, terms, scratch)

        converged[g] = null_converged and full_converged
        coefficient_covariance(model, full, scratch, covariance[g])
