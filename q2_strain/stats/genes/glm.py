"""`outcome ~ covariates + gene`, one gene at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import blas

from q2_strain.runtime.compiled import kernel
from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats import logistic
from q2_strain.stats.cholesky import cholesky, inverse_row
from q2_strain.stats.loops import assign
from q2_strain.stats.row_sums import sum_squares
from q2_strain.stats.saddlepoint import TAIL, ResidualShape

METHODS = np.array(
    [
        *("aliased", "unconverged", "logistic", "firth", "linear", "saddlepoint"),
        *("multinomial", "ordinal", "penalised"),
    ],
    object,
)
ALIASED, UNCONVERGED, LOGISTIC, FIRTH, LINEAR, SADDLEPOINT, MULTINOMIAL, ORDINAL, PENALISED = range(
    len(METHODS)
)
SMALLEST_WALD_CELL = 5
CELLS_PER_CHUNK = 1 << 17


@dataclass(frozen=True)
class GeneTests:
    """One row a gene. The columns are the design's terms and, last, the gene.

    With more than two levels they are the gene's alone: one trend, or one for each further level.
    """

    estimate: np.ndarray
    std_error: np.ndarray
    p_value: np.ndarray  # of the gene; NaN if it is aliased or its fit failed
    method: np.ndarray  # positions in METHODS


def fit_logistic_genes(
    x: np.ndarray, y: np.ndarray, genes: np.ndarray, sparse: np.ndarray, threads: int = 1
) -> GeneTests:
    """Wald tests; Firth's estimate and likelihood ratio where `sparse` says, or a fit separates.

    x: samples × terms, of full rank. genes: genes × samples.
    """
    xt, to_original = logistic.orthogonalise(x)
    null = logistic.fit_logistic(xt.T, y)
    if not null.converged:
        null, sparse = logistic.fit_logistic(xt.T, y, firth=True), np.ones_like(sparse)
    null_information = np.linalg.inv(null.covariance)
    start = np.append(null.coefficients, 0.0)
    y, at_null = np.array(y, dtype=float), logistic.workspace(xt)
    logistic.residuals_and_weights(xt, y, null.coefficients, at_null)

    def fit(rows: slice) -> GeneTests:
        g = Predictors(genes[rows], xt)
        count, terms = len(g.scale), len(start)
        method = np.where(g.aliased, ALIASED, np.where(sparse[rows], FIRTH, LOGISTIC))
        beta, ratio = np.tile(start, (count, 1)), np.full(count, np.nan)
        root = np.zeros((count, terms, terms))
        design = np.vstack([xt, y])
        work = logistic.workspace(design)
        _fit_each(
            design, y, g.rest, g.scale, at_null, null_information, method, work, beta, root, ratio
        )

        beta[method <= UNCONVERGED] = np.nan
        estimate, std_error = g.original_terms(to_original, beta, root)
        wald = np.abs(estimate[:, -1] / std_error[:, -1])
        z = np.where(method == FIRTH, np.sqrt(np.maximum(ratio, 0)), wald)
        return GeneTests(estimate, std_error, 2 * special.ndtr(-z), method)

    return in_chunks(fit, genes, threads)


def fit_linear_genes(
    x: np.ndarray, y: np.ndarray, genes: np.ndarray, threads: int = 1
) -> GeneTests:
    """t tests. A skewed outcome breaks their tail, so a larger saddlepoint p-value prevails."""
    xt, to_original = logistic.orthogonalise(x)
    n, degrees = len(y), len(y) - len(xt) - 1
    null = xt @ y / n
    residuals = y - null @ xt
    shape = ResidualShape(residuals)

    def fit(rows: slice) -> GeneTests:
        g = Predictors(genes[rows], xt)
        slope = np.where(g.aliased, np.nan, g.rest @ residuals / (n * g.scale))
        variance = np.maximum(residuals @ residuals - n * slope**2, 0) / degrees
        beta = np.column_stack([np.tile(null, (len(slope), 1)), slope])
        root = np.sqrt(variance / n)[:, None, None] * np.eye(len(xt) + 1)
        estimate, std_error = g.original_terms(to_original, beta, root)
        with np.errstate(divide="ignore"):
            p_value = 2 * special.stdtr(degrees, -np.abs(slope) / np.sqrt(variance / n))

        method = np.where(g.aliased, ALIASED, LINEAR)
        tail = np.flatnonzero(p_value < TAIL)
        score = slope[tail] * np.sqrt(n * (degrees + 1) / (residuals @ residuals))
        saddlepoint = shape.p_values(g.rest[tail], score)
        method[tail[saddlepoint > p_value[tail]]] = SADDLEPOINT
        p_value[tail] = np.maximum(p_value[tail], saddlepoint)
        return GeneTests(estimate, std_error, p_value, method)

    return in_chunks(fit, genes, threads)


class Predictors:
    """Genes as the part that the design does not span. They are fitted over `scale`."""

    def __init__(self, genes: np.ndarray, xt: np.ndarray) -> None:
        self.rest = genes.astype(float, order="C")
        self.spanned = self.rest @ xt.T / xt.shape[1]
        if len(xt):
            blas.dgemm(-1, xt.T, self.spanned.T, 1, self.rest.T, overwrite_c=True)
        scale = np.sqrt(sum_squares(self.rest) / xt.shape[1])
        self.aliased = scale <= 1e-7 * np.linalg.norm(self.spanned, axis=1)
        self.scale = np.where(self.aliased, 1, scale)

    def original_terms(
        self, to_original: np.ndarray, beta: np.ndarray, root: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Estimates and standard errors, from coefficients whose covariance is root rootᵀ."""
        both = np.concatenate([beta[:, :, None], root], axis=2)
        both[:, -1] /= self.scale[:, None]
        both[:, :-1] = to_original @ (both[:, :-1] - self.spanned[:, :, None] * both[:, -1:])
        std_error = np.sqrt(np.einsum("ijk,ijk->ij", both[:, :, 1:], both[:, :, 1:]))
        missing = np.isnan(beta[:, -1:])
        return np.where(missing, np.nan, both[:, :, 0]), np.where(missing, np.nan, std_error)


