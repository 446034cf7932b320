"""What is fitted: the data on the scale that the priors assume, and those priors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Priors(NamedTuple):
    """Scales in log odds, or in SDs of a continuous outcome; slopes are per SD of a covariate."""

    intercept_scale: float = 1.0
    coefficient_scale: float = 1.0
    phylo_scale: float = 1.0
    resid_scale: float = 1.0
    group_scale: float = 1.0
    # A gamma density on sigma_phylo / sigma_resid. Shape 1 and rate 0 turn it off.
    ratio_shape: float = 1.0
    ratio_rate: float = 0.0


@dataclass(frozen=True)
class RowOwners:
    """How rows that are not the tips lead back to them. An owner is a tip, or a subject."""

    owner: np.ndarray  # (rows,) numbered from 0
    owner_of_tip: np.ndarray  # (tips,)
    to_tips: np.ndarray | sparse.csr_array  # (rows, tips): times the rows' effects, the tips'

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, values, self.owner_of_tip.max() + 1)

    def shared_out(self, values: np.ndarray) -> np.ndarray:
        """Each owner's total, split evenly among its tips."""
        return (self.totals(values) / np.bincount(self.owner_of_tip))[self.owner_of_tip]

    def worst(self, values: np.ndarray) -> np.ndarray:
        """For each tip, the largest of its owner's rows."""
        largest = np.full(self.owner_of_tip.max() + 1, np.nan)
        np.fmax.at(largest, self.owner, values)
        return largest[self.owner_of_tip]


@dataclass(frozen=True)
class Problem:
    outcome: np.ndarray  # (n,) 0 or 1; or standardised, with the offset already taken off
    is_binary: bool
    offset: np.ndarray  # (n,) zero for a continuous outcome
    design: np.ndarray  # (n, columns): intercept, standardised covariates, group indicators
    n_fixed: int  # the columns before the group's
    priors: Priors
    # Standardising took these off, and results put them back.
    outcome_mean: float
    outcome_sd: float
    covariate_sd: np.ndarray
    rows: RowOwners | None = None  # None where each row is a tip

    @property
    def n_groups(self) -> int:
        return self.design.shape[1] - self.n_fixed

    @classmethod
    def standardized(
        cls,
        outcome: np.ndarray,
        is_binary: bool,
        priors: Priors,
        covariates: np.ndarray | None = None,
        offset: np.ndarray | None = None,
        group: np.ndarray | None = None,
    ) -> "Problem":
        """`covariates` (n, p) has no intercept and no constant; `group` labels each row."""
        n = len(outcome)
        outcome = np.asarray(outcome, dtype=float)
        offset = np.zeros(n) if offset is None else np.asarray(offset, dtype=float)
        mean, sd = 0.0, 1.0
        if not is_binary:
            outcome, offset = outcome - offset, np.zeros(n)
            mean, sd = float(outcome.mean()), float(outcome.std(ddof=1))
            outcome = (outcome - mean) / sd
        covariates = np.empty((n, 0)) if covariates is None else covariates
        spread = covariates.std(axis=0, ddof=1)
        columns = [np.ones((n, 1)), (covariates - covariates.mean(axis=0)) / spread]
        if group is not None:
            columns.append(group[:, None] == np.unique(group))
        design, n_fixed = np.hstack(columns), 1 + len(spread)
        return cls(outcome, is_binary, offset, design, n_fixed, priors, mean, sd, spread)

    def in_steps(self) -> "Problem":
        """An outcome of ordered levels 0 … m, as each tip's run of binary steps.

        At each level that it reaches, a tip goes on or stops. The steps share its effect and the
        slopes, and each after the first adds a coefficient to the intercept.
        """
        level = self.outcome.astype(int)
        n, counts = len(level), np.minimum(level + 1, level.max())
        tip, first = np.repeat(np.arange(n), counts), np.cumsum(counts) - counts
        step = np.arange(len(tip)) - first[tip]
        later = step[:, None] == np.arange(1, level.max())
        fixed, groups = np.hsplit(self.design[tip], [self.n_fixed])
        to_tips = sparse.csr_array((np.ones(n), (first, np.arange(n))), (len(tip), n))
        return replace(
            self,
            outcome=1.0 * (level[tip] > step),
            offset=self.offset[tip],
            design=np.hstack([fixed, later, groups]),
            n_fixed=self.n_fixed + later.shape[1],
            covariate_sd=np.append(self.covariate_sd, np.ones(later.shape[1])),
            rows=RowOwners(tip, np.arange(n), to_tips),
        )

    def whitened(self, whiten: sparse.csr_array, rows: RowOwners) -> "Problem":
        """A continuous outcome, in rows whose noise is independent."""
        outcome, design = whiten @ self.outcome, whiten @ self.design
        return replace(
            self, outcome=outcome, offset=np.zeros(len(outcome)), design=design, rows=rows
        )
