"""The outcome, covariates, group and subject of every usable sample."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from q2_strain.study.columns import commonest, is_numeric, read_column, read_levels
from q2_strain.study.depth import HIGHEST_POWER, depth_terms
from q2_strain.study.design import Design, build_design
from q2_strain.study.matching import SampleMatch, match_samples
from q2_strain.study.missing_codes import refuse_missing_codes
from q2_strain.study.outcome import Outcome, read_outcome
from q2_strain.tables.features import Texts
from q2_strain.wording import some

FEWEST_SAMPLES_PER_LEVEL = 3


@dataclass(frozen=True)
class Analysis:
    """Every series and frame has the same index: sample ids, or subjects after `by_subject`."""

    outcome: Outcome
    y: pd.Series
    covariates: pd.DataFrame
    group: pd.Series | None
    subject: pd.Series | None
    extras: pd.DataFrame  # further columns that a model needs, such as an offset
    unusable: pd.Series  # why each of the metadata's other samples is not here
    unused: pd.DataFrame  # the metadata's other columns, as given and for all of its samples
    depths: pd.DataFrame | None = None  # of one species, if they are adjusted for

    @property
    def is_binary(self) -> bool:
        return self.outcome.family == "binary"

    @property
    def fixed_effects(self) -> pd.DataFrame:
        """The covariates, and the group as one more."""
        if self.group is None:
            return self.covariates
        return pd.concat([self.covariates, self.group], axis=1)

    def match(self, data_ids: Texts, trim_pattern: str | None, source: str) -> SampleMatch:
        """The data's usable samples (perhaps none), with every other one counted by reason."""
        known = self.y.index.append(self.unusable.index)
        matched = match_samples(data_ids, known, trim_pattern, source)
        reasons = self.unusable.reindex(matched.ids)
        usable = reasons.isna().to_numpy()
        dropped = [
            {"what": "samples", "count": int(count), "reason": reason}
            for reason, count in sorted(reasons.value_counts().items())
        ]
        return SampleMatch(
            matched.ids[usable],
            matched.positions[usable],
            matched.counts | {"usable": int(usable.sum())},
            matched.dropped + dropped,
        )

    def subset(self, ids: Texts | pd.Index) -> "Analysis":
        """These samples, in this order."""
        rows = self.y.index.get_indexer(ids)
        if (rows < 0).any():
            raise KeyError("Only usable samples can be selected.")
        return replace(
            self,
            y=self.y.iloc[rows],
            covariates=self.covariates.iloc[rows],
            group=None if self.group is None else self.group.iloc[rows],
            subject=None if self.subject is None else self.subject.iloc[rows],
            extras=self.extras.iloc[rows],
            depths=None if self.depths is None else self.depths.iloc[rows],
        )

    def with_depths(self, depths: pd.DataFrame) -> "Analysis":
        """`depths` has a row for each sample, in order."""
        return replace(self, depths=depths.set_axis(self.y.index))

    def by_subject(self) -> tuple["Analysis", np.ndarray]:
        """One row a subject (means of numbers, modes of levels), and each sample's row in it."""
        assert self.subject is not None
        codes, subjects = pd.factorize(self.subject, sort=True)

        def merge(column: pd.Series) -> pd.Series:
            if is_numeric(column):
                # Not sum / count, whose rounding would make a constant column vary.
                return column.groupby(codes).mean().set_axis(subjects)
            return commonest(column, self.subject).reindex(subjects)

        def merge_all(frame: pd.DataFrame) -> pd.DataFrame:
            return pd.DataFrame({name: merge(frame[name]) for name in frame}, index=subjects)

        merged = replace(
            self,
            y=merge(self.y),
            covariates=merge_all(self.covariates),
            group=None if self.group is None else merge(self.group),
            subject=None,
            extras=merge_all(self.extras),
            depths=None if self.depths is None else merge_all(self.depths),
        )
        return merged, codes

    def in_mixed_levels(self) -> np.ndarray:
        """Which samples share every level of theirs with both cases and controls.

        The others say nothing about a predictor, and would separate a logistic fit.
        """
        y = self.y.to_numpy()
        keep = np.ones(len(y), dtype=bool)
        factors = [
            pd.factorize(column)[0]
            for _, column in self.fixed_effects.items()
            if self.is_binary and (not is_numeric(column) or column.nunique() == 2)
        ]
        while True:
            before = keep.sum()
            for codes in factors:
                cases, size = np.bincount(codes, y * keep), np.bincount(codes, keep)
                keep &= ((cases > 0) & (cases < size))[codes]
            if keep.sum() == before:
                return keep

    def design(self, *, group_is_fixed: bool, depth_powers: int = HIGHEST_POWER) -> Design:
        depth = None if self.depths is None else depth_terms(self.depths, depth_powers)
        columns = [self.covariates, depth]
        return build_design(pd.concat([*columns, self.group if group_is_fixed else None], axis=1))

    def describe(self, matched: SampleMatch) -> dict:
        """The `outcome`, `samples` and `dropped` entries of a result's run.json."""
        return {
            "outcome": asdict(self.outcome),
            "samples": matched.counts,
            "dropped": matched.dropped,
        }


