"""Fit the PGLMM and its base model with any engine, until they converge, and compare them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from q2_strain.runtime.threads import map_threads
from q2_strain.stats.pglmm.checks import Check, RunningChecks
from q2_strain.stats.pglmm.clades import Clades
from q2_strain.stats.pglmm.correlation import Correlation
from q2_strain.stats.pglmm.engines import N_SCALES, Batch, Engine, NativeEngine, Plan
from q2_strain.stats.pglmm.loo import LeaveOneOut, RunningLeaveOneOut
from q2_strain.stats.pglmm.problem import Problem, RowOwners
from q2_strain.stats.pglmm.streaming import Marginals, RunningMarginals
from q2_strain.stats.posterior import (
    MIN_ESS,
    Convergence,
    Draws,
    Summary,
    convergence,
    summarize,
    until_converged,
)

LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
CLEAR_GAIN = 4.0
CLEAR_STANDARD_ERRORS = 2.0
TIP_STRIDE = 4
_USUAL_DRAWS = 4000  # of all chains together


@dataclass(frozen=True)
class Sampling:
    chains: int = 4
    draws: int = 1000
    engine: type[Engine] = NativeEngine
    keep_effects: bool = False
    threads: int = 1


@dataclass(frozen=True)
class ModelFit:
    """One model's posterior, in the outcome's and the covariates' own units."""

    draws: Draws
    summaries: dict[str, Summary]
    convergence: Convergence
    plan: Plan  # the last that was run
    loo: LeaveOneOut
    fitted: np.ndarray
    checks: dict[str, Check]
    effects: Marginals | None  # this and the rest are None for the base model
    contrasts: Marginals | None
    effect_draws: np.ndarray | None  # (chains, draws / stride, n), if they were asked for

    @property
    def converged(self) -> bool:
        return self.convergence.converged


@dataclass(frozen=True)
class Comparison:
    pglmm: ModelFit
    base: ModelFit
    rows: RowOwners | None

    @property
    def convergence(self) -> Convergence:
        return convergence(self.pglmm.convergence, self.base.convergence)

    @property
    def elpd_diff(self) -> float:
        return float((self.pglmm.loo.elpd - self.base.loo.elpd).sum())

    @property
    def elpd_se(self) -> float:
        gains = self.pglmm.loo.elpd - self.base.loo.elpd
        gains = gains if self.rows is None else self.rows.totals(gains)
        return float(gains.std(ddof=1) * math.sqrt(len(gains)))

    @property
    def verdict(self) -> str | None:
        return verdict_of(self.elpd_diff, self.elpd_se) if self.convergence.converged else None


def verdict_of(gain: float, std_error: float) -> str:
    if gain > max(CLEAR_GAIN, CLEAR_STANDARD_ERRORS * std_error):
        return "clear"
    return "unclear" if gain > std_error else "none"


def compare(
    problem: Problem,
    correlation: Correlation,
    clades: Clades | None,
    sampling: Sampling,
    rng: np.random.Generator,
) -> Comparison:
    with_lineage, without = rng.spawn(2)
    models = [(correlation, clades, sampling, with_lineage), (None, None, sampling, without)]
    full, base = map_threads(lambda m: fit_model(problem, *m), models, sampling.threads)
    return Comparison(full, base, problem.rows)


