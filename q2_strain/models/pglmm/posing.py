"""From the metadata to what one species' PGLMM fits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_strain.models.class_sizes import require_both_classes
from q2_strain.models.pglmm.settings import Settings
from q2_strain.models.species_loop import Skip
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.study.analysis import Analysis, build_analysis, refuse_id_like
from q2_strain.study.columns import is_numeric

MAX_COLUMNS = 200
MAX_LOG_ODDS = 30


def read_analysis(metadata: pd.DataFrame, settings: Settings) -> Analysis:
    """The analysis, with the offset as numbers in its one extra column, if there is an offset."""
    analysis = build_analysis(
        metadata,
        settings.outcome,
        settings.case,
        settings.control,
        settings.covariates,
        settings.group,
        settings.subject,
        [settings.offset] if settings.offset else [],
    )
    if not settings.offset:
        return analysis
    offset = analysis.extras[settings.offset]
    if offset.name == analysis.outcome.column:
        raise ValueError(f"The outcome {offset.name!r} cannot also be the offset.")
    if is_numeric(offset):
        if analysis.is_binary and offset.abs().max() > MAX_LOG_ODDS:
            raise ValueError(
                f"The offset {offset.name!r} reaches {offset.abs().max():g}, but the offset of a "
                "binary outcome is in log odds. To adjust for it, list it under `covariates`."
            )
        return analysis
    if not analysis.is_binary:
        raise ValueError(
            f"The offset {offset.name!r} is categorical, which only a binary outcome allows. "
            "Give it as `group` or under `covariates`."
        )
    refuse_id_like(offset)
    rows = pd.DataFrame({"level": offset, "y": analysis.y, "subject": analysis.subject})
    counts = (rows if analysis.subject is None else rows.drop_duplicates()).groupby("level")["y"]
    log_odds = np.log((counts.sum() + 0.5) / (counts.size() - counts.sum() + 0.5))
    return replace(analysis, extras=offset.map(log_odds).astype(float).to_frame())


def pose(analysis: Analysis, priors: Priors) -> tuple[Problem, dict[str, list[str]], str]:
    """The problem, the names of its coefficients and groups, and a note of what was dropped."""
    y = analysis.y.to_numpy()
    offset = analysis.extras.to_numpy(dtype=float).sum(axis=1)
    if np.ptp(y) == 0:
        kind = "is a case" if y[0] else "is a control"
        raise Skip(f"every sample {kind if analysis.is_binary else 'has the same outcome'}")
    if analysis.is_binary:
        require_both_classes(y)
    # Building the tree took depth out of the genes, so its powers are not needed again.
    design = analysis.design(group_is_fixed=False, depth_powers=1)
    notes, group, levels = [design.note], None, np.array([])
    if analysis.group is not None and analysis.group.nunique() > 1:
        levels, group = np.unique(analysis.group.to_numpy(), return_inverse=True)
    elif analysis.group is not None:
        notes.append(f"{analysis.group.name} dropped as constant")
    if len(design.terms) + len(levels) > MAX_COLUMNS:
        raise Skip(f"over {MAX_COLUMNS} coefficients and groups, the limit; merge some levels")
    if len(y) < len(design.terms) + 3:
        raise Skip(f"{len(y)} samples are too few for {len(design.terms)} coefficients")
    if not analysis.is_binary and _is_explained(y - offset, design.x, group):
        raise Skip("the covariates, group and offset explain the outcome exactly")
    problem = Problem.standardized(y, analysis.is_binary, priors, design.x[:, 1:], offset, group)
    labels = {"coefficient": list(design.terms[1:]), "group_effect": list(levels)}
    return problem, labels, "; ".join(filter(None, notes))


def _is_explained(y: np.ndarray, x: np.ndarray, group: np.ndarray | None) -> bool:
    columns = pd.DataFrame(np.column_stack([y, x[:, 1:]]))
    within = columns - columns.groupby(np.zeros(len(y)) if group is None else group).transform(
        "mean"
    )
    rest, others = within.to_numpy()[:, 0], within.to_numpy()[:, 1:]
    rest = rest - others @ np.linalg.lstsq(others, rest, rcond=None)[0]
    return bool(np.ptp(y) == 0 or rest.std() <= 1e-6 * y.std())
