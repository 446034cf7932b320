"""What is fitted: the data on the scale that the priors assume, and those priors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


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