def fit_model(
    problem: Problem,
    correlation: Correlation | None,
    clades: Clades | None,
    sampling: Sampling,
    rng: np.random.Generator,
) -> ModelFit:
    """Fit the PGLMM, or with no correlation the base model, for longer while it has not mixed.

    The tips' effects are summarised only if there are `clades`.
    """
    engine = sampling.engine(problem, correlation, rng.spawn(1)[0], sampling.threads)
    plan = Plan(sampling.chains, _whole_strides(sampling.draws), TIP_STRIDE)
    if correlation is None:  # its draws are all but independent, so fewer serve
        plan = Plan(plan.chains, _whole_strides(plan.draws / 3), TIP_STRIDE // 2)

    def attempt(plan: Plan) -> ModelFit:
        running = _Running(problem, correlation is not None, clades, plan, sampling, rng)
        for batch in engine.run(plan):
            running.add(batch)
        return running.result()

    return until_converged(attempt, plan, partial(_longer, max_effort=engine.max_effort))


def _whole_strides(draws: float) -> int:
    return TIP_STRIDE * math.ceil(draws / TIP_STRIDE)


def _longer(plan: Plan, fit: ModelFit, max_effort: int) -> Plan | None:
    if plan.effort >= max_effort:
        return None
    # R-hat passes dependably only at about three times the least ESS.
    factor = math.ceil(min(8.0, max(2.0, 3 * MIN_ESS / max(1.0, fit.convergence.ess))))
    usual = _whole_strides(_USUAL_DRAWS / plan.chains)
    if plan.draws < usual:  # thinning cannot lift the ESS past the number of draws
        return replace(plan, draws=min(plan.draws * factor, usual))
    return replace(plan, effort=min(plan.effort * factor, max_effort))


class _Running:
    """Everything that is kept of one run, whichever engine makes it."""

    def __init__(
        self,
        problem: Problem,
        has_lineage: bool,
        clades: Clades | None,
        plan: Plan,
        sampling: Sampling,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._clades, self._plan, self._sampling = problem, clades, plan, sampling
        self._has_lineage = has_lineage
        n_tip_draws = plan.chains * plan.draws // plan.stride
        self._loo = RunningLeaveOneOut(len(problem.outcome), n_tip_draws)
        self._checks = RunningChecks(problem, rng)
        self._effects, self._contrasts = RunningMarginals(), RunningMarginals()
        self._parameters: list[np.ndarray] = []
        self._effect_draws: list[np.ndarray] = []
        self._divergences = 0

    def add(self, block: Batch) -> None:
        self._parameters.append(block.parameters)
        self._divergences += block.divergences
        stride, clades = self._plan.stride, self._clades
        parameters, effects, log_lik = (
            values.reshape(-1, values.shape[2])
            for values in (block.parameters[:, stride - 1 :: stride], block.effects, block.log_lik)
        )
        tasks: list[Callable[[], None]] = [
            lambda: self._loo.add(log_lik, self._sampling.threads),
            lambda: self._checks.add(parameters, effects),
        ]
        if clades is not None:
            scaled = effects * self._problem.outcome_sd
            if self._problem.rows is not None:
                scaled = scaled @ self._problem.rows.to_tips
            tasks.append(lambda: self._contrasts.add(clades.contrasts(scaled)))
            tasks.append(lambda: self._effects.add(scaled))
            if self._sampling.keep_effects:
                shape = *block.effects.shape[:2], -1
                self._effect_draws.append(scaled.reshape(shape).astype(np.float32))
        map_threads(lambda task: task(), tasks, self._sampling.threads)

    def result(self) -> ModelFit:
        problem, has_tips = self._problem, self._clades is not None
        draws = Draws(self._variables(np.concatenate(self._parameters, axis=1)), self._divergences)
        summaries = {name: summarize(values, LEVELS) for name, values in draws.variables.items()}
        loo = self._loo.result(self._sampling.threads)
        return ModelFit(
            draws,
            summaries,
            convergence(*summaries.values()),
            self._plan,
            replace(loo, elpd=loo.elpd - math.log(problem.outcome_sd)),
            self._checks.fitted(),
            self._checks.result(),
            self._effects.result(LEVELS) if has_tips else None,
            self._contrasts.result(LEVELS) if has_tips else None,
            np.concatenate(self._effect_draws, axis=1) if self._effect_draws else None,
        )

    def _variables(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        problem = self._problem
        ratio, resid, group = np.moveaxis(parameters[..., :N_SCALES], 2, 0)
        unit = problem.outcome_sd
        coefficients = unit * parameters[..., N_SCALES:]
        found = {}
        if self._has_lineage:
            found["sigma_phylo"] = unit * ratio * resid
            found["r2"] = ratio**2 / (ratio**2 + (math.pi**2 / 3 if problem.is_binary else 1))
        if not problem.is_binary:
            found["sigma_resid"] = unit * resid
        found["intercept"] = problem.outcome_mean + coefficients[..., 0]
        if problem.n_fixed > 1:
            found["coefficient"] = coefficients[..., 1 : problem.n_fixed] / problem.covariate_sd
        if problem.n_groups:
            found["sigma_group"] = unit * group
            found["group_effect"] = coefficients[..., problem.n_fixed :]
        return found
