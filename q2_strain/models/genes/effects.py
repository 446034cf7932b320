"""Each gene's estimate and tests, by the method that the outcome and the subjects call for."""

from dataclasses import dataclass, replace

import numpy as np

from q2_strain.models.class_sizes import has_both_classes
from q2_strain.stats.genes import mixed_model
from q2_strain.stats.genes.components import Components
from q2_strain.stats.genes.glm import METHODS, SMALLEST_WALD_CELL, GeneTests
from q2_strain.stats.genes.levels import fit_multinomial_genes
from q2_strain.stats.genes.mixed_model import NullModel, span
from q2_strain.stats.genes.repeated import paired_log_odds, repeated_tests
from q2_strain.stats.multiple_testing import joint_p_values
from q2_strain.stats.patterns import count_carriers
from q2_strain.study.analysis import Analysis

Columns = dict[str, np.ndarray]  # of genes.tsv


@dataclass(frozen=True)
class PosedGenes:
    """The distinct predictors of one species, in the rows of one analysis."""

    analysis: Analysis
    x: np.ndarray  # rows × terms
    predictors: np.ndarray  # genes × rows
    carriers: np.ndarray  # genes × rows, booleans
    is_presence: bool

    @property
    def y(self) -> np.ndarray:
        return self.analysis.y.to_numpy()

    def asking(self, analysis: Analysis) -> tuple["PosedGenes", np.ndarray]:
        """The same genes for an analysis of some of the rows; and those rows."""
        rows = self.analysis.y.index.get_indexer(analysis.y.index)
        if len(rows) == len(self.x):
            return replace(self, analysis=analysis), rows
        predictors, carriers = (np.take(g, rows, axis=1) for g in (self.predictors, self.carriers))
        return PosedGenes(
            analysis, span(self.x[rows]), predictors, carriers, self.is_presence
        ), rows

    def smallest_cells(self) -> np.ndarray:
        """The smallest count in each gene's table of carriage against a discrete outcome."""
        if not self.analysis.outcome.is_discrete:
            return np.zeros(len(self.carriers))
        levels, sizes = np.unique(self.y, return_counts=True)
        present = np.array([count_carriers(self.carriers, self.y == level) for level in levels])
        # An abundance still varies among carriers, so a gene that none lacks is not sparse.
        cells = np.vstack([present, sizes[:, None] - present]) if self.is_presence else present
        return cells.min(axis=0)

    def parts(self) -> list[tuple["PosedGenes", np.ndarray]]:
        return [self.asking(part) for part in self.analysis.parts() if has_both_classes(part)]


def plain_tests(posed: PosedGenes, threads: int) -> tuple[Columns, GeneTests | None]:
    """`estimate`, `std_error`, `method` and `p_value`, then any that this design adds.

    The second value has every term's estimate, where one regression gives the gene's.
    """
    analysis = posed.analysis
    if analysis.visits is not None:
        return _within_subjects(posed, threads), None
    fewest = posed.smallest_cells()
    tests = analysis.outcome.fit_genes(posed.x, posed.y, posed.predictors, fewest, threads)
    columns = {"estimate": tests.estimate[:, -1], "std_error": tests.std_error[:, -1]}
    columns |= {"method": METHODS[tests.method], "p_value": tests.p_value}
    if not (contrasts := analysis.contrasts()):
        return columns, tests
    is_trend, by_level = analysis.outcome.n_directions == 1, tests
    if is_trend:
        is_sparse = fewest < SMALLEST_WALD_CELL
        by_level = fit_multinomial_genes(posed.x, posed.y, posed.predictors, is_sparse, threads)
    present = [level for level, own in contrasts.items() if own.y.any()]
    found = dict(
        zip(present, zip(by_level.estimate.T, by_level.std_error.T, strict=True), strict=True)
    )
    return _with_levels(columns, list(contrasts), found, is_trend), None


def lineage_tests(
    posed: PosedGenes, kinship: Components, threads: int
) -> tuple[np.ndarray, list[NullModel]]:
    """Each gene's p-value with lineage adjusted for, and the null models that gave it."""
    p_values, nulls = [], []
    for part, rows in posed.parts():
        analysis, related = part.analysis, kinship.among(kinship.vectors[rows])
        if analysis.visits is None:
            is_binary = analysis.outcome.is_binary
            nulls.append(mixed_model.fit_null(part.x, analysis.scores, related, binary=is_binary))
            p_values.append(mixed_model.score_genes(nulls[-1], part.predictors, threads))
        else:
            arguments = part.x, analysis.scores, part.predictors, analysis.visits
            tests = repeated_tests(*arguments, related, threads)
            p_values.append(tests.p_value)
            nulls += tests.nulls
    return joint_p_values(p_values), nulls


