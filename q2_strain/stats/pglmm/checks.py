"""Posterior predictive checks of the outcomes, and of their run along the tree."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from q2_strain.stats.pglmm.marginal import RESID
from q2_strain.stats.pglmm.problem import Problem

_MAX_BINS = 20
_MIN_TIPS_A_BIN = 8


@dataclass(frozen=True)
class Check:
    """A statistic in each bin, in the data and in each set of outcomes drawn from the model."""

    edges: np.ndarray  # (bins + 1,)
    observed: np.ndarray  # (bins,)
    replicated: np.ndarray  # (draws, bins)


class RunningChecks:
    """`stretch` is the mean outcome in runs of tips; `histogram` counts continuous outcomes.

    A continuous outcome is taken less its offset.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        outcome = problem.outcome
        n_bins = int(np.clip(len(outcome) // _MIN_TIPS_A_BIN, 2, _MAX_BINS))
        self._edges = {"stretch": np.linspace(0, len(outcome), n_bins + 1).astype(int)}
        if not problem.is_binary:
            self._edges["histogram"] = np.linspace(outcome.min(), outcome.max(), n_bins + 1)
        self._found: list[dict[str, np.ndarray]] = []
        self._total, self._count = np.zeros(len(outcome)), 0

    def add(self, parameters: np.ndarray, effects: np.ndarray) -> None:
        problem = self._problem
        coefficients = parameters[:, -problem.design.shape[1] :]
        mean = coefficients @ problem.design.T + effects + problem.offset
        if problem.is_binary:
            mean = expit(mean)
            outcomes = (self._rng.random(mean.shape) < mean).astype(float)
        else:
            outcomes = mean + parameters[:, [RESID]] * self._rng.standard_normal(mean.shape)
        self._total += mean.sum(axis=0)
        self._count += len(mean)
        self._found.append(self._statistics(outcomes))

    def fitted(self) -> np.ndarray:
        """Each tip's expected outcome."""
        return self._in_units(self._total / self._count)

    def result(self) -> dict[str, Check]:
        observed = self._statistics(self._problem.outcome[None])
        checks = {}
        for name, edges in self._edges.items():
            values = [observed[name][0], np.vstack([part[name] for part in self._found])]
            if name == "histogram":
                checks[name] = Check(self._in_units(edges), *values)
            else:
                checks[name] = Check(edges, *map(self._in_units, values))
        return checks

    def _in_units(self, outcomes: np.ndarray) -> np.ndarray:
        return self._problem.outcome_mean + self._problem.outcome_sd * outcomes

    def _statistics(self, outcomes: np.ndarray) -> dict[str, np.ndarray]:
        runs = self._edges["stretch"]
        found = {"stretch": np.add.reduceat(outcomes, runs[:-1], axis=1) / np.diff(runs)}
        if "histogram" in self._edges:
            # The outer bins are open-ended.
            inner = self._edges["histogram"][1:-1]
            below = [np.searchsorted(row, inner) for row in np.sort(outcomes, axis=1)]
            found["histogram"] = np.diff(below, axis=1, prepend=0, append=outcomes.shape[1])
        return found
