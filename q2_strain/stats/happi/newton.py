"""The climb from one start to the nearest maximum: Newton's method, damped and kept in bounds."""

from typing import NamedTuple

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel
from q2_strain.stats.cholesky import cholesky, solve_factored
from q2_strain.stats.happi.likelihood import (
    SCORE_GAMMA,
    Model,
    Terms,
    derivatives,
    objective,
)
from q2_strain.stats.loops import assign, dot

LARGEST_WEIGHT = 100.0
MOST_STEPS = 300
# Isotonic fits have about the cube root of the number of genomes as steps.
MOST_ACTIVE = 128
FIRST_DAMPING = 0.3
LEAST_DAMPING = 1e-12
# A climb is given up when a step promises less than this share of its gap to a rival maximum.
HOPELESS = 0.03
# γ may have to travel to 100 while β stays within a few units, so it is held back less.
GAMMA_DAMPING = 0.01


class Scratch(NamedTuple):
    """Room for one climb, over the parameters in use."""

    gradient: np.ndarray
    curvature: np.ndarray
    factor: np.ndarray
    direction: np.ndarray
    trial: np.ndarray
    free: np.ndarray
    active: np.ndarray  # which rows of an isotonic basis are in use
    active_count: np.ndarray  # (1,)
    active_basis: np.ndarray
    active_theta: np.ndarray


@kernel
def new_scratch(model: Model) -> Scratch:
    m, genomes = model.basis.shape
    m = min(m, MOST_ACTIVE) if model.isotonic else m
    size = len(model.design) + m
    return Scratch(
        np.empty(size),
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty(size),
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(m, np.int64),
        np.empty(1, np.int64),
        np.empty((m, genomes)),
        np.empty(size),
    )


@inner_kernel(fastmath={"contract"})
def propose(theta: np.ndarray, p: int, held: int, damping: float, scratch: Scratch) -> float:
    """Put the damped Newton step's end in `scratch.trial`, and return the gain that it promises.

    The last `held` of the p coefficients stay put. A weight that meets its bound stops there,
    and the rest go on without it. The gain is -1 if the damping is too weak to make a maximum.
    """
    gradient, curvature, factor = scratch.gradient, scratch.curvature, scratch.factor
    trial, direction, free = scratch.trial, scratch.direction, scratch.free
    size, count = len(theta), 0
    for j in range(size):
        trial[j] = theta[j]
        blocked = theta[j] <= 0 if gradient[j] <= 0 else theta[j] >= LARGEST_WEIGHT
        if j < p - held or j == p or (j > p and not blocked):
            free[count] = j
            count += 1

    stopped = -1
    while True:
        for a in range(count):
            j = free[a]
            for b in range(a + 1):
                factor[a, b] = curvature[j, free[b]]
            ridge = damping if j < p else damping * GAMMA_DAMPING
            factor[a, a] += ridge
            direction[a] = gradient[j] - ridge * (trial[j] - theta[j])
            for k in range(size if stopped >= 0 else 0):
                direction[a] -= curvature[max(j, k), min(j, k)] * (trial[k] - theta[k])
        if not cholesky(factor, factor, count):
            return -1.0
        solve_factored(factor, direction, count)

        share, stopped = 1.0, -1
        for a in range(count):
            if free[a] > p and direction[a] != 0:
                room = ((direction[a] > 0) * LARGEST_WEIGHT - trial[free[a]]) / direction[a]
                if room < share:
                    share, stopped = room, a
        for a in range(count):
            trial[free[a]] += share * direction[a]
        if stopped < 0:
            break
        trial[free[stopped]] = (direction[stopped] > 0) * LARGEST_WEIGHT
        count -= 1
        for a in range(stopped, count):
            free[a] = free[a + 1]

    gain = 0.0
    for j in range(size):
        step = trial[j] - theta[j]
        slope = gradient[j] - 0.5 * curvature[j, j] * step
        for k in range(j):
            slope -= curvature[j, k] * (trial[k] - theta[k])
        gain += slope * step
    return max(gain, 0.0)


