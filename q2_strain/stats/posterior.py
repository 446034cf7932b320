"""Posterior draws, as both engines return them, and their one summary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.diagnostics import rhat_and_ess

MAX_RHAT = 1.01
MIN_ESS = 400
# Parameters are summarised in blocks of about this many draws, which stay in the cache.
_BLOCK_DRAWS = 64_000


class _Judged(Protocol):
    @property
    def converged(self) -> bool: ...


Plan = TypeVar("Plan")
Fitted = TypeVar("Fitted", bound=_Judged)


@dataclass(frozen=True)
class Draws:
    """Each variable's draws, of shape (chains, draws, ...)."""

    variables: Mapping[str, np.ndarray]
    divergences: int = 0  # Stan's divergent transitions after warm-up

    def __post_init__(self) -> None:
        sizes = {values.shape[:2] for values in self.variables.values()}
        if len(sizes) > 1 or any(len(size) < 2 for size in sizes):
            raise ValueError(f"Variables must all begin (chains, draws), not {sorted(sizes)}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self.variables[name]

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def pooled(self, name: str) -> np.ndarray:
        """The variable with its chains end to end: (chains * draws, ...)."""
        values = self[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


@dataclass(frozen=True)
class Summary:
    """One variable's summary. Every array has the variable's own shape, () for a scalar."""

    mean: np.ndarray
    sd: np.ndarray
    rhat: np.ndarray  # rank-normalised split R-hat; NaN for a constant, or if not diagnosed
    ess: np.ndarray  # bulk effective sample size; NaN likewise
    quantiles: Mapping[float, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Convergence:
    """The worst diagnostics of a fit."""

    rhat: float
    ess: float

    @property
    def converged(self) -> bool:
        return self.rhat < MAX_RHAT and self.ess > MIN_ESS


def until_converged(
    attempt: Callable[[Plan], Fitted], plan: Plan, longer: Callable[[Plan, Fitted], Plan | None]
) -> Fitted:
    """Fit under ever longer plans, until a fit has converged or there is no longer plan."""
    while not (fit := attempt(plan)).converged and (following := longer(plan, fit)) is not None:
        plan = following
    return fit


def interval_quantiles(mass: float) -> tuple[float, float]:
    """The two probabilities that bound a central interval."""
    return (1 - mass) / 2, (1 + mass) / 2


def summarize(
    values: np.ndarray, quantiles: Sequence[float] = (), *, diagnose: bool = True, threads: int = 1
) -> Summary:
    """Summarise draws of shape (chains, draws, ...).

    R-hat and ESS are most of the cost. For thousands of parameters that need no ESS of their own,
    turn `diagnose` off and ask `screened_convergence`.
    """
    n_chains, n_draws, *shape = values.shape
    columns = values.reshape(n_chains * n_draws, -1)
    found = np.full((4 + len(quantiles), columns.shape[1]), np.nan)

    def fill(part: slice) -> None:
        block, into = np.ascontiguousarray(columns[:, part].T, dtype=float), found[:, part]
        into[0], into[1] = block.mean(axis=1), block.std(axis=1, ddof=1)
        if diagnose:
            into[2:4] = rhat_and_ess(block.reshape(-1, n_chains, n_draws))
        if len(quantiles):
            # NumPy's vectorised sort and a selection in sorted rows beat the selection alone.
            into[4:] = np.quantile(np.sort(block, axis=1), quantiles, axis=1, overwrite_input=True)

    map_threads(fill, chunks(columns.shape[1], max(1, _BLOCK_DRAWS // len(columns))), threads)
    mean, sd, rhat, ess, *levels = (row.reshape(shape) for row in found)
    return Summary(mean, sd, rhat, ess, dict(zip(quantiles, levels, strict=True)))


def convergence(*parts: Summary | Convergence) -> Convergence:
    """The largest R-hat and smallest ESS. If nothing was diagnosed, the fit has not converged."""
    rhat = np.concatenate([np.ravel(part.rhat) for part in parts])
    ess = np.concatenate([np.ravel(part.ess) for part in parts])
    return Convergence(
        float(np.fmax.reduce(rhat, initial=np.nan)), float(np.fmin.reduce(ess, initial=np.nan))
    )


def screened_convergence(values: np.ndarray, n_checked: int = 20) -> Convergence:
    """The worst diagnostics among the `n_checked` parameters that seem to mix most slowly.

    Slow mixing and chains that disagree both inflate the share of the variance that lies between
    batches of successive draws, which one pass finds for every parameter.
    """
    columns = values.reshape(*values.shape[:2], -1)
    batches = [batch for chain in columns for batch in np.array_split(chain, min(10, len(chain)))]
    between = np.var([batch.mean(axis=0) for batch in batches], axis=0)
    total = between + np.mean([batch.var(axis=0) for batch in batches], axis=0)
    share = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
    return convergence(summarize(columns[:, :, np.argsort(-share)[:n_checked]]))
