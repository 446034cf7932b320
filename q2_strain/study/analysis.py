"""An analysis: the outcome, rows and terms of one question, apart from the data that answer it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from q2_strain.stats.visits import Visits
from q2_strain.study.checks import refuse_copy_of_outcome, refuse_id_like
from q2_strain.study.columns import commonest, is_numeric, read_column, read_levels
from q2_strain.study.depth import DepthTerms, depth_terms
from q2_strain.study.design import Design, build_design
from q2_strain.study.matching import SampleMatch, match_samples
from q2_strain.study.missing_codes import refuse_missing_codes
from q2_strain.study.outcomes.base import Outcome
from q2_strain.study.outcomes.reading import Coding, read_outcome
from q2_strain.study.rows import ByRow, counted, not_selected, with_lacking
from q2_strain.tables.features import Texts

# What a model's rows are, and so which method it uses. Results record it as `design`.
SAMPLES, SUBJECTS, WITHIN_SUBJECTS = "samples", "subjects", "within subjects"


@dataclass(frozen=True)
class Analysis(ByRow):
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
    layout: str = SAMPLES
    WHOLE = ("unusable", "unused")

    @property
    def scores(self) -> np.ndarray:
        return self.outcome.scores(self.y.to_numpy())

    @cached_property
    def visits(self) -> Visits | None:
        """Whose each sample is, if the outcome changes within subjects."""
        is_within = self.layout == WITHIN_SUBJECTS and self.subject is not None
        return Visits(pd.factorize(self.subject, sort=True)[0]) if is_within else None

    def laid_out(self) -> "Analysis":
        """With the layout that these rows call for. A subset keeps its whole's until asked."""
        if self.subject is None:
            return self
        changes = (self.y.groupby(self.subject).nunique() > 1).any()
        return replace(self, layout=WITHIN_SUBJECTS if changes else SUBJECTS)

    def parts(self) -> list["Analysis"]:
        """Independent analyses along one direction each, which together are this one."""
        return [self._asking(*part) for part in self.outcome.parts(self.y)]

    def contrasts(self) -> dict[str, "Analysis"]:
        """Each further level against the reference, where there are more than two."""
        return {name: self._asking(*part) for name, part in self.outcome.contrasts(self.y).items()}

    def _asking(self, outcome: Outcome, y: pd.Series) -> "Analysis":
        return replace(self.subset(y.index), outcome=outcome, y=y)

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
        return SampleMatch(
            matched.ids[usable],
            matched.positions[usable],
            matched.counts | {"usable": int(usable.sum())},
            matched.dropped + counted(reasons, "samples"),
        )

    def subset(self, ids: Texts | pd.Index) -> "Analysis":
        """These samples, in this order."""
        rows = self.y.index.get_indexer(ids)
        if (rows < 0).any():
            raise KeyError("Only usable samples can be selected.")
        return self.take(rows)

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

        parts = {name: part for name, part in self._by_row().items() if name != "subject"}
        merged = {n: (merge_all if p.ndim == 2 else merge)(p) for n, p in parts.items()}
        return replace(self, subject=None, **merged), codes

    def in_mixed_levels(self) -> np.ndarray:
        """Which samples share every level of theirs with a sample of another outcome.

        The others say nothing about a predictor, and would separate a logistic fit.
        """
        y = self.y.to_numpy()
        keep = np.ones(len(y), dtype=bool)
        factors = [
            pd.factorize(column)[0]
            for _, column in self.fixed_effects.items()
            if self.outcome.is_discrete and (not is_numeric(column) or column.nunique() == 2)
        ]
        while True:
            before = keep.sum()
            for codes in factors:
                size, total, squares = (np.bincount(codes, keep * y**power) for power in range(3))
                keep &= (size * squares > total**2)[codes]
            if keep.sum() == before:
                return keep

    def design(self, *, group_is_fixed: bool, depth: DepthTerms = depth_terms) -> Design:
        of_depth = None if self.depths is None else depth(self.depths)
        columns = [self.covariates, of_depth]
        return build_design(pd.concat([*columns, self.group if group_is_fixed else None], axis=1))

    def describe(self, matched: SampleMatch) -> dict:
        """The `outcome`, `design`, `samples` and `dropped` entries of a result's run.json."""
        return {
            "outcome": self.outcome.record(),
            "design": self.layout,
            "samples": matched.counts,
            "dropped": matched.dropped,
        }


def build_analysis(
    metadata: pd.DataFrame,
    outcome: str,
    coding: Coding = Coding(),  # noqa: B008 (it is frozen)
    covariates: Sequence[str] | None = None,
    group: str | None = None,
    subject: str | None = None,
    extras: Sequence[str] = (),
    selected: Iterable[str] | None = None,
) -> Analysis:
    """Read and check a model's columns. A sample that lacks any of them is not usable."""
    if outcome in [*(covariates or ()), group, subject]:
        raise ValueError(f"The outcome {outcome!r} cannot also be a covariate, group or subject.")
    unselected = not_selected(metadata.index, selected)
    metadata = metadata.drop(unselected.index)
    kind, y, unusable = read_outcome(metadata, outcome, coding)
    names = [name for name in dict.fromkeys(covariates or ()) if name != group]
    adjusters = pd.DataFrame({n: read_column(metadata, n) for n in names}, index=metadata.index)
    further = pd.DataFrame({n: read_column(metadata, n) for n in extras}, index=metadata.index)
    groups = read_levels(metadata, group) if group else None
    subjects = read_levels(metadata, subject) if subject else None
    columns = [column for frame in (adjusters, further) for _, column in frame.items()]
    for column in columns:
        refuse_missing_codes(column)
    unused = metadata.drop(columns=[outcome, *names, *extras, group, subject], errors="ignore")

    unusable = with_lacking(pd.concat([unselected, unusable]), [*columns, groups, subjects])
    everyone = Analysis(kind, y, adjusters, groups, subjects, further, unusable, unused)
    analysis = everyone.subset(y.index.difference(unusable.index))
    if analysis.y.nunique() < 2:
        why = "; ".join(f"{n:,} with {reason}" for reason, n in unusable.value_counts().items())
        raise ValueError(f"The outcome {outcome!r} does not vary in the samples left. Out: {why}.")
    for _, column in analysis.fixed_effects.items():
        refuse_id_like(column)
        refuse_copy_of_outcome(kind, analysis.y, column)
    return analysis.laid_out()
