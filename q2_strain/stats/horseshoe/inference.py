"""From either engine's draws to converged summaries."""

from collections.abc import Callable
from dataclasses import dataclass

from q2_strain.stats.horseshoe.hits import LOWER, UPPER
from q2_strain.stats.posterior import (
    Convergence,
    Draws,
    Summary,
    convergence,
    screened_convergence,
    summarize,
    until_converged,
)

MOST_DIVERGENT_SHARE = 0.01


@dataclass(frozen=True)
class Fit:
    draws: Draws
    thinning: int
    worst: Convergence
    summaries: dict[str, Summary] | None  # of every variable; None unless the fit has converged

    @property
    def converged(self) -> bool:
        return self.summaries is not None


def sample_until_converged(run: Callable[[int], Draws], max_thinning: int, threads: int = 1) -> Fit:
    """Double the run until every variable, and each gene, passes R-hat and ESS."""
    return until_converged(
        lambda thinning: _diagnose(run(thinning), thinning, threads),
        1,
        lambda thinning, _: 2 * thinning if 2 * thinning <= max_thinning else None,
    )


def _diagnose(draws: Draws, thinning: int, threads: int) -> Fit:
    summaries = {
        name: summarize(values, (LOWER, UPPER))
        for name, values in draws.variables.items()
        if name != "effect"
    }
    # Diagnosing every gene is dear, so it waits until the likely laggards have passed.
    worst = convergence(*summaries.values(), screened_convergence(draws["effect"]))
    if worst.converged and draws.divergences <= MOST_DIVERGENT_SHARE * draws["tau"].size:
        summaries["effect"] = summarize(draws["effect"], (LOWER, UPPER), threads=threads)
        worst = convergence(*summaries.values())
        if worst.converged:
            return Fit(draws, thinning, worst, summaries)
    return Fit(draws, thinning, worst, None)
