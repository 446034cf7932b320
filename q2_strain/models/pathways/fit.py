"""One species' pathway model through either engine, and the summary of its draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from q2_strain.stan import runner
from q2_strain.stats.pathways.gibbs import sample_native
from q2_strain.stats.pathways.model import (
    EFFECT,
    MIN_SIGMA,
    NOISE_DF,
    SHIFT,
    SHIFT_SCALE,
    PathwayModel,
    call_hits,
)
from q2_strain.stats.posterior import (
    Draws,
    convergence,
    interval_quantiles,
    screened_convergence,
    summarize,
    until_converged,
)

BY_PATHWAY = ("pathway_intercept", "effect", "residual_sd")
# Until it converges, a native fit is repeated with this many times the draws asked for.
_EFFORTS = (1, 4, 16)
_MOST_VALUES_DRAWN = 50_000_000


@dataclass(frozen=True)
class PathwayOptions:
    sample_effect: bool = True
    interval: float = 0.98
    effect_threshold: float = 0.25
    min_slope: float = 0.0
    shrinkage_rate: float = 3.0
    min_samples: int = 5
    engine: str = "native"
    chains: int = 4
    draws: int = 1000
    save_draws: bool = False
    random_seed: int = 1


@dataclass(frozen=True)
class PathwayFit:
    pathways: dict[str, np.ndarray]  # columns of pathways.tsv
    summary: dict[str, Any]  # and of species.tsv
    draws: Draws

    @property
    def converged(self) -> bool:
        return self.summary["converged"]


def fit_pathways(
    model: PathwayModel, options: PathwayOptions, rng: np.random.Generator, threads: int = 1
) -> PathwayFit:
    engine, efforts = (
        (_sample_stan, (1,)) if options.engine == "stan" else (sample_native, _EFFORTS)
    )

    def attempt(step: int) -> PathwayFit:
        n_draws = options.draws * efforts[step]
        raw = engine(model, chains=options.chains, draws=n_draws, rng=rng, threads=threads)
        return _summarize(model, _named(model, raw), options)

    def longer(step: int, fit: PathwayFit) -> int | None:
        has_room = 4 * fit.draws["effect"].size <= _MOST_VALUES_DRAWN
        return step + 1 if step + 1 < len(efforts) and has_room else None

    return until_converged(attempt, 0, longer)


def _sample_stan(model: PathwayModel, **sampler: Any) -> Draws:
    pathway_of, sample_of = np.nonzero(model.seen)
    data = {
        "n_values": len(sample_of),
        "n_samples": model.y.shape[1],
        "n_pathways": model.y.shape[0],
        "y": model.y[model.seen],
        "sample_of": sample_of + 1,
        "pathway_of": pathway_of + 1,
        "n_fixed": model.fixed.shape[1],
        "fixed": model.fixed,
        "n_varying": model.varying.shape[1],
        "varying": model.varying,
        "n_terms": model.term_of[-1] + 1,
        "term_of": model.term_of + 1,
        "sample_effect": int(model.sample_effect),
        "shrinkage_rate": model.shrinkage_rate,
        "min_sigma": MIN_SIGMA,
        "noise_df": NOISE_DF,
        "shift_scale": SHIFT_SCALE,
    }
    variables = ["beta", "scales", *BY_PATHWAY]
    return runner.sample("pathways", data, variables, adapt_delta=0.9, **sampler)


def _named(model: PathwayModel, raw: Draws) -> Draws:
    """The draws under the names that users see."""
    beta = raw["beta"]
    variables = {"intercept": beta[:, :, 0] + model.mean_log_pathway, "slope": beta[:, :, 1]}
    if model.sample_effect:
        variables["shift"] = beta[:, :, SHIFT]
    variables |= {name: raw["scales"][:, :, i] for i, name in enumerate(model.scale_names)}
    variables |= {name: raw[name] for name in BY_PATHWAY}
    return Draws(variables, raw.divergences)


def _summarize(model: PathwayModel, draws: Draws, options: PathwayOptions) -> PathwayFit:
    bounds = interval_quantiles(options.interval)
    scalars = {
        name: summarize(values, bounds)
        for name, values in draws.variables.items()
        if values.ndim == 2
    }
    effect = summarize(draws["effect"], bounds, diagnose=False)
    worst = convergence(*scalars.values(), screened_convergence(draws["effect"], n_checked=5))

    summary: dict[str, Any] = {}
    for name, scalar in scalars.items():
        summary[name] = float(scalar.mean)
        if name in ("slope", "shift"):
            ends = (float(end) for end in scalar.quantiles.values())
            summary |= dict(zip([f"{name}_lower", f"{name}_upper"], ends, strict=True))
    summary |= {
        "rhat": worst.rhat,
        "ess": worst.ess,
        "divergences": draws.divergences,
        "converged": worst.converged,
    }

    lower, upper = effect.quantiles.values()
    outcome = model.varying[:, EFFECT]
    case, control = outcome > 0, outcome == 0
    if outcome.min() < 0:  # each row is a subject's change, and so has both
        case = control = np.ones(len(outcome), dtype=bool)
    n_cases, n_controls = model.seen[:, case].sum(axis=1), model.seen[:, control].sum(axis=1)
    in_both = (n_cases > 0) & (n_controls > 0)
    rules = summary["slope"], options.effect_threshold, options.min_slope
    at_zero = summary["intercept"] - summary["slope"] * model.mean_log_species
    pathways = {
        "estimate": effect.mean,
        "std_error": effect.sd,
        "lower": lower,
        "upper": upper,
        "hit": call_hits(effect.mean, lower, upper, *rules) & in_both,
        "status": np.where(in_both, "fitted", "one-group").astype(object),
        "n_cases": n_cases,
        "n_controls": n_controls,
        "control_intercept": at_zero + draws["pathway_intercept"].mean(axis=(0, 1)),
        "residual_sd": draws["residual_sd"].mean(axis=(0, 1)),
    }
    return PathwayFit(pathways, summary, draws)
