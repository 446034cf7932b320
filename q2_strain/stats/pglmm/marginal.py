"""The posterior of the scales, and each tip's prediction, with all the effects integrated out.

`scales` holds (sigma_phylo / sigma_resid, sigma_resid, sigma_group). A binary outcome has
sigma_resid 1, and is Gaussian given its Pólya-Gamma weights.
"""

import math
from typing import NamedTuple

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel
from q2_strain.stats.cholesky import cholesky, solve_lower
from q2_strain.stats.loops import add_rows, gather
from q2_strain.stats.pglmm.passes import Branches, Messages, smooth
from q2_strain.stats.pglmm.problem import Priors

RATIO, RESID, GROUP = range(3)


class Model(NamedTuple):
    is_binary: bool
    has_lineage: bool
    n_fixed: int
    priors: Priors
    outcome: np.ndarray  # (n,)
    offset: np.ndarray  # (n,)
    design: np.ndarray  # (columns, n)
    shift_steps: np.ndarray  # (columns,)
    branches: Branches
    rotation: np.ndarray
    squared_rotation: np.ndarray


class Observations(NamedTuple):
    """The Gaussian data that the passes see."""

    response: np.ndarray  # (n,)
    weight: np.ndarray  # (n,) all equal if there is a rotation
    columns: np.ndarray  # (columns + 1, n): the design, then the response; both rotated
    gram: np.ndarray


@kernel(inline="always")
def prior_sd(column: int, n_fixed: int, priors: Priors, group: float) -> float:
    if column >= n_fixed:
        return group
    return priors.coefficient_scale if column else priors.intercept_scale


@inner_kernel(fastmath=False)
def factorize(
    cross: np.ndarray, n_fixed: int, priors: Priors, resid: float, group: float, out: np.ndarray
) -> float:
    """The part of -2 log likelihood that the coefficients and the residuals give.

    `out` gets the Cholesky factor L of the coefficients' precision; its last row gets L' times
    their mean, then the residual sum of squares.
    """
    last = cross.shape[0] - 1
    inverse, total, product = 1.0 / (resid * resid), 0.0, 1.0
    for a in range(last + 1):
        for b in range(a + 1):
            out[a, b] = cross[a, b] * inverse
    for a in range(last):
        out[a, a] += prior_sd(a, n_fixed, priors, group) ** -2
    if not cholesky(out, out, last):
        return math.inf
    solve_lower(out, out[last], last)
    for a in range(last):
        out[last, last] -= out[last, a] ** 2
        total, product = gather(total, product, out[a, a] * prior_sd(a, n_fixed, priors, group))
    total = 2.0 * (total + math.log(product))
    return total + out[last, last] if out[last, last] >= -1e-6 else math.inf


@kernel(inline="always")
def _log_half_t(value: float, scale: float) -> float:
    return -3.0 * math.log1p(0.2 * (value / scale) ** 2)  # five degrees of freedom


@inner_kernel(fastmath=False)
def log_posterior(
    model: Model, messages: Messages, scales: np.ndarray, factor: np.ndarray
) -> float:
    """The log density of (ratio, log sigma_resid, log sigma_group), given `pass_up` at ratio."""
    ratio, resid, group = scales[RATIO], scales[RESID], scales[GROUP]
    priors = model.priors
    deviance = factorize(messages.cross, model.n_fixed, priors, resid, group, factor)
    total = -0.5 * (deviance + messages.log_det[0])
    total += _log_half_t(group, priors.group_scale) + math.log(group)
    if model.is_binary:
        return total - 0.5 * (ratio / priors.phylo_scale) ** 2
    total += _log_half_t(resid, priors.resid_scale) + (1 - model.outcome.size) * math.log(resid)
    if model.has_lineage:
        total += _log_half_t(ratio * resid, priors.phylo_scale) + math.log(resid)
        total += (priors.ratio_shape - 1.0) * math.log(ratio) - priors.ratio_rate * ratio
    return total


@kernel(inline="always")
def mean_logistic(mean: float, sd: float) -> float:
    """E expit(mean + sd Z), by a trapezoid rule whose terms each follow from the one before."""
    step = 1.0 / max(0.8 + 0.25 * sd, sd / 1.3)
    odds = math.exp(min(max(-mean, -700.0), 700.0))
    factor, decay = math.exp(sd * step), math.exp(-0.5 * step * step)
    inverse = 1.0 / factor
    total, mass = 1.0 / (1.0 + odds), 1.0
    below, above, density, ratio = odds, odds, 1.0, decay
    for _ in range(int((4.8 + min(sd, 3.0)) / step)):
        density *= ratio
        ratio *= decay * decay
        below *= factor
        above *= inverse
        total += density * (1.0 / (1.0 + below) + 1.0 / (1.0 + above))
        mass += 2.0 * density
    return total / mass


@kernel(inline="always")
def log_predictive(
    model: Model,
    seen: Observations,
    messages: Messages,
    factor: np.ndarray,
    resid: float,
    out: np.ndarray,
) -> None:
    """Each outcome's log density given the scales and the other tips' observations.

    Taking a tip's own observation back out of its posterior leaves its cavity distribution.
    """
    rows = smooth(model.branches, messages, seen.columns)
    n, last = out.size, factor.shape[0] - 1
    if model.rotation.size:
        rotated, rows = rows, np.zeros(rows.shape)
        for j in range(0, n, 4):  # one pass over the matrices serves every row
            for a in range(last + 2):
                back = model.rotation if a <= last else model.squared_rotation
                add_rows(back[j:], rotated[a, j : j + 4], rows[a])
    variance, residual = rows[last + 1], rows[last]
    for i in range(n):
        variance[i] *= resid * resid
    for a in range(last):
        row = rows[a]
        for b in range(a):
            earlier, loading = rows[b], factor[a, b]
            for i in range(n):
                row[i] -= loading * earlier[i]
        inverse, fitted = 1.0 / factor[a, a], factor[last, a]
        for i in range(n):
            row[i] *= inverse
            variance[i] += row[i] * row[i]
            residual[i] -= fitted * row[i]
    for i in range(n):
        inflation = 1.0 / (1.0 - variance[i] * seen.weight[i] / (resid * resid))
        miss = residual[i] * inflation
        if model.is_binary:
            mean = (2.0 * model.outcome[i] - 1.0) * (model.offset[i] + seen.response[i] - miss)
            out[i] = math.log(mean_logistic(mean, math.sqrt(variance[i] * inflation)))
        else:
            spread = resid * resid * inflation
            out[i] = -0.5 * (math.log(2.0 * math.pi * spread) + miss * miss / spread)