def build_analysis(
    metadata: pd.DataFrame,
    outcome: str,
    case: Sequence[str] | None = None,
    control: Sequence[str] | None = None,
    covariates: Sequence[str] | None = None,
    group: str | None = None,
    subject: str | None = None,
    extras: Sequence[str] = (),
) -> Analysis:
    """Read and check a model's columns. A sample that lacks any of them is not usable."""
    if outcome in [*(covariates or ()), group, subject]:
        raise ValueError(f"The outcome {outcome!r} cannot also be a covariate, group or subject.")
    coding, y, unusable = read_outcome(metadata, outcome, case, control)
    names = [name for name in dict.fromkeys(covariates or ()) if name != group]
    adjusters = pd.DataFrame({n: read_column(metadata, n) for n in names}, index=metadata.index)
    further = pd.DataFrame({n: read_column(metadata, n) for n in extras}, index=metadata.index)
    groups = read_levels(metadata, group) if group else None
    subjects = read_levels(metadata, subject) if subject else None

    for _, column in [*adjusters.items(), *further.items()]:
        refuse_missing_codes(column)
    unused = metadata.drop(columns=[outcome, *names, *extras, group, subject], errors="ignore")

    needed = [*(adjusters[n] for n in names), *(further[n] for n in extras), groups, subjects]
    for column in needed:
        if column is not None:
            lacking = column.index[column.isna()].difference(unusable.index)
            reason = pd.Series(f"no value for {column.name!r}", index=lacking, dtype=object)
            unusable = pd.concat([unusable, reason])
    everyone = Analysis(coding, y, adjusters, groups, subjects, further, unusable, unused)
    analysis = everyone.subset(y.index.difference(unusable.index))
    if analysis.y.nunique() < 2:
        why = "; ".join(f"{n:,} with {reason}" for reason, n in unusable.value_counts().items())
        raise ValueError(f"The outcome {outcome!r} does not vary in the samples left. Out: {why}.")
    for _, column in analysis.fixed_effects.items():
        refuse_id_like(column)
        _refuse_copy_of_outcome(analysis, column)
    _refuse_changing_outcome(analysis)
    return analysis


def is_id_like(column: pd.Series) -> bool:
    levels, n = column.nunique(), column.count()
    many = levels == n or (levels > 5 and levels * FEWEST_SAMPLES_PER_LEVEL > n)
    return many and not is_numeric(column)


def refuse_id_like(column: pd.Series) -> None:
    if is_id_like(column):
        raise ValueError(
            f"Column {column.name!r} has {column.nunique():,} different values in "
            f"{len(column):,} samples, like an id, so it cannot be adjusted for. For repeated "
            "samples, use `subject`."
        )


def _refuse_copy_of_outcome(analysis: Analysis, column: pd.Series) -> None:
    y = analysis.y
    if column.nunique() < 2:
        return
    if not is_numeric(column):
        decides = (y.groupby(column).nunique() == 1).all()
    elif analysis.is_binary:
        cases, controls = column[y == 1], column[y == 0]
        decides = cases.min() > controls.max() or cases.max() < controls.min()
    else:
        decides = abs(np.corrcoef(column, y)[0, 1]) > 1 - 1e-10
    if decides:
        raise ValueError(
            f"Column {column.name!r} alone decides the outcome {analysis.outcome.column!r}, so "
            "adjusting for it leaves nothing to explain. Leave it out."
        )


def _refuse_changing_outcome(analysis: Analysis) -> None:
    if analysis.subject is None or not analysis.is_binary:
        return
    values = analysis.y.groupby(analysis.subject).nunique()
    if (values > 1).any():
        raise ValueError(
            f"The outcome {analysis.outcome.column!r} changes within the {analysis.subject.name!r} "
            f"{some(values.index[values > 1])}. With `subject`, each must be a case or a control "
            "throughout: keep only the samples of one state."
        )
