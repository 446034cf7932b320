"""Each gene's score test under a mixed model whose kinship is the samples' gene content.

The kinship enters through its leading components, so the cost is linear in the samples.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.genes.components import Components
from q2_strain.stats.saddlepoint import TAIL, ResidualShape, bernoulli_p_values

MOST_FIXED_COMPONENTS = 10
SAMPLES_PER_FIXED_COMPONENT = 50
WIDE_GAP = 3.0
# Fixed effects get this prior variance, on the scale of the log odds or of the residual SD. It
# leaves them free, yet keeps a clade that holds only cases finite.
FIXED_VARIANCE = 25.0
FEWEST_DEGREES = 3
LOG_VARIANCE_RANGE = (-9.0, 7.0)


@dataclass(frozen=True)
class NullModel:
    """y ~ covariates + lineage. Its projection is P = (W − whitenedᵀ whitened) / scale."""

    weight: np.ndarray
    whitened: np.ndarray  # effects × samples
    residual: np.ndarray  # P times the working outcome
    scale: float
    mu: np.ndarray | None  # fitted probabilities, if binary
    fixed_components: int
    lineage_variance: float  # of the kinship term, over the residual variance if continuous


def span(x: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the columns of x, whatever their units and rank."""
    norms = np.linalg.norm(x, axis=0)
    kept = norms > 1e-12 * np.abs(x).max(initial=0)
    return linalg.orth(x[:, kept] / norms[kept], 1e-9) if kept.any() else x[:, :0]


def linear_null(x: np.ndarray, y: np.ndarray, spent: int = 0) -> NullModel | None:
    """Least squares of y on x (samples × terms), with no lineage term. None if it leaves nothing.

    `spent` degrees of freedom were already taken out of both.
    """
    basis = span(x)
    residual, degrees = y - basis @ (basis.T @ y), len(y) - spent - basis.shape[1]
    if degrees < FEWEST_DEGREES or residual @ residual <= 1e-12 * (y @ y):
        return None
    scale = residual @ residual / degrees
    return NullModel(np.ones(len(y)), basis.T, residual / scale, scale, None, 0, 0.0)


def count_fixed_components(kinship: Components) -> int:
    """The components before the last wide gap in the spectrum, as far as the samples allow."""
    most = min(MOST_FIXED_COMPONENTS, len(kinship.vectors) // SAMPLES_PER_FIXED_COMPONENT)
    values = kinship.values[: most + 1]
    gaps = np.flatnonzero(values[:-1] > WIDE_GAP * values[1:])
    return int(gaps[-1]) + 1 if len(gaps) else 0


def fit_null(
    x: np.ndarray, y: np.ndarray, kinship: Components, *, binary: bool, spent: int = 0
) -> NullModel:
    """By REML, inside penalised quasi-likelihood if the outcome is binary."""
    n, leading = len(y), count_fixed_components(kinship)
    x = span(x)
    fixed = np.vstack([x.T, kinship.vectors[:, :leading].T]) * np.sqrt(n)
    random = (kinship.vectors * np.sqrt(kinship.values * n / kinship.total))[:, leading:].T
    effects = np.vstack([fixed, random])
    # A continuous outcome's covariates cannot separate it, so they are left wholly free.
    precision = np.full(len(fixed), 1 / FIXED_VARIANCE)
    precision[: x.shape[1]] = 1e-2 / FIXED_VARIANCE if binary else 0
    degrees = None if binary else n - spent - x.shape[1]

    weight, working, mu = np.ones(n), (y - y.mean()) / y.std(), None
    eta = np.full(n, special.logit(y.mean())) if binary else np.zeros(n)
    for _ in range(50):
        if binary:
            mu = special.expit(np.clip(eta, -25, 25))
            weight = mu * (1 - mu)
            working = eta + (y - mu) / weight
        rooted = effects * np.sqrt(weight)
        gram, score = rooted @ rooted.T, effects @ (weight * working)
        variance, left = _reml(gram, score, weight @ working**2, precision, degrees)
        penalty = np.concatenate([precision, np.full(len(random), 1 / variance)])
        factor = np.linalg.cholesky(gram + np.diag(penalty))
        fitted = linalg.cho_solve((factor, True), score) @ effects
        change = np.abs(fitted - eta).max()
        if not binary or change < 1e-3:
            break
        eta += (fitted - eta) * min(1, 4 / change)

    scale = 1.0 if degrees is None else left / degrees
    whitened = linalg.solve_triangular(factor, effects * weight, lower=True)
    residual = weight * (working - fitted) / scale
    return NullModel(weight, whitened, residual, scale, mu, leading, variance)


def score_genes(
    null: NullModel, genes: np.ndarray, threads: int = 1, centre: bool = True
) -> np.ndarray:
    """The p-value of each row of genes × samples. Rows that are not samples are not centred."""
    shape = ResidualShape(null.residual)

    def test(rows: slice) -> np.ndarray:
        g = genes[rows].astype(float)
        g -= centre * g.mean(axis=1, keepdims=True)
        explained = g @ null.whitened.T
        whole = g**2 @ null.weight
        left = whole - np.einsum("ij,ij->i", explained, explained)
        spread = np.sqrt(np.where(left > 1e-9 * whole, left / null.scale, np.inf))
        z = g @ null.residual / spread
        p = 2 * special.ndtr(-np.abs(z))

        tail = np.flatnonzero(p < TAIL)
        # How much each sample's own error adds to the score.
        weights = (g[tail] - explained[tail] @ null.whitened / null.weight) / spread[tail, None]
        if null.mu is None:
            p[tail] = np.maximum(p[tail], shape.p_values(weights, z[tail]))
        else:
            p[tail] = bernoulli_p_values(weights, null.mu, z[tail])
        return p

    return np.concatenate(map_threads(test, chunks(len(genes), 512), threads))


def _reml(
    gram: np.ndarray, score: np.ndarray, total: float, precision: np.ndarray, degrees: int | None
) -> tuple[float, float]:
    """The kinship term's variance, and the penalised sum of squares there.

    With the fixed effects eliminated, one eigendecomposition makes every trial value cheap.
    `degrees` is given where the residual variance is unknown, and is then profiled out.
    """
    k = len(precision)
    solved = np.linalg.solve(
        gram[:k, :k] + np.diag(precision), np.column_stack([score[:k], gram[:k, k:]])
    )
    total -= score[:k] @ solved[:, 0]
    values, vectors = np.linalg.eigh(gram[k:, k:] - gram[k:, :k] @ solved[:, 1:])
    values = np.maximum(values, 0)
    squares = (vectors.T @ (score[k:] - gram[k:, :k] @ solved[:, 0])) ** 2

    def left(log_variance: float) -> float:
        return max(total - (squares / (values + np.exp(-log_variance))).sum(), 1e-12)

    def deviance(log_variance: float) -> float:
        fit = left(log_variance) if degrees is None else degrees * np.log(left(log_variance))
        return fit + np.log1p(np.exp(log_variance) * values).sum()

    grid = np.linspace(*LOG_VARIANCE_RANGE, 17)
    coarse = min(grid, key=deviance)
    best = optimize.minimize_scalar(deviance, bounds=(coarse - 1, coarse + 1), method="bounded").x
    return float(np.exp(best)), left(best)
