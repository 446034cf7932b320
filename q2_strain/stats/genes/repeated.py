"""Each gene's test where the outcome changes within subjects.

The evidence has two parts. Within subjects, does the gene come and go with the outcome? Between
them, do those who carry it more often have a higher outcome? Each part is a score test whose
variance holds for any dependence among a subject's samples.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.genes.components import Components
from q2_strain.stats.genes.glm import fit_logistic_genes
from q2_strain.stats.genes.mixed_model import NullModel, fit_null, linear_null, score_genes, span
from q2_strain.stats.multiple_testing import z_of
from q2_strain.stats.visits import Visits

CELLS_PER_CHUNK = 1 << 17
FEWEST_UNPAIRED = 5
_UNTESTED = np.array([[0], [0], [np.nan], [np.nan]])  # the fields of a `Part`


@dataclass(frozen=True)
class Part:
    """One row a gene. A gene that does not vary in this way has z and size 0."""

    z: np.ndarray
    size: np.ndarray  # the length of what the covariates leave of the gene
    slope: np.ndarray  # by least squares
    std_error: np.ndarray

    @property
    def p_value(self) -> np.ndarray:
        return np.where(self.size > 0, 2 * special.ndtr(-np.abs(self.z)), np.nan)


@dataclass(frozen=True)
class RepeatedTests:
    within: Part
    between: Part
    p_value: np.ndarray
    nulls: list[NullModel]


def repeated_tests(
    x: np.ndarray,
    y: np.ndarray,
    genes: np.ndarray,
    visits: Visits,
    kinship: Components | None = None,
    threads: int = 1,
) -> RepeatedTests:
    """x: samples × terms. genes: genes × samples. With a kinship, lineage is adjusted for."""
    found, (rows, changing) = visits.variances(x, y), visits.changing(y)
    inner = outer = None
    if found.changing:
        inner = _null(x[rows], y[rows], kinship, rows, changing, is_within=True)
    # Pairs say nothing between subjects, but enough samples that lost their partners do.
    n_steady = len(visits.counts) - len(changing.counts)
    if found.means and (n_steady >= FEWEST_UNPAIRED or not found.are_means_fixed):
        outer = _null(x, y, kinship, np.arange(len(y)), visits, is_within=False)

    def test(some: slice) -> np.ndarray:
        g = np.ascontiguousarray(genes[some].T, dtype=float)
        nothing = np.tile(_UNTESTED, g.shape[1])
        within = _within(inner, changing.deviations(g[rows]), changing) if inner else nothing
        return np.array([within, _between(outer, visits.means(g), visits) if outer else nothing])

    parts = map_threads(test, chunks(len(genes), max(64, CELLS_PER_CHUNK // len(y))), threads)
    within, between = (Part(*part) for part in np.concatenate(parts, axis=2))

    # The weights are those of a mixed model in which one effect acts both within and between.
    noise_of_means = max(found.means, found.within * np.mean(1 / visits.counts), 1e-300)
    weights = (
        within.size * np.sqrt(found.changing) / max(found.within, 1e-300),
        between.size * np.sqrt(found.means) / noise_of_means,
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (weights[0] * within.z + weights[1] * between.z) / np.hypot(*weights)
        pooled, alone, share = 2 * special.ndtr(-np.abs(z)), between.p_value, found.share_between
        # A gene that only flickers within subjects would drown an effect between them, so that
        # gets a test of its own. Simes' rule shares the error rate as the outcome's variance is.
        either = np.fmin(np.fmin(pooled / (1 - share), alone / share), np.maximum(pooled, alone))
    p_value = np.where(np.isnan(alone), pooled, either)
    return RepeatedTests(within, between, p_value, [null for null in (inner, outer) if null])


def paired_log_odds(
    x: np.ndarray, y: np.ndarray, genes: np.ndarray, visits: Visits, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's log odds ratio within subjects, and its standard error.

    It is the conditional logistic regression of pairs of one subject's samples: which of the two
    has the higher outcome? Unlike a fit with a term for each subject, it is unbiased.
    """
    higher, lower = visits.pairs(y)
    differences = span(x[higher] - x[lower])
    if len(higher) < differences.shape[1] + 3:
        return np.full(len(genes), np.nan), np.full(len(genes), np.nan)
    values = genes.view(np.int8) if genes.dtype == bool else genes
    change = np.take(values, higher, axis=1) - np.take(values, lower, axis=1)
    # Firth's penalty only where the gene always changes one way, as the estimate is then infinite.
    is_one_way = (change.min(axis=1) >= 0) | (change.max(axis=1) <= 0)
    fit = fit_logistic_genes(differences, np.ones(len(higher)), change, is_one_way, threads)
    # A sample that is in several pairs tells less than so many new samples would.
    reuse = (np.bincount(np.append(higher, lower)) ** 2).sum() / (2 * len(higher))
    return fit.estimate[:, -1], fit.std_error[:, -1] * np.sqrt(reuse)


