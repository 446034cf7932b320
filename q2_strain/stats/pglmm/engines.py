"""The native sampler, and the blocks of draws that it and any other engine hand over."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from q2_strain.runtime.threads import map_threads
from q2_strain.stats.pglmm import chain as steps
from q2_strain.stats.pglmm.correlation import NO_ROTATION, Correlation, star
from q2_strain.stats.pglmm.leaps import shift_steps
from q2_strain.stats.pglmm.marginal import (
    RATIO,
    RESID,
    Model,
    Observations,
    log_posterior,
    log_predictive,
)
from q2_strain.stats.pglmm.passes import empty_messages, fill_gram, pass_up
from q2_strain.stats.pglmm.problem import Problem

N_SCALES = 3
_WARMUP = 100
# Draws of every tip are held this many values at a time, so memory does not grow with the draws.
_BLOCK_VALUES = 1_000_000


@dataclass(frozen=True)
class Plan:
    """How long to sample. Tips are drawn at every `stride`-th of a chain's `draws`."""

    chains: int
    draws: int  # a multiple of stride
    stride: int
    effort: int = 1  # sweeps for each draw; it grows when a fit has not converged


@dataclass(frozen=True)
class Batch:
    """Successive draws of every chain."""

    parameters: np.ndarray  # (chains, draws, ...): the three scales, then the coefficients
    effects: np.ndarray  # (chains, draws / stride, n)
    log_lik: np.ndarray  # likewise, with the tip's own effect integrated out
    divergences: int = 0


class Engine(ABC):
    max_effort: int

    def __init__(
        self,
        problem: Problem,
        correlation: Correlation | None,
        rng: np.random.Generator,
        threads: int,
    ) -> None:
        """With no correlation it fits the base model."""
        self._problem, self._model = problem, compiled_model(problem, correlation)
        self._rng, self._threads = rng, threads

    @abstractmethod
    def run(self, plan: Plan) -> Iterator[Batch]:
        """Warm up, then draw."""


def compiled_model(problem: Problem, correlation: Correlation | None) -> Model:
    rotation = NO_ROTATION if correlation is None else correlation.rotation
    return Model(
        bool(problem.is_binary),
        correlation is not None,
        problem.n_fixed,
        type(problem.priors)(*map(float, problem.priors)),
        np.array(problem.outcome),
        np.array(problem.offset),
        np.array(problem.design.T, order="C"),
        shift_steps(problem),
        star(np.zeros(len(problem.outcome))) if correlation is None else correlation.branches,
        rotation,
        rotation**2,
    )


def start_chain(model: Model, rng: np.random.Generator) -> steps.Chain:
    """A chain at scattered scales, so that R-hat can tell if the start is remembered."""
    n_columns, n = model.design.shape
    k = n_columns + 1
    columns = np.vstack([model.design, model.outcome])
    if model.rotation.size:
        columns = columns @ model.rotation.T
    seen = Observations(model.outcome.copy(), np.ones(n), columns, np.zeros((k, k)))
    fill_gram(columns, seen.weight, seen.gram)
    scales = rng.uniform([0.1, 0.5, 0.2], [1.5, 1.2, 1.5])
    scales[RATIO] *= model.has_lineage
    scales[RESID] = 1.0 if model.is_binary else scales[RESID]
    tuning = np.zeros(steps.SWEEPS + 1)
    tuning[[steps.STEP, steps.STRETCH_EFFECTS, steps.STRETCH_ALL]] = 0.3
    messages = (empty_messages(model.branches, k) for _ in range(2))
    return steps.Chain(
        scales, np.zeros(n_columns), np.zeros(n), tuning, seen, np.zeros((k, k)), *messages
    )


def log_lik_of_draws(
    model: Model, parameters: np.ndarray, effects: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`Batch.log_lik` for draws that another sampler made."""
    chain = start_chain(model, rng)
    seen, messages = chain.seen, chain.current
    out = np.empty(effects.shape)
    for at in np.ndindex(effects.shape[:-1]):
        scales, coefficients = np.split(parameters[at].copy(), [N_SCALES])
        if model.is_binary:
            log_odds = steps.log_odds_of(model, coefficients, effects[at].copy())
            steps.augment(rng, model, log_odds, seen)
        pass_up(model.branches, scales[RATIO] ** 2, seen.weight, seen.columns, seen.gram, messages)
        log_posterior(model, messages, scales, chain.factor)
        log_predictive(model, seen, messages, chain.factor, scales[RESID], out[at])
    return out


class NativeEngine(Engine):
    max_effort = 64
    _chains: Sequence[tuple[np.random.Generator, steps.Chain]] = ()

    def run(self, plan: Plan) -> Iterator[Batch]:
        """A later run carries on from where the one before it stopped."""
        if not self._chains:
            streams = self._rng.spawn(plan.chains)
            self._chains = [(rng, start_chain(self._model, rng)) for rng in streams]
        warmup = self._advance(_WARMUP, 0, plan.effort)
        settled = np.arcsinh(warmup.parameters[:, _WARMUP // 3 :, RATIO])
        for _, chain in self._chains:
            chain.tuning[[steps.CENTRE, steps.WIDTH]] = settled.mean(), 0.7 * settled.std() + 1e-9
        total = plan.draws // plan.stride
        step = max(4, _BLOCK_VALUES // (plan.chains * len(self._model.outcome)))
        for start in range(0, total, step):
            size = min(step, total - start)
            yield self._advance(size * plan.stride, size, plan.effort)

    def _advance(self, draws: int, tip_draws: int, thin: int) -> Batch:
        n_columns, n = self._model.design.shape
        parameters = np.empty((len(self._chains), draws, N_SCALES + n_columns))
        effects, log_lik = np.empty((2, len(self._chains), tip_draws, n))

        def advance(index: int) -> None:
            rng, chain = self._chains[index]
            outputs = parameters[index], effects[index], log_lik[index]
            steps.advance(rng, self._model, chain, thin, tip_draws == 0, *outputs)

        map_threads(advance, range(len(self._chains)), self._threads)
        return Batch(parameters, effects, log_lik)
