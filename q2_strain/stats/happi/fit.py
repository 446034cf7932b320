"""Fit genes, and test a linear hypothesis Aβ = c about their presence."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.happi.basis import quality_bases, with_constant
from q2_strain.stats.happi.likelihood import Model
from q2_strain.stats.happi.search import Starts, make_starts, maximise

GENES_PER_TASK = 128


@dataclass(frozen=True)
class Problem:
    """A design, a detection model and a hypothesis, ready for any number of genes.

    The solver sees an orthonormal design whose last columns are the tested ones. So the
    hypothesis just holds some coefficients still, and units and coding make no difference.
    """

    model: Model
    starts: Starts
    to_coefficients: np.ndarray  # (p, p): from the solver's coefficients to the design's


@dataclass(frozen=True)
class Fits:
    """One row for each gene."""

    coefficients: np.ndarray  # (genes, p)
    std_errors: np.ndarray  # (genes, p); missing where the likelihood is flat
    detection_weights: sparse.csr_array  # (genes, basis functions)
    null_coefficients: np.ndarray
    null_detection_weights: sparse.csr_array
    penalized_loglik: np.ndarray
    statistic: np.ndarray
    p_value: np.ndarray  # from χ²
    converged: np.ndarray


def pose(
    design: np.ndarray,
    quality: np.ndarray,
    contrast: np.ndarray,
    target: np.ndarray | float = 0.0,
    *,
    epsilon: np.ndarray | float = 0.0,
    spline_df: int | None = 3,
    firth: bool = True,
) -> Problem:
    """The test of `contrast` @ β = `target`.

    `design` is (genomes, p), of full rank; `contrast` is (h, p), of rank h; `quality` is
    (genomes, columns), higher being better. With `spline_df` None, detection is isotonic.
    """
    genomes, held = len(design), len(contrast)
    scales = np.linalg.norm(design, axis=0)
    lengths = np.linalg.norm(contrast / scales, axis=1)
    scaled_contrast = contrast / scales / lengths[:, None]
    untested = linalg.null_space(scaled_contrast)
    if untested.shape[1] != design.shape[1] - held:
        raise ValueError("The rows of the hypothesis are not independent: drop the redundant ones.")
    directions = np.hstack([untested, np.linalg.pinv(scaled_contrast)]) / scales[:, None]
    triangle = np.linalg.qr(design @ directions, mode="r") / np.sqrt(genomes)
    to_coefficients = directions @ np.linalg.inv(triangle)

    distinct, row_of, counts = np.unique(design, axis=0, return_inverse=True, return_counts=True)
    rows = np.ascontiguousarray((distinct @ to_coefficients).T)
    bases = quality_bases(quality, spline_df)
    model = Model(
        design=rows.take(row_of, axis=1),
        rows=rows,
        row_counts=counts.astype(float),
        row_of=row_of,
        basis=with_constant(bases),
        epsilon=np.full(genomes, epsilon, dtype=float),
        firth=bool(firth),
        isotonic=spline_df is None,
    )
    held_values = triangle[-held:, -held:] @ (target / lengths)
    starts = make_starts(model, [len(basis) for basis in bases], held_values)
    return Problem(model, starts, to_coefficients)


@dataclass(frozen=True)
class Maxima:
    """What the solver leaves, in its own coefficients: [:, 0] the full fit, [:, 1] the null."""

    thetas: np.ndarray
    values: np.ndarray
    covariance: np.ndarray
    converged: np.ndarray

    @property
    def statistic(self) -> np.ndarray:
        # The full fit is also climbed from the null's, so only rounding can put it below.
        return np.maximum(2 * (self.values[:, 0] - self.values[:, 1]), 0)


def find_maxima(model: Model, starts: Starts, seen: np.ndarray) -> Maxima:
    genes, p = len(seen), len(model.design)
    thetas, values = np.empty((genes, 2, starts.theta.shape[1])), np.empty((genes, 2))
    covariance, converged = np.full((genes, p, p), np.nan), np.empty(genes, dtype=bool)
    seen = np.ascontiguousarray(seen, dtype=float)
    maximise(model, starts, seen, thetas, values, covariance, converged)
    return Maxima(thetas, values, covariance, converged)


def fit_genes(problem: Problem, seen: np.ndarray, threads: int = 1) -> Fits:
    """Fit each row of `seen`, (genes, genomes). The null keeps the full design's penalty."""
    model, transform = problem.model, problem.to_coefficients
    p = len(transform)
    # The penalty in the design's own units, so that F can be compared with other programs'.
    unit_shift = -np.linalg.slogdet(transform)[1] if model.firth else 0.0

    def fit_chunk(rows: slice) -> Fits:
        maxima = find_maxima(model, problem.starts, seen[rows])
        full, null = maxima.thetas[:, 0], maxima.thetas[:, 1]
        variances = ((transform @ maxima.covariance) * transform).sum(axis=2)
        return Fits(
            coefficients=full[:, :p] @ transform.T,
            std_errors=np.sqrt(np.where(variances > 0, variances, np.nan)),
            detection_weights=sparse.csr_array(full[:, p:]),
            null_coefficients=null[:, :p] @ transform.T,
            null_detection_weights=sparse.csr_array(null[:, p:]),
            penalized_loglik=maxima.values[:, 0] + unit_shift,
            statistic=maxima.statistic,
            p_value=special.chdtrc(problem.starts.held, maxima.statistic),
            converged=maxima.converged,
        )

    parts = map_threads(fit_chunk, chunks(len(seen), GENES_PER_TASK), threads)
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Fits(*((sparse.vstack if sparse.issparse(c[0]) else np.concatenate)(c) for c in columns))
