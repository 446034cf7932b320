"""Which genes a converged fit calls."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from q2_strain.runtime.positions import chunks
from q2_strain.stats.horseshoe.problem import Regression
from q2_strain.stats.patterns import BLOCK_R2
from q2_strain.stats.posterior import Summary, interval_quantiles, summarize
from q2_strain.stats.saddlepoint import ResidualShape

LOWER, UPPER = interval_quantiles(0.99)
BLOCKS_TRIED = 100
# A hit is withheld if the outcome's tail raises its p-value this many times, and past Bonferroni's
# bound for this error rate.
TAIL_MATTERS, FAMILY_ERROR = 10, 0.05


@dataclass(frozen=True)
class Hits:
    """Flags for each gene."""

    gene: np.ndarray
    block: np.ndarray  # in a block whose summed effect is a hit
    outlier_driven: np.ndarray  # would be a hit, but that the outcome's long tail explains it


def find_hits(
    regression: Regression, effects: np.ndarray, summary: Summary, threshold: float
) -> Hits:
    """`effects` are the draws: (chains, draws, genes).

    The posterior passes one effect around among genes that go together, so that each one's own
    interval holds 0. So the rule is also put to the summed effect of each strong gene's block.
    """
    gene = passes_rule(summary, threshold)
    strongest = np.argsort(-np.abs(summary.mean), kind="stable")[:BLOCKS_TRIED]
    signs = _block_signs(regression.genes, strongest)
    summed = summarize(effects @ signs, (LOWER, UPPER), diagnose=False)
    block = passes_rule(summed, threshold)

    outlier_driven = np.zeros(len(gene), dtype=bool)
    doubted = np.union1d(np.flatnonzero(gene), strongest[block])
    if len(doubted) and not regression.binary:
        outlier_driven[doubted] = _explained_by_tail(regression, summary.mean, doubted)
        block &= ~outlier_driven[strongest]
    in_block = np.count_nonzero(signs[:, block], axis=1) > 0
    return Hits(gene & ~outlier_driven, in_block, outlier_driven)


def passes_rule(effects: Summary, threshold: float) -> np.ndarray:
    """The 99% interval excludes 0, and the mean passes the threshold."""
    excludes_zero = (effects.quantiles[LOWER] > 0) | (effects.quantiles[UPPER] < 0)
    return excludes_zero & (np.abs(effects.mean) > threshold)


def _block_signs(genes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Genes × centres: the sign of their correlation where r² > 0.7, else 0."""

    def standardised(rows: np.ndarray) -> np.ndarray:
        centred = (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32)
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)

    directions = standardised(genes[centres]).T
    r = np.vstack([standardised(genes[rows]) @ directions for rows in chunks(len(genes), 512)])
    return np.sign(r) * (r**2 > BLOCK_R2)


def _explained_by_tail(regression: Regression, mean: np.ndarray, doubted: np.ndarray) -> np.ndarray:
    """Whether the outcome's own long tail could give these genes their scores.

    The model takes residuals to be normal, so a rare gene that one extreme sample happens to carry
    looks certain. Each gene is scored with the effects outside its block taken off.
    """
    genes = regression.genes
    basis = np.linalg.qr(np.column_stack([np.ones(genes.shape[1]), regression.covariates]))[0]

    def adjusted(rows: np.ndarray) -> np.ndarray:
        return rows - rows @ basis @ basis.T

    others = mean[:, None] * (_block_signs(genes, doubted) == 0)
    explained = sum(others[rows].T @ genes[rows] for rows in chunks(len(genes), 512))
    weights, left = adjusted(genes[doubted]), adjusted(regression.outcome - explained)
    z = (weights * left).sum(axis=1) / np.linalg.norm(weights, axis=1) / left.std(axis=1)
    p_value = ResidualShape(adjusted(regression.outcome)).p_values(weights, z)
    normal_p_value = 2 * special.ndtr(-np.abs(z))
    return (p_value > FAMILY_ERROR / len(genes)) & (p_value > TAIL_MATTERS * normal_p_value)