def _within_subjects(posed: PosedGenes, threads: int) -> Columns:
    parts = [_two_effects(part, threads) for part, _ in posed.parts()]
    columns = parts[0]
    if not (contrasts := posed.analysis.contrasts()):
        return columns
    if not (is_trend := posed.analysis.outcome.n_directions == 1):
        columns = {name: columns[name] for name in ("estimate", "std_error", "method")}
        columns["p_value"] = joint_p_values([part["p_value"] for part in parts])
    found = {}
    for level, analysis in contrasts.items():
        if has_both_classes(analysis):
            own = _two_effects(posed.asking(analysis)[0], threads)
            found[level] = own["estimate"], own["std_error"]
    return _with_levels(columns, list(contrasts), found, is_trend)


def _two_effects(posed: PosedGenes, threads: int) -> Columns:
    """The effects within and between subjects. `estimate` is the one with the more evidence."""
    analysis, visits, genes = posed.analysis, posed.analysis.visits, posed.predictors
    assert visits is not None
    tests = repeated_tests(posed.x, analysis.scores, genes, visits, threads=threads)
    within, between = ((part.slope, part.std_error) for part in (tests.within, tests.between))
    variances = visits.variances(posed.x, analysis.scores)
    share_between = variances.share_between
    if analysis.outcome.is_discrete:
        within = paired_log_odds(posed.x, posed.y, genes, visits, threads)
        if tests.between.size.any() and not variances.are_means_fixed:
            between = _log_odds_between(posed, share_between, threads)
    if variances.are_means_fixed:  # the pairs would pull it to 0, whatever the gene does
        between = np.full(len(genes), np.nan), np.full(len(genes), np.nan)
    has_within = np.isfinite(within[0]) & (tests.within.size > 0)
    is_between = ~has_within | (
        (np.abs(tests.between.z) > np.abs(tests.within.z)) & (share_between > 0)
    )
    method = np.where(is_between, "between subjects", "within subjects").astype(object)
    method[np.isnan(tests.p_value)] = "aliased"
    estimate, std_error = np.where(is_between, between, within)
    columns = {"estimate": estimate, "std_error": std_error}
    columns |= {"method": method, "p_value": tests.p_value}
    for name, effect, part in (
        ("within", within, tests.within),
        ("between", between, tests.between),
    ):
        estimate, std_error = np.where(part.size > 0, effect, np.nan)
        columns |= {f"estimate_{name}": estimate, f"std_error_{name}": std_error}
        columns[f"p_{name}"] = part.p_value
    return columns


def _log_odds_between(
    posed: PosedGenes, share_between: float, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's outcome against the share of its subject's samples that carry the gene."""
    visits = posed.analysis.visits
    assert visits is not None
    shares = np.take(visits.means(posed.predictors.T).T.astype(np.float32), visits.subject, axis=1)
    x = span(visits.means(posed.x)[visits.subject])
    fit = posed.analysis.outcome.fit_genes(x, posed.y, shares, posed.smallest_cells(), threads)
    inflation = 1 + (visits.counts[visits.subject].mean() - 1) * share_between
    return fit.estimate[:, -1], fit.std_error[:, -1] * np.sqrt(inflation)


def _with_levels(
    columns: Columns,
    levels: list[str],
    found: dict[str, tuple[np.ndarray, np.ndarray]],
    is_trend: bool,
) -> Columns:
    """Add each level's estimate. With no trend, `estimate` is the level's that is clearest."""
    unknown = np.full((2, len(columns["p_value"])), np.nan)
    estimates, errors = np.array([found.get(level, unknown) for level in levels]).swapaxes(0, 1)
    if not is_trend:
        clearest = np.nan_to_num(np.abs(estimates / errors)).argmax(axis=0)
        genes = np.arange(len(clearest))
        columns = columns | {"estimate": estimates[clearest, genes]}
        columns |= {
            "std_error": errors[clearest, genes],
            "level": np.array(levels, object)[clearest],
        }
    for level, estimate, error in zip(levels, estimates, errors, strict=True):
        columns = columns | {f"estimate[{level}]": estimate, f"std_error[{level}]": error}
    return columns
