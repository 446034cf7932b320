"""The usual tests, which take a gene that was not seen to be absent."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from q2_strain.runtime.compiled import kernel
from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats import logistic
from q2_strain.stats.loops import assign

GENES_PER_TASK = 512


@dataclass(frozen=True)
class GlmTests:
    p_rao: np.ndarray
    p_lrt: np.ndarray


def glm_tests(design: np.ndarray, tested: int, seen: np.ndarray, threads: int = 1) -> GlmTests:
    """Logistic regression's score and likelihood-ratio tests of the last `tested` columns."""
    full, _ = logistic.orthogonalise(design)
    p = len(full)
    products = (full[:, None] * full).reshape(p * p, -1)

    def statistics(rows: slice) -> np.ndarray:
        y = seen[rows].astype(float)
        null_loglik, residuals, weights = _fit_each(full[: p - tested], y)
        score = residuals @ full.T
        # Where the covariates alone separate a gene, the information is singular.
        inverse = np.linalg.pinv((weights @ products.T).reshape(-1, p, p), hermitian=True)
        rao = np.einsum("gj,gjk,gk->g", score, inverse, score)
        return np.maximum([rao, 2 * (_fit_each(full, y)[0] - null_loglik)], 0)

    both = np.hstack(map_threads(statistics, chunks(len(seen), GENES_PER_TASK), threads))
    return GlmTests(*special.chdtrc(tested, both))


@kernel
def _fit_each(xt: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's log likelihood, residuals and weights. Under separation, their limits."""
    loglik, residuals, weights = np.empty(len(y)), np.empty(y.shape), np.empty(y.shape)
    work, information = np.empty((4, y.shape[1])), np.empty((len(xt), len(xt)))
    for g in range(len(y)):
        beta = np.zeros(len(xt))
        logistic.maximise(xt, y[g], beta, np.intp(0), work, information, 0.0)
        logistic.residuals_and_weights(xt, y[g], beta, work)
        loglik[g] = logistic.log_likelihood(work[0])
        assign(residuals[g], work[0])
        assign(weights[g], work[1])
    return loglik, residuals, weights


def fisher_test(in_group: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Fisher's exact two-sided p-value for each gene, between a group and the other genomes."""
    genomes, size = len(in_group), int(in_group.sum())
    totals, inside = seen.sum(axis=1), seen[:, in_group].sum(axis=1)
    log_factorial = special.gammaln(np.arange(genomes + 1) + 1)
    p_values = np.empty(len(seen))
    for total in np.unique(totals):
        k = np.arange(max(0, total + size - genomes), min(size, total) + 1)
        cells = np.array([k, size - k, total - k, genomes - size - total + k])
        chances = special.softmax(-log_factorial[cells].sum(axis=0))
        ascending = np.sort(chances)
        genes = np.flatnonzero(totals == total)
        as_rare = np.searchsorted(ascending, chances[inside[genes] - k[0]] * (1 + 1e-7), "right")
        p_values[genes] = np.cumsum(ascending)[as_rare - 1]
    return np.minimum(p_values, 1)
