"""From an analysis to what one species' PGLMM fits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_strain.models.class_sizes import require_both_classes
from q2_strain.models.pglmm.units import MAX_DENSE_UNITS, MIN_UNITS
from q2_strain.models.species_loop import Skip
from q2_strain.stats.pglmm.correlation import Correlation, DenseCorrelation
from q2_strain.stats.pglmm.problem import Priors, Problem, RowOwners
from q2_strain.study.analysis import Analysis
from q2_strain.study.checks import decides, refuse_id_like
from q2_strain.study.columns import is_numeric
from q2_strain.study.depth import few_depth_terms

MAX_COLUMNS = 200
MAX_LOG_ODDS = 30


@dataclass(frozen=True)
class Posed:
    problem: Problem
    correlation: Correlation  # of the problem's rows
    labels: dict[str, list[str]]  # the names of its coefficients and groups
    note: str  # of what was dropped


def is_in_log_odds(analysis: Analysis) -> bool:
    """Change within subjects is fitted on the outcome's own scale, even for labels."""
    return analysis.outcome.is_discrete and analysis.visits is None


def with_numeric_offset(analysis: Analysis) -> Analysis:
    """The analysis, with the offset as numbers in its one extra column, if there is an offset."""
    if analysis.extras.columns.empty:
        return analysis
    offset, outcome = analysis.extras.iloc[:, 0], analysis.outcome
    if offset.name == outcome.column:
        raise ValueError(f"The outcome {offset.name!r} cannot also be the offset.")
    if outcome.is_discrete and (not outcome.is_binary or not is_in_log_odds(analysis)):
        raise ValueError(
            "An offset needs a continuous outcome, or a binary one that does not change within "
            f"subjects. List {offset.name!r} under `covariates`."
        )
    if is_numeric(offset):
        if outcome.is_binary and offset.abs().max() > MAX_LOG_ODDS:
            raise ValueError(
                f"The offset {offset.name!r} reaches {offset.abs().max():g}, but the offset of a "
                "binary outcome is in log odds. To adjust for it, list it under `covariates`."
            )
        return analysis
    if not outcome.is_binary:
        raise ValueError(
            f"The offset {offset.name!r} is categorical, which only a binary outcome allows. "
            "Give it as `group` or under `covariates`."
        )
    refuse_id_like(offset)
    rows = pd.DataFrame({"level": offset, "y": analysis.y, "subject": analysis.subject})
    counts = (rows if analysis.subject is None else rows.drop_duplicates()).groupby("level")["y"]
    log_odds = np.log((counts.sum() + 0.5) / (counts.size() - counts.sum() + 0.5))
    return replace(analysis, extras=offset.map(log_odds).astype(float).to_frame())


def pose(analysis: Analysis, correlation: Correlation, priors: Priors) -> Posed:
    """`correlation` is that of the analysis' rows."""
    y, outcome = analysis.y.to_numpy(), analysis.outcome
    offset = analysis.extras.to_numpy(dtype=float).sum(axis=1)
    if np.ptp(y) == 0:
        kind = "is a case" if y[0] else "is a control"
        raise Skip(f"every sample {kind if outcome.is_binary else 'has the same outcome'}")
    require_both_classes(analysis)
    design = analysis.design(group_is_fixed=False, depth=few_depth_terms)
    notes, group, levels = [design.note], None, np.array([])
    if analysis.group is not None and analysis.group.nunique() > 1:
        levels, group = np.unique(analysis.group.to_numpy(), return_inverse=True)
    elif analysis.group is not None:
        notes.append(f"{analysis.group.name} dropped as constant")
    if len(design.terms) + len(levels) > MAX_COLUMNS:
        raise Skip(f"over {MAX_COLUMNS} coefficients and groups, the limit; merge some levels")
    if len(y) < len(design.terms) + 3:
        raise Skip(f"{len(y)} samples are too few for {len(design.terms)} coefficients")
    in_log_odds, terms = is_in_log_odds(analysis), list(design.terms[1:])
    if in_log_odds:
        reached, y = np.unique(y, return_inverse=True)
    elif decides(analysis.design(group_is_fixed=True, depth=few_depth_terms).x, y - offset):
        raise Skip("the covariates, group and offset explain the outcome exactly")
    problem = Problem.standardized(y, in_log_odds, priors, design.x[:, 1:], offset, group)
    if analysis.visits is not None:
        problem, correlation = _in_independent_rows(analysis, problem, correlation)
    elif outcome.labels and len(reached) > 2:
        problem = problem.in_steps()
        assert problem.rows is not None
        if correlation.rotation.size and len(problem.outcome) > 2 * MAX_DENSE_UNITS:
            raise Skip(f"over {2 * MAX_DENSE_UNITS:,} steps between levels; merge some levels")
        correlation = correlation.repeated(problem.rows.owner)
        terms += [f"(beyond {outcome.labels[int(code)]})" for code in reached[1:-1]]
    labels = {"coefficient": terms, "group_effect": list(levels)}
    return Posed(problem, correlation, labels, "; ".join(filter(None, notes)))


def _in_independent_rows(
    analysis: Analysis, problem: Problem, correlation: Correlation
) -> tuple[Problem, Correlation]:
    """Contrasts within subjects, and subjects' means. A subject's own level is then no signal."""
    assert analysis.visits is not None
    whiten, owner = analysis.visits.whitening(
        problem.design, problem.outcome, analysis.outcome.is_discrete
    )
    if len(set(owner)) < MIN_UNITS:
        raise Skip(f"{len(set(owner))} informative subjects; the model needs {MIN_UNITS}")
    with_tips = correlation.multiply(whiten.T.toarray())
    of_rows = DenseCorrelation(whiten @ with_tips, as_it_is=True)
    values, vectors = of_rows.branches.length, of_rows.rotation
    if values.max() < 1e-9:
        raise Skip("every subject has one strain throughout, so no strain goes with the change")
    kept = values > 1e-9 * values.max()
    to_tips = vectors[kept].T / values[kept] @ (vectors[kept] @ with_tips.T)
    return problem.whitened(whiten, RowOwners(owner, analysis.visits.subject, to_tips)), of_rows
