"""Refusing a study whose samples repeat people, if the user did not say so."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_strain.runtime.positions import spread
from q2_strain.study.analysis import Analysis
from q2_strain.study.columns import is_numeric
from q2_strain.study.unused_columns import readable_columns

FEWEST_PEOPLE = 5
FEWEST_PEOPLE_OF_ONE_OUTCOME = 20  # fewer may be an outbreak's clones
LEAST_SHARE_REPEATED = 0.1
MOST_SHARE_CHANGING = 0.05
MOST_VARIANCE_WITHIN = 0.25
MOST_VISITS_OVER_MEAN = 6
MOST_PAIRS = 400

Distances = Callable[[np.ndarray, np.ndarray], np.ndarray]  # between two arrays of sample numbers


@dataclass(frozen=True)
class Repeats:
    """The unused columns that group the samples as people's ids would, each with one outcome."""

    columns: list[pd.Series]

    @classmethod
    def suspected(cls, analysis: Analysis, independent: bool) -> "Repeats":
        if independent or analysis.subject is not None:
            return cls([])
        return cls.among(analysis.unused, analysis.y, analysis.outcome.is_discrete)

    @classmethod
    def among(cls, unused: pd.DataFrame, y: pd.Series, is_discrete: bool) -> "Repeats":
        readable = readable_columns(unused, y.index)
        columns = [column for column in readable if _is_like_people(column, y, is_discrete)]
        # An age in years may also tie a person's samples together, but an id does it better.
        return cls(sorted(columns, key=lambda column: (is_numeric(column), -column.nunique())))

    def refuse_if_alike(self, ids: pd.Index, distances: Distances) -> None:
        """Raise if a column's levels also share their strains, among one species' samples."""
        for column in self.columns:
            levels = column[ids].dropna()
            if _share_strains(levels.reindex(ids), distances):
                raise ValueError(
                    f"Column {column.name!r} ties together samples with nearly the same strains "
                    f"and the same outcome, as a person's id does: {len(levels):,} samples have "
                    f"{levels.nunique():,} different values. Counting each sample as a new person "
                    f"would give false findings. If they are repeats, set `subject` to "
                    f"{column.name!r}. If they are not, turn `independent` on."
                )


def _is_like_people(column: pd.Series, y: pd.Series, is_discrete: bool) -> bool:
    if is_numeric(column) and any(column % 1 > 0):
        return False
    by_level = y.groupby(column)
    visits = by_level.size()
    repeated = visits > 1
    visits, spreads = visits[repeated], by_level.var()[repeated]
    if len(visits) < FEWEST_PEOPLE or (visits - 1).sum() < LEAST_SHARE_REPEATED * len(y):
        return False
    # A few lineages are common and most are rare. People are sampled more evenly.
    if visits.max() > MOST_VISITS_OVER_MEAN * visits.mean():
        return False
    if not is_discrete:
        return bool(np.average(spreads, weights=visits - 1) <= MOST_VARIANCE_WITHIN * y.var())
    changing, shares = (spreads > 1e-12).sum(), y.value_counts(normalize=True).to_numpy()
    by_chance = (1 - (shares[:, None] ** visits.to_numpy()).sum(axis=0)).sum()
    has_both = by_level.mean()[repeated][spreads <= 1e-12].nunique() > 1
    return bool(
        changing <= MOST_SHARE_CHANGING * len(visits)
        and by_chance >= 3 + 5 * changing
        and (has_both or len(visits) >= FEWEST_PEOPLE_OF_ONE_OUTCOME)
    )


def _share_strains(levels: pd.Series, distances: Distances) -> bool:
    """Whether pairs within a level are clearly closer than pairs drawn at random."""
    by_id = np.argsort(levels.index)
    codes = pd.factorize(levels.iloc[by_id])[0]
    order = np.argsort(codes, kind="stable")
    codes, order = codes[order], by_id[order]
    pairs = np.flatnonzero((codes[1:] == codes[:-1]) & (codes[1:] >= 0))
    if len(pairs) < max(FEWEST_PEOPLE, LEAST_SHARE_REPEATED * len(codes) / 2):
        return False
    pairs = pairs[spread(len(pairs), MOST_PAIRS)]
    rng, n = np.random.default_rng(0), len(codes)
    first = rng.integers(n, size=MOST_PAIRS)
    second = (first + rng.integers(1, n, size=MOST_PAIRS)) % n
    at_random = np.sort(distances(by_id[first], by_id[second]))
    within = distances(order[pairs], order[pairs + 1])
    ranks = sum(np.searchsorted(at_random, within, side) for side in ("left", "right"))  # type: ignore[call-overload]
    closeness = 0.5 - np.mean(ranks) / (2 * MOST_PAIRS)
    return bool(closeness > max(0.15, 3 / np.sqrt(12 * len(pairs))))
