"""The model's data and one chain's state, as the kernels take them.

Gene j has effect β_j ~ N(0, 1 / (1/s_j² + 1/c²)), with s_j = τ λ_j ~ half-Cauchy(τ). Given
Pólya-Gamma weights, either family is a weighted linear regression. The priors of the intercept and
covariates are extra rows of that regression, so a linear change of variables carries them along.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from q2_strain.runtime.positions import chunks
from q2_strain.stats.horseshoe.relatives import count_relatives, sketch

COVARIATE_SD = 2.0
# The intercept has a t prior, and the residual SD a half-t, of this shape.
T_DEGREES, T_SCALE = 3.0, 2.5
# c² ~ InvGamma(SLAB_SHAPE, SLAB_SCALE)
SLAB_SHAPE, SLAB_SCALE = 2.0, 2.0

# Positions in `Chain.scales`.
TAU, SLAB, SIGMA = 0, 1, 2


@dataclass(frozen=True)
class Regression:
    """What either engine fits."""

    genes: np.ndarray  # (genes, samples): 0/1, or the share of a subject's samples
    covariates: np.ndarray  # (samples, covariates): centred, with no intercept
    outcome: np.ndarray  # (samples,): 0/1, or standardised
    binary: bool
    global_scale: float  # of τ's half-Cauchy prior; a continuous outcome multiplies it by σ


class Problem(NamedTuple):
    """A `Regression` over rows: the samples, then one prior row for each fixed term."""

    genes: np.ndarray  # (genes, rows) float32, less their projection on `fixed`
    fixed: np.ndarray  # (terms, rows) float32: intercept, covariates
    outcome: np.ndarray
    binary: bool
    global_scale: float
    variances: np.ndarray  # (genes,) over the rows
    mean_variance: float
    sketches: np.ndarray
    n_relatives: np.ndarray


class Chain(NamedTuple):
    effects: np.ndarray  # (genes,) β
    local: np.ndarray  # (genes,) s
    fixed: np.ndarray  # (terms,) coefficients of `Problem.fixed`
    scales: np.ndarray  # τ, c, σ
    weights: np.ndarray  # (rows,) float32
    response: np.ndarray  # (rows,) float32
    residual: np.ndarray  # (rows,) float32: response less linear predictor


def prepare(regression: Regression) -> Problem:
    """Make the genes orthogonal to the fixed terms, so that a gene can move while those stand."""
    n_genes, n_samples = regression.genes.shape
    design = np.column_stack([np.ones(n_samples), regression.covariates])
    fixed = np.vstack([design, np.eye(design.shape[1])])
    projection = np.linalg.pinv(fixed)[:, :n_samples]
    genes = np.zeros((n_genes, len(fixed)), np.float32)
    for chunk in chunks(n_genes, 512):
        carried = regression.genes[chunk].astype(np.float64)
        adjusted = -(carried @ projection.T) @ fixed.T
        adjusted[:, :n_samples] += carried
        genes[chunk] = adjusted
    sketches = sketch(genes)
    variances = np.einsum("gr,gr->g", genes, genes).astype(np.float64) / len(fixed)
    return Problem(
        genes,
        np.ascontiguousarray(fixed.T, np.float32),
        np.array(regression.outcome, np.float64),
        bool(regression.binary),
        float(regression.global_scale),
        variances,
        float(variances.mean()),
        sketches,
        count_relatives(sketches),
    )


def start_chain(problem: Problem, rng: np.random.Generator) -> Chain:
    """A start with scattered scales, so that chains that agree have forgotten it."""
    n_genes, n_rows = problem.genes.shape
    scales = np.exp(rng.uniform(-1, 1, 3) * [2.0, 0.5, 0.5]) * [problem.global_scale, 1, 1]
    if problem.binary:
        scales[SIGMA] = 1.0
    return Chain(
        effects=np.zeros(n_genes),
        local=scales[TAU] * np.abs(rng.standard_cauchy(n_genes)),
        fixed=np.zeros(len(problem.fixed)),
        scales=scales,
        weights=np.full(n_rows, COVARIATE_SD**-2, np.float32),
        response=np.zeros(n_rows, np.float32),
        residual=np.zeros(n_rows, np.float32),
    )
