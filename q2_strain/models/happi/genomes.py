"""A study of genomes: what is known of each, its quality, and its rate of false detections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_strain.stats.visits import Visits
from q2_strain.study.columns import as_levels, find_level, is_numeric, read_column, read_levels
from q2_strain.study.design import Design, build_design, count_terms
from q2_strain.study.matching import SampleMatch, match_samples
from q2_strain.study.missing_codes import refuse_missing_codes
from q2_strain.study.rows import ByRow, counted, not_selected, with_lacking
from q2_strain.wording import some

# BUSCO results from moshpit name each MAG's sample in this column.
USUAL_SAMPLE_COLUMN = "sample_id"
MOST_TERMS = 40
MOST_QUALITY_COLUMNS = 5


@dataclass(frozen=True)
class Genomes(ByRow):
    """Every frame has a row for each genome, and no missing value."""

    tested: pd.DataFrame  # the variable, then the columns tested with it
    covariates: pd.DataFrame
    quality: pd.DataFrame  # as given
    lower_is_better: tuple[str, ...]
    epsilon: pd.Series
    positions: pd.Series  # in the table
    reference: str | None  # None for a numeric variable
    subject: pd.Series | None
    unused: pd.DataFrame  # the metadata's other columns

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def variable(self) -> pd.Series:
        return self.tested.iloc[:, 0]

    @property
    def rising_quality(self) -> np.ndarray:
        return rising(self.quality, self.lower_is_better)

    @property
    def groups(self) -> pd.Series:
        """The variable's levels, or its two values, or its low and high halves."""
        values = self.variable
        if not is_numeric(values) or values.nunique() == 2:
            return as_levels(values)
        high = (
            values > values.median() if values.median() < values.max() else values == values.max()
        )
        return high.map({False: "low", True: "high"})

    @property
    def visits(self) -> Visits | None:
        if self.subject is None or self.subject.is_unique:
            return None
        return Visits(pd.factorize(self.subject, sort=True)[0])

    def design(self) -> Design:
        """The intercept, the covariates, and last the tested terms."""
        references = {} if self.reference is None else {self.variable.name: self.reference}
        return build_design(pd.concat([self.covariates, self.tested], axis=1), references)


def rising(quality: pd.DataFrame, lower_is_better: Sequence[str]) -> np.ndarray:
    """Quality with higher being better in every column."""
    return quality.to_numpy() * np.where(quality.columns.isin(lower_is_better), -1, 1)


def join_samples(
    metadata: pd.DataFrame,
    sample_metadata: pd.DataFrame | None,
    sample_column: str | None,
    used: Sequence[str],
    trim_pattern: str | None,
) -> pd.DataFrame:
    """The genomes' metadata, with the columns of the sample that each came from."""
    if sample_metadata is None:
        if sample_column:
            raise ValueError("sample_column needs sample_metadata, whose ids it holds.")
        return metadata
    if not sample_column and USUAL_SAMPLE_COLUMN not in metadata:
        raise ValueError(
            "sample_metadata needs sample_column: the column of the metadata that names each "
            "genome's sample."
        )
    name = sample_column or USUAL_SAMPLE_COLUMN
    samples = read_levels(metadata, name)
    if is_numeric(metadata[name]):
        samples = _respell_numbers(samples, sample_metadata.index)
    named = samples.dropna().unique()
    matched = match_samples(named, sample_metadata.index, trim_pattern, f"column {name!r}")
    keys = samples.map(dict(zip(named[matched.positions], matched.ids, strict=True)))
    joined = sample_metadata.reindex(keys).set_axis(metadata.index)
    for column in joined.columns.intersection(metadata.columns).intersection(used):
        if not joined[column].equals(metadata[column]):
            raise ValueError(
                f"Column {column!r} is in both the metadata and sample_metadata, with different "
                "values. Rename one of them."
            )
    return metadata.join(joined.drop(columns=metadata.columns, errors="ignore"))


def _respell_numbers(samples: pd.Series, ids: pd.Index) -> pd.Series:
    """QIIME 2 reads a column of ids such as 007 as numbers, but keeps them as text in the ids."""
    numbers = as_levels(pd.to_numeric(ids.to_series(), errors="coerce").astype(float)).dropna()
    numbers = numbers[numbers.isin(samples)]
    if numbers.duplicated().any():
        raise ValueError(
            f"Column {samples.name!r} was read as numbers, which cannot tell the samples "
            f"{some(numbers.index[numbers.duplicated(keep=False)])} apart. Mark it categorical."
        )
    return samples.replace(dict(zip(numbers, numbers.index, strict=True)))


