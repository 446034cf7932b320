"""From either engine's draws to converged summaries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from q2_strain.stats.horseshoe.hits import LOWER, UPPER
from q2_strain.stats.posterior import (
    Convergence,
    Draws,
    Summary,
    convergence,
    screened_convergence,
    summarize,
)
from q2_strain.stats.threads import chunks, map_threads

MOST_DIVERGENT_SHARE = 0.01


@dataclass(frozen=True)
class Fit:
    draws: Draws
    thinning: int
    worst: Convergence
    summaries: dict[str, Summary] | None  # of every variable; None unless the fit has converged


def sample_until_converged(run: Callable[[int], Draws], max_thinning: int, threads: int = 1) -> Fit:
    """Double the run until every variable, and each gene, passes R-hat and ESS."""
    thinning = 1
    while True:
        fit = _diagnose(run(thinning), thinning, threads)
        if fit.summaries is not None or 2 * thinning > max_thinning:
            return fit
        thinning *= 2


def _diagnose(draws: Draws, thinning: int, threads: int) -> Fit:
    summaries = {
        name: summarize(values, (LOWER, UPPER))
        for name, values in draws.variables.items()
        if name != "effect"
    }
    # Diagnosing every gene is dear, so it waits until the likely laggards have passed.
    worst = convergence(*summaries.values(), screened_convergence(draws["effect"]))
    if worst.converged and draws.divergences <= MOST_DIVERGENT_SHARE * draws["tau"].size:
        summaries["effect"] = _summarize_genes(draws["effect"], threads)
        worst = convergence(*summaries.values())
        if worst.converged:
            return Fit(draws, thinning, worst, summaries)
    return Fit(draws, thinning, worst, None)


def _summarize_genes(effects: np.ndarray, threads: int) -> Summary:
    parts = map_threads(
        lambda genes: summarize(effects[..., genes], (LOWER, UPPER)),
        chunks(effects.shape[2], 200),
        threads,
    )
    rows = [(s.mean, s.sd, s.rhat, s.ess, s.quantiles[LOWER], s.quantiles[UPPER]) for s in parts]
    mean, sd, rhat, ess, lower, upper = np.hstack(rows)
    return Summary(mean, sd, rhat, ess, {LOWER: lower, UPPER: upper})