def _null(
    x: np.ndarray,
    y: np.ndarray,
    kinship: Components | None,
    rows: np.ndarray,
    visits: Visits,
    is_within: bool,
) -> NullModel | None:
    part, spent = (visits.deviations, len(visits.counts)) if is_within else (visits.means, 0)
    if kinship is None:
        return linear_null(part(x), part(y), spent)
    kinship = kinship.among(part(kinship.vectors[rows]))
    return fit_null(part(x), part(y), kinship, binary=False, spent=spent)


def _project(null: NullModel, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the null model leaves of g (rows × genes), and gᵀPg: 0 where nothing is left."""
    rest = g - null.whitened.T @ (null.whitened @ g)
    left = np.einsum("ij,ij->j", g, rest)
    return rest, np.where(left > 1e-9 * np.einsum("ij,ij->j", g, g) + 1e-20, left, 0.0)


def _within(null: NullModel, g: np.ndarray, visits: Visits) -> np.ndarray:
    """The fields of `Part`, from deviations of shape (samples, genes)."""
    (rest, left), r, sums = _project(null, g), null.residual, visits.sums
    terms, squares = (sums * r).tocsr() @ rest, sums @ rest**2
    degrees = len(r) - len(visits.counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The larger of the variances that each subject's own score, and shuffled visits, give.
        shuffled = (sums @ r**2 / (visits.counts - 1)) @ squares
        usual = squares.sum(axis=0) * (r @ r) / degrees
        inflation = np.maximum((terms**2).sum(axis=0), shuffled) / usual
        z = r @ g / np.sqrt(inflation * left / null.scale)
        slope = r @ g * null.scale / left
        robust = ((terms * null.scale - slope * squares) ** 2).sum(axis=0) / left**2
        model = np.maximum((r @ r) * null.scale**2 - slope**2 * left, 0) / degrees / left
        spent = degrees / max(degrees - len(null.whitened) - 1, 1)
        return _fields(z, left, slope, np.sqrt(np.maximum(robust, model) * spent))


def _between(null: NullModel, g: np.ndarray, visits: Visits) -> np.ndarray:
    """The fields of `Part`, from means of shape (subjects, genes)."""
    g = g - g.mean(axis=0)
    (rest, left), r = _project(null, g), null.residual
    # A mean of few samples is noisier, in both the gene and the outcome.
    few = np.minimum(visits.counts, 4)
    noise = (np.bincount(few, r**2) / np.maximum(np.bincount(few), 1))[few] / np.mean(r**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        inflation = np.maximum(noise @ rest**2 / (rest**2).sum(axis=0), 1)
        z = np.sign(r @ g) * z_of(score_genes(null, g.T)) / np.sqrt(inflation)
        slope, degrees = r @ g * null.scale / left, max(len(r) - len(null.whitened) - 1, 1)
        variance = np.maximum((r @ r) * null.scale**2 - slope**2 * left, 0) / degrees
        return _fields(z, left, slope, np.sqrt(inflation * variance / left))


def _fields(z: np.ndarray, left: np.ndarray, slope: np.ndarray, error: np.ndarray) -> np.ndarray:
    varies = (left > 0) & np.isfinite(z)
    return np.where(varies, [z, np.sqrt(left), slope, error], _UNTESTED)