def in_chunks(fit: Callable[[slice], GeneTests], genes: np.ndarray, threads: int) -> GeneTests:
    size = int(np.clip(CELLS_PER_CHUNK // genes.shape[1], 64, 1024))
    parts = map_threads(fit, chunks(len(genes), size), threads)
    return GeneTests(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@kernel
def _fit_each(
    xt: np.ndarray,
    y: np.ndarray,
    genes: np.ndarray,
    scale: np.ndarray,
    null: np.ndarray,
    null_information: np.ndarray,
    method: np.ndarray,
    work: np.ndarray,
    beta: np.ndarray,
    root: np.ndarray,
    ratio: np.ndarray,
) -> None:
    """Fit from `beta`, with each gene in turn as the last row of `xt`."""
    last = len(xt) - 1
    information, factor = np.zeros((last + 1, last + 1)), np.zeros((last + 1, last + 1))
    start = np.empty(last + 1)
    for g in range(len(genes)):
        if method[g] == ALIASED:
            continue
        shrink = 1 / scale[g]
        for i in range(len(y)):
            xt[last, i] = genes[g, i] * shrink
        assign(start, beta[g])
        if method[g] == LOGISTIC:
            for j in range(last):
                assign(information[j], null_information[j])
            logistic.step_from_null(xt, y, null, beta[g], work, information)
            if not logistic.maximise(xt, y, beta[g], last, work, information, 0.0):
                method[g] = FIRTH
        if method[g] == FIRTH:
            assign(beta[g], start)
            without = logistic.maximise_firth(xt, y, beta[g], last, work, information)
            ratio[g] = 2 * (
                logistic.maximise_firth(xt, y, beta[g], last + 1, work, information) - without
            )
            if np.isnan(ratio[g]):
                method[g] = UNCONVERGED
                continue
        cholesky(information, factor, last + 1)
        for j in range(last + 1):
            inverse_row(factor, j, start)
            for k in range(j + 1):
                root[g, k, j] = start[k]