def build_genomes(
    metadata: pd.DataFrame,
    found_ids: SampleMatch,
    *,
    variable: str,
    reference: str | None,
    covariates: Sequence[str],
    also_test: Sequence[str],
    quality: Sequence[str],
    quality_reversed: Sequence[str],
    epsilon: float,
    epsilon_column: str | None,
    epsilon_percent: bool,
    subject: str | None,
    selected: Iterable[str] | None,
) -> tuple[Genomes, list[dict]]:
    """The matched genomes that have every value; and the others, for a result's `dropped`."""
    tested = list(dict.fromkeys([variable, *also_test]))
    adjusters = [name for name in dict.fromkeys(covariates) if name not in tested]
    measures = list(dict.fromkeys([*quality, *quality_reversed]))
    _check_names(variable, covariates, tested, measures)
    if epsilon and epsilon_column:
        raise ValueError("Give epsilon or epsilon_column, not both.")

    names = dict.fromkeys([*tested, *adjusters, *measures, *filter(None, [epsilon_column])])
    unselected = not_selected(pd.Index(found_ids.ids), selected)
    matched = metadata.loc[found_ids.ids].drop(unselected.index)
    columns = pd.DataFrame({name: read_column(matched, name) for name in names})
    if reference is not None:
        columns[variable] = as_levels(columns[variable])
    for name in [*tested, *adjusters]:
        refuse_missing_codes(columns[name])
    subjects = read_levels(matched, subject) if subject else None
    unusable = with_lacking(unselected, [*(column for _, column in columns.items()), subjects])
    columns = columns.drop(unusable.index, errors="ignore")
    dropped = [entry | {"what": "genomes"} for entry in found_ids.dropped]
    dropped += counted(unusable, "genomes")
    if columns.empty:
        raise ValueError(f"No genome has a value in each of the columns {some(names, 10)}.")

    if not is_numeric(columns[variable]):
        levels = columns[variable]
        reference = levels.min() if reference is None else find_level(levels, reference)
    if epsilon_column:
        source, rates = f"Column {epsilon_column!r}", _numbers(columns[epsilon_column], "epsilon")
    else:
        source, rates = "epsilon", pd.Series(float(epsilon), index=columns.index)
    genomes = Genomes(
        tested=columns[tested],
        covariates=columns[adjusters],
        quality=pd.DataFrame({name: _numbers(columns[name], "quality") for name in measures}),
        lower_is_better=tuple(quality_reversed),
        epsilon=pd.Series(as_rates(rates.to_numpy(), epsilon_percent, source), columns.index),
        positions=pd.Series(found_ids.positions, index=found_ids.ids)[columns.index],
        reference=reference,
        subject=None if subjects is None else subjects[columns.index],
        unused=matched.loc[columns.index].drop(columns=[*names, subject], errors="ignore"),
    )
    _check_design(genomes)
    return genomes, dropped


def as_rates(values: np.ndarray, percent: bool, source: str) -> np.ndarray:
    """Values of ε as probabilities."""
    top = 100 if percent else 1
    wrong = values[~((values >= 0) & (values < top))]
    if len(wrong):
        hint = " If it is in percent, set epsilon_percent." if not percent and wrong[0] >= 1 else ""
        raise ValueError(
            f"{source} has the value {wrong[0]:g}, but ε (epsilon), the chance of seeing a gene "
            f"that is absent, must lie in [0, {top}).{hint}"
        )
    return values / top


def _check_names(
    variable: str, covariates: Sequence[str], tested: list[str], measures: list[str]
) -> None:
    if not measures:
        raise ValueError(
            "Name at least one column in quality, such as completeness or mean coverage, or in "
            "quality_reversed."
        )
    if len(measures) > MOST_QUALITY_COLUMNS:
        raise ValueError(
            f"There are {len(measures)} quality columns, and the limit is {MOST_QUALITY_COLUMNS}. "
            "Keep those that say most about detection."
        )
    if variable in covariates:
        raise ValueError(f"The variable {variable!r} cannot also be a covariate.")
    if both := [name for name in tested if name in measures]:
        raise ValueError(f"Column {some(both)} cannot be both tested and a measure of quality.")


def _numbers(column: pd.Series, role: str) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if not np.isfinite(numbers).all():
        raise ValueError(
            f"The {role} column {column.name!r} is not numeric: it holds "
            f"{some(column[~np.isfinite(numbers)].unique())}. Write it as plain numbers."
        )
    return numbers


def _check_design(genomes: Genomes) -> None:
    for role, frame in (("quality", genomes.quality), ("tested", genomes.tested)):
        for name, column in frame.items():
            if column.nunique() < 2:
                raise ValueError(
                    f"The {role} column {name!r} is constant: every genome has {column.iloc[0]}. "
                    "Choose a column that varies."
                )
    for name, column in genomes.tested.items():
        if alone := list(column[is_alone(column)]):
            raise ValueError(
                f"In column {name!r}, only one genome has the level {some(alone)}. Merge such "
                "a level with another, or leave its genome out."
            )
    columns = pd.concat([genomes.covariates, genomes.tested], axis=1)
    sizes = count_terms(columns)
    if (terms := 1 + sum(sizes.values())) > MOST_TERMS:
        raise ValueError(
            f"The design has {terms:,} terms, and the limit is {MOST_TERMS}. Merge the levels of "
            f"{max(sizes, key=sizes.__getitem__)!r}, or leave columns out."
        )
    if aliased := [term for term, why in genomes.design().dropped.items() if why == "aliased"]:
        raise ValueError(
            f"The design is aliased: {some(aliased)} is determined by the rest of the columns "
            f"{some(columns, 10)}. Leave one of them out."
        )


def is_alone(column: pd.Series) -> np.ndarray:
    """Which genomes have a level of their own."""
    return ~column.duplicated(keep=False).to_numpy() & (not is_numeric(column))
