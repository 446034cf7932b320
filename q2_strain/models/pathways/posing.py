"""From one species' samples to the independent rows that the pathway model takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import helmert

from q2_strain.models.pathways.join import SpeciesPathways
from q2_strain.models.species_loop import Skip
from q2_strain.study.analysis import SAMPLES, SUBJECTS, WITHIN_SUBJECTS, Analysis
from q2_strain.study.checks import decides
from q2_strain.study.columns import commonest, is_numeric
from q2_strain.study.design import build_design

# A subject who changes tells about as much as this many who do not.
WORTH_OF_A_CHANGE = 4


@dataclass(frozen=True)
class PathwayRows:
    """A row is a sample, a subject's mean, or the change within a subject."""

    layout: str
    pathways: np.ndarray  # (pathways, rows) abundances or their ratios; 0 where not seen
    species: np.ndarray  # (rows,) likewise
    outcome: np.ndarray  # (rows,) from 0 at the lowest level to 1 at the highest, or its change
    adjustments: dict[str, np.ndarray]
    notes: list[str]


def pose(data: SpeciesPathways, analysis: Analysis, fewest: int) -> PathwayRows:
    """`analysis` is of the species' samples, or of some of them. `fewest` is `min_samples`."""
    columns = pd.Index(data.sample_ids).get_indexer(analysis.y.index)
    values = np.vstack([data.abundances[:, columns], data.species_abundance[columns]])
    top, notes = len(analysis.outcome.labels or ()) - 1, []
    if analysis.visits is not None:
        rows, changing = analysis.visits.changing(analysis.y.to_numpy())
        steady = len(analysis.visits.counts) - len(changing.counts)
        if len(changing.counts) >= max(fewest, steady / WORTH_OF_A_CHANGE):
            return _changes(values[:, rows], analysis.take(rows), top, steady)
        usual = commonest(analysis.y, analysis.subject)[analysis.subject].to_numpy() == analysis.y
        notes.append(f"{(~usual).sum():,} samples unlike their subject's usual outcome left out")
        values, analysis = values[:, usual], analysis.take(usual.to_numpy())
    layout = SAMPLES if analysis.subject is None else SUBJECTS
    if layout == SUBJECTS:
        analysis, subject = analysis.by_subject()
        values = np.nan_to_num(10 ** _mean_logs(values, subject))
    y = analysis.y.to_numpy()
    sizes = {"cases": np.count_nonzero(y), "controls": np.count_nonzero(y == 0)}
    if scarce := [name for name, size in sizes.items() if size < fewest]:
        raise Skip(f"in fewer than {fewest} {' and '.join(scarce)} (min_samples)")
    terms, dropped = _adjustments(analysis)
    return PathwayRows(layout, values[:-1], values[-1], y / top, terms, notes + dropped)


def _mean_logs(values: np.ndarray, row_of: np.ndarray) -> np.ndarray:
    """The mean log10 of the non-zero values in each set of columns; NaN where there is none."""
    sums = sparse.csr_array((np.ones(len(row_of)), (np.arange(len(row_of)), row_of)))
    logs = np.log10(values, where=values > 0, out=np.zeros(values.shape))
    with np.errstate(invalid="ignore"):
        return (logs @ sums) / ((values > 0) @ sums)


def _changes(values: np.ndarray, analysis: Analysis, top: int, steady: int) -> PathwayRows:
    """One row a subject: its samples with the higher outcome, less those with the lower.

    Every second row is turned round, so that the model's intercepts take none of the effect.
    """
    visits, y = analysis.visits, analysis.y.to_numpy()
    assert visits is not None
    half = 2 * visits.subject + (visits.deviations(y) > 1e-9)
    sign = (-1.0) ** np.arange(len(visits.counts))

    def change(means: np.ndarray) -> np.ndarray:
        return sign * (means[..., 1::2] - means[..., ::2])

    def mean_change(column: np.ndarray) -> np.ndarray:
        return change(np.bincount(half, column) / np.bincount(half))

    ratios = np.nan_to_num(10 ** change(_mean_logs(values, half)))
    kept, outcome = ratios[:-1].any(axis=0), mean_change(y) / top
    design = build_design(analysis.fixed_effects)
    changes = [mean_change(x / x.std())[kept] for x in design.x.T[1:]]
    varying = [x - x.mean() for x in changes if np.ptp(x) > 1e-9]
    terms = {"covariates": np.column_stack(varying)} if varying else {}
    if varying and decides(terms["covariates"], outcome[kept]):
        raise Skip("the covariates or group decide the outcome within its subjects")
    notes = [f"{steady:,} subjects whose outcome never changes left out"] * bool(steady)
    return PathwayRows(
        WITHIN_SUBJECTS, ratios[:-1, kept], ratios[-1, kept], outcome[kept], terms, notes
    )


def _adjustments(analysis: Analysis) -> tuple[dict[str, np.ndarray], list[str]]:
    """The model's covariate and group terms, and a note for each column that these samples lose."""
    # The group goes first, so that of two aliased columns it is the one kept.
    columns = pd.concat([analysis.group, analysis.covariates], axis=1)
    if columns.columns.empty:
        return {}, []
    design = build_design(columns)
    if decides(design.x, analysis.y.to_numpy()):
        raise Skip("the covariates or group decide the outcome in its samples")
    coded = {name: _coded(columns[name]) for name in columns if name in design.sources}
    notes = [
        f"{name} dropped as {design.dropped.get(name, 'aliased')}"
        for name in columns
        if name not in coded
    ]
    terms = {}
    if analysis.group is not None and analysis.group.name in coded:
        terms["group"] = coded.pop(analysis.group.name)
    if coded:
        terms["covariates"] = np.hstack([coded[name] for name in sorted(coded)])
    return terms, notes


def _coded(column: pd.Series) -> np.ndarray:
    """Centred columns under which a prior depends on no unit and on no reference level."""
    if is_numeric(column):
        values = column.to_numpy()[:, None] / column.std()
    else:
        codes, levels = pd.factorize(column, sort=True)
        values = helmert(len(levels)).T[codes]
    return values - values.mean(axis=0)