@inner_kernel
def newton(
    model: Model,
    basis: np.ndarray,
    seen: np.ndarray,
    theta: np.ndarray,
    held: int,
    tolerance: float,
    rival: float,
    terms: Terms,
    scratch: Scratch,
) -> tuple[float, bool]:
    """Move θ uphill until a step promises less than `tolerance`. Returns F, and if it got there."""
    size, p = len(theta), len(model.design)
    gradient, trial = scratch.gradient[:size], scratch.trial[:size]
    value = objective(model, basis, seen, theta, terms)
    if value == -np.inf:
        return value, False
    derivatives(model, basis, seen, terms, gradient, scratch.curvature)
    damping, trusted = FIRST_DAMPING, False
    for _ in range(MOST_STEPS):
        promised = propose(theta, p, held, damping, scratch)
        if promised < 0:
            damping, trusted = 5 * damping, True
            continue
        if promised < max(tolerance, HOPELESS * (rival - value)):
            # A small step shows a maximum only if it was not the damping that kept it small.
            if trusted or damping < 1e-5:
                return value, True
            damping *= 0.01
            continue
        reached = objective(model, basis, seen, trial, terms)
        achieved = (reached - value) / promised
        trusted = False
        if achieved > 1e-3:
            value = reached
            assign(theta, trial)
            derivatives(model, basis, seen, terms, gradient, scratch.curvature)
        else:
            trusted = True
        if achieved > 0.7:
            damping = max(0.1 * damping, LEAST_DAMPING)
        elif not achieved > 0.25:
            damping = max(5 * damping, 1e-4)
    return value, False


@inner_kernel
def climb(
    model: Model,
    seen: np.ndarray,
    theta: np.ndarray,
    held: int,
    tolerance: float,
    rival: float,
    terms: Terms,
    scratch: Scratch,
) -> tuple[float, bool]:
    """`newton`; for an isotonic fit, over the few steps in use, adding steps while any helps."""
    if not model.isotonic:
        return newton(model, model.basis, seen, theta, held, tolerance, rival, terms, scratch)
    p = len(model.design)
    value, converged = -np.inf, False
    for attempt in range(MOST_STEPS):
        count = choose_steps(model, theta[p:], attempt > 0, terms, scratch.active)
        scratch.active_count[0] = count
        compact = scratch.active_theta[: p + count]
        assign(compact, theta[:p])
        for a in range(count):
            compact[p + a] = theta[p + scratch.active[a]]
            assign(scratch.active_basis[a], model.basis[scratch.active[a]])
        before = value
        value, converged = newton(
            model, scratch.active_basis, seen, compact, held, tolerance, rival, terms, scratch
        )
        assign(theta, compact[:p])
        for a in range(count):
            theta[p + scratch.active[a]] = compact[p + a]
        if not value - before >= tolerance:
            return value, converged
    return value, False


@inner_kernel
def choose_steps(
    model: Model, gamma: np.ndarray, widen: bool, terms: Terms, active: np.ndarray
) -> int:
    """List the steps in use and, if `widen`, the most promising one in each gap between them."""
    spare = len(active) - 1
    for j in range(1, len(gamma)):
        spare -= gamma[j] > 0
    active[0], count = 0, 1
    best, steepest = 0, 0.0
    for j in range(1, len(gamma)):
        in_use = gamma[j] > 0
        if widen and not in_use:
            slope = dot(terms.by_genome[SCORE_GAMMA], model.basis[j])
            if slope > steepest:
                best, steepest = j, slope
        if best and spare and (in_use or j == len(gamma) - 1):
            active[count] = best
            count, spare, best, steepest = count + 1, spare - 1, 0, 0.0
        if in_use:
            active[count] = j
            count += 1
    return count
