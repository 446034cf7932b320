"""The variance-component score test of sigma_phylo = 0 under the base model.

The statistic is r' Omega r / r' r for the residuals r. Omega's diagonal is 1, so only likeness
between tips moves it, and no one residual's size does.
"""

import math

import numpy as np
from scipy import linalg, sparse, special

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.logistic import fitted_probabilities
from q2_strain.stats.pglmm.correlation import (
    Correlation,
    Cumulants,
    DenseCorrelation,
    chi_square_cumulants,
)
from q2_strain.stats.pglmm.problem import Problem

_SMALLEST_P = 1e-300
_RESAMPLE_BELOW = 0.15
_RESAMPLES = 4000
_DISAGREEMENT = 0.02
_BLOCK_VALUES = 50_000
# All but flat, yet it keeps the fit finite for a study of cases only.
_NULL_PRECISION = 0.01


def score_test(
    problem: Problem, correlation: Correlation, rng: np.random.Generator, threads: int = 1
) -> float:
    """The p-value. Groups count as fixed effects here."""
    if problem.rows is not None and not problem.is_binary:
        assert isinstance(correlation, DenseCorrelation)
        return subject_score_test(problem, correlation)
    n = len(problem.outcome)
    mean = np.zeros(n)
    if problem.is_binary:
        mean = fitted_probabilities(
            problem.design, problem.outcome, problem.offset, _NULL_PRECISION
        )
    weight = np.maximum(mean * (1 - mean), 1e-8) if problem.is_binary else np.ones(n)
    root = np.sqrt(weight)[:, None]
    basis = linalg.orth(root * problem.design)
    if n - basis.shape[1] < 2:
        return math.nan
    onto, along = root * basis, (basis / root).T

    def statistic(deviations: np.ndarray) -> np.ndarray:
        r = deviations - onto @ (along @ deviations)
        size = np.einsum("ij,ij->j", r, r)
        return np.einsum("ij,ij->j", r, correlation.multiply(r)) / np.maximum(size, 1e-12)

    residuals = problem.outcome - mean
    residuals -= onto @ (along @ residuals)
    observed = float(statistic(residuals[:, None])[0])
    p = _upper_tail(correlation.cumulants(weight, basis, observed), 0.2 / (n * weight.max()))

    if p > _RESAMPLE_BELOW:
        return p

    def count_reaching(task: tuple[slice, np.random.Generator]) -> int:
        count, stream = task[0].stop - task[0].start, task[1]
        if problem.is_binary:
            drawn = (stream.random((n, count)) < mean[:, None]) - mean[:, None]
        else:
            shuffled = np.tile(residuals, (count, 1))
            drawn = stream.permuted(shuffled, axis=1, out=shuffled).T
        return int((statistic(drawn) >= observed * (1 - 1e-9)).sum())

    # The saddlepoint assumes normal residuals. Where resampling refutes it, that has the say.
    blocks = chunks(_RESAMPLES, max(8, _BLOCK_VALUES // n))
    tasks = zip(blocks, rng.spawn(len(blocks)), strict=True)
    reached = sum(map_threads(count_reaching, tasks, threads))
    if reached and special.bdtrc(reached - 1, _RESAMPLES, p) < _DISAGREEMENT:
        return (reached + 1) / (_RESAMPLES + 1)
    return p


def subject_score_test(problem: Problem, correlation: DenseCorrelation) -> float:
    """The p-value where rows belong to subjects. Only likeness between subjects counts.

    Each subject's residuals are taken as they are, but for their sign, so the test holds however
    a subject's own rows depend on each other. Skewed residuals make that too bold, as when a clade
    has no flare, so the p-value for normal residuals is taken where it is larger.
    """
    assert problem.rows is not None
    owner, basis = problem.rows.owner, linalg.orth(problem.design)
    n, same = len(owner), owner[:, None] == owner
    if n - basis.shape[1] < 2:
        return math.nan
    keep = np.eye(n) - basis @ basis.T
    residuals = problem.outcome - basis @ (basis.T @ problem.outcome)
    form = correlation.matrix - basis @ (basis.T @ correlation.matrix)
    form -= (form @ basis) @ basis.T
    form[same] = 0.0
    variance = residuals @ residuals / (n - basis.shape[1])
    # Fitting the covariates ties subjects' residuals together a little, which this takes off.
    expected = max((form * keep).sum() * variance, 0.0)
    by_subject = sparse.csr_array((residuals, (owner, np.arange(n))))
    pairs = by_subject @ (by_subject @ form).T
    if np.abs(pairs).max() <= 1e-9 * variance:
        return 1.0

    def tail(matrix: np.ndarray) -> float:
        values = np.linalg.eigvalsh(matrix)
        unit = np.linalg.norm(values)
        central, observed = chi_square_cumulants(values / unit), (pairs.sum() - expected) / unit
        return _upper_tail(lambda t: central(t) - t * observed, 0.01)

    return max(tail(pairs), tail(form * variance))


def _upper_tail(cumulants: Cumulants, step: float) -> float:
    """P(Q > 0) by the saddlepoint, for a quadratic form Q. `step` lies within its domain."""
    while cumulants(step) + cumulants(-step) < 1e-5:
        step *= 3
        if step > 1e5:  # Q is constant, as on a star: the tree tells no tips apart
            return 1.0
    t = 0.0
    for _ in range(200):
        below, value, above = (cumulants(t + side * step) for side in (-1, 0, 1))
        if value < math.log(_SMALLEST_P) or not 0 < above - 2 * value + below < math.inf:
            return _SMALLEST_P if t > 0 else 1.0
        sd = math.sqrt(above - 2 * value + below) / step
        distance = (above - below) / (2 * step * sd)
        step = 0.01 / sd
        if abs(distance) < 1e-6:
            break
        # A log determinant is self-concordant, so this damping never leaves the domain.
        t -= distance / sd / (1 + 1.5 * abs(distance))
    root = math.copysign(math.sqrt(max(-2 * value, 0.0)), t)
    if abs(root) > 0.1:
        correction = math.log(t * sd / root) / root
    else:  # its limit is a sixth of the skewness
        odd = [cumulants(t + side * step) - cumulants(t - side * step) for side in (1, 2)]
        correction = (odd[1] - 2 * odd[0]) / (2 * (step * sd) ** 3) / 6
    return max(float(special.ndtr(-root - correction)), _SMALLEST_P)
