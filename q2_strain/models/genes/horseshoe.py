"""The horseshoe regression on all of a species' genes, over all species."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.draws import write_draws
from q2_strain.data.results import Result
from q2_strain.data.spool import Spool
from q2_strain.models.confounders import Confounders
from q2_strain.models.genes.confounders import explain_joint_hits
from q2_strain.models.genes.source import GeneData, GeneQuestion, GeneSource
from q2_strain.models.genes.tables import (
    find_patterns,
    gene_tables,
    metadata_table,
    pattern_block_sizes,
)
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species
from q2_strain.runtime.seeds import named_stream
from q2_strain.stan.horseshoe import sample_horseshoe
from q2_strain.stan.runner import require_cmdstan
from q2_strain.stats.horseshoe.hits import LOWER, UPPER, find_hits
from q2_strain.stats.horseshoe.inference import Fit, sample_until_converged
from q2_strain.stats.horseshoe.problem import Regression
from q2_strain.stats.horseshoe.sampler import NativeSampler
from q2_strain.stats.posterior import MAX_RHAT, MIN_ESS, Draws, Summary

MOST_GENES = {"native": 50_000, "stan": 10_000}
# Genes × samples, and genes × kept draws: 2 GB each in the native engine.
MOST_VALUES = {"native": 500_000_000, "stan": 50_000_000}


@dataclass(frozen=True)
class Options:
    expected_nonzero: float
    effect_threshold: float
    engine: str
    chains: int
    draws: int
    max_thinning: int
    save_draws: bool
    random_seed: int


@dataclass(frozen=True)
class Scaling:
    """What the outcome and the covariates' terms were shifted and divided by."""

    centre: float
    outcome: float
    terms: np.ndarray


def gene_horseshoe(
    source: GeneSource,
    question: GeneQuestion,
    options: Options,
    *,
    species: list[str] | None,
    threads: int,
    settings: dict[str, Any],
) -> Result:
    if (subject := question.analysis.subject) is not None and question.analysis.visits:
        raise ValueError(
            f"The outcome {question.analysis.outcome.column!r} changes within a {subject.name!r}, "
            "and the horseshoe needs one outcome a subject. Use gene-glm, which tests such change, "
            "or choose one visit with `where`."
        )
    if options.engine == "stan":
        require_cmdstan()
    work = {name: source.table.sizes[name] for name in source.table.select(species)}
    spool, confounders = Spool(), Confounders(question.analysis)

    def fit(name: str) -> SpeciesFit:
        path = spool.path("draws", name, ".nc") if options.save_draws else None
        data = question.pose(source.load(name, threads), threads)
        return fit_species(data, confounders, options, threads, path)

    tables = fit_each_species(work, fit, threads)
    tables["metadata"] = metadata_table(question.analysis)
    run = {"action": "gene-horseshoe", "settings": settings} | question.describe(source.table)
    return Result(tables, run, spool.attachments())


def fit_species(
    data: GeneData,
    confounders: Confounders,
    options: Options,
    threads: int,
    draws_file: Path | None,
) -> SpeciesFit:
    _check_limits(data, options)
    regression, scaling = _standardise(data, options.expected_nonzero)
    run = _engine(data.species, regression, options, threads)
    fit = sample_until_converged(run, options.max_thinning, threads)
    summary = data.summary | {"rhat": fit.worst.rhat, "ess": fit.worst.ess}
    summary |= {"thinning": fit.thinning, "divergences": fit.draws.divergences}
    if fit.summaries is None:
        raise Skip(_not_converged(fit), **summary)

    effects = fit.summaries["effect"]
    hits = find_hits(regression, fit.draws["effect"], effects, options.effect_threshold)
    columns = _columns(effects, scaling.outcome) | {
        "call": np.where(hits.gene, "gene", "none").astype(object),
        "block_hit": hits.block,
        "outlier_driven": hits.outlier_driven,
    }
    patterns = find_patterns(data.carriage)
    block_size = pattern_block_sizes(data, patterns, threads)
    size = np.abs(effects.mean)
    rank = -size - size.max() * (2 * hits.gene + hits.block)
    tables = gene_tables(data, columns, rank, patterns, block_size)
    tables["genes"]["explained_by"] = explain_joint_hits(confounders, data, hits.gene | hits.block)
    tables["parameters"] = _parameters_table(data, fit.summaries, scaling)
    if draws_file:
        _save_draws(draws_file, data, fit.draws, scaling)
    counts = {
        "n_hits": int(hits.gene.sum()),
        "n_block_hits": int((hits.block & ~hits.gene).sum()),
        "n_outlier_driven": int(hits.outlier_driven.sum()),
    }
    return SpeciesFit(summary | counts, tables)


def _check_limits(data: GeneData, options: Options) -> None:
    n_genes, n_samples = data.carriage.shape
    most_genes, most_values = MOST_GENES[options.engine], MOST_VALUES[options.engine]
    fewer_genes = "raise `min_prevalence`, or use gene-glm"
    for count, what, limit, mend in (
        (n_genes, "genes", most_genes, fewer_genes),
        (n_genes * n_samples, "genes × samples", most_values, fewer_genes),
        (
            (n_genes + len(data.design.terms) + 3) * options.chains * options.draws,
            "parameters × chains × draws",
            most_values,
            "lower `draws` or `chains`",
        ),
    ):
        if count > limit:
            reason = f"{count:,} {what}, and the {options.engine} engine's limit is {limit:,}"
            raise Skip(f"{reason}; {mend}", **data.summary)


def _standardise(data: GeneData, expected_nonzero: float) -> tuple[Regression, Scaling]:
    """Terms with two values count from one to the other, however they are coded."""
    terms, y, binary = data.design.x[:, 1:], data.y, data.analysis.outcome.is_binary
    spreads = [np.ptp(x) if len(np.unique(x)) == 2 else x.std(ddof=1) for x in terms.T]
    centre, spread = (0.0, 1.0) if binary else (y.mean(), y.std(ddof=1))
    scaling = Scaling(centre, spread, np.array(spreads))
    regression = Regression(
        genes=data.carriage,
        covariates=(terms - terms.mean(axis=0)) / scaling.terms,
        outcome=(y - scaling.centre) / scaling.outcome,
        binary=binary,
        global_scale=expected_nonzero / np.sqrt(len(y)),
    )
    return regression, scaling


def _engine(
    species: str, regression: Regression, options: Options, threads: int
) -> Callable[[int], Draws]:
    sizes: dict[str, Any] = {"chains": options.chains, "draws": options.draws, "threads": threads}
    rng = named_stream(options.random_seed, species)
    native = NativeSampler(regression, rng=rng, **sizes) if options.engine == "native" else None

    def run(thinning: int) -> Draws:
        if thinning > 1:
            print(f"{species}: not yet converged; thinning by {thinning}", file=sys.stderr)
        if native:
            return native.run(thinning)
        return sample_horseshoe(regression, thinning, rng=rng, **sizes)

    return run


def _not_converged(fit: Fit) -> str:
    divergent = f", {fit.draws.divergences:,} divergent draws" * bool(fit.draws.divergences)
    return (
        f"not converged at a thinning of {fit.thinning}: R-hat {fit.worst.rhat:.3f} (needs under "
        f"{MAX_RHAT}), ESS {fit.worst.ess:.0f} (needs over {MIN_ESS}){divergent}; raise "
        "`max_thinning`"
    )


def _columns(summary: Summary, scale: Any, shift: float = 0.0) -> dict[str, np.ndarray]:
    columns = {
        "estimate": summary.mean * scale + shift,
        "std_error": summary.sd * scale,
        "lower": summary.quantiles[LOWER] * scale + shift,
        "upper": summary.quantiles[UPPER] * scale + shift,
        "ess": summary.ess,
        "rhat": summary.rhat,
    }
    return {name: np.atleast_1d(values) for name, values in columns.items()}


def _to_own_units(name: str, scaling: Scaling) -> tuple[Any, float]:
    """The scale and shift that take a variable back to the units of the user's columns."""
    scale = scaling.outcome / scaling.terms if name == "coefficient" else scaling.outcome
    return scale, scaling.centre if name == "intercept" else 0.0


def _parameters_table(
    data: GeneData, summaries: dict[str, Summary], scaling: Scaling
) -> pd.DataFrame:
    labels = {"intercept": data.design.terms[:1], "coefficient": data.design.terms[1:]}
    parts = [
        pd.DataFrame(
            {"parameter": labels.get(name, [f"({name})"])}
            | _columns(summaries[name], *_to_own_units(name, scaling))
        )
        for name in ("tau", "slab", "sigma", "intercept", "coefficient")
        if name in summaries
    ]
    return pd.concat(parts, ignore_index=True)


def _save_draws(path: Path, data: GeneData, draws: Draws, scaling: Scaling) -> None:
    """Converts the draws in place, as they are the largest thing in memory."""
    for name, values in draws.variables.items():
        scale, shift = _to_own_units(name, scaling)
        values *= scale
        values += shift
    write_draws(
        path,
        draws,
        dims={"effect": ["gene"], "coefficient": ["term"]},
        coords={"gene": data.feature_ids.tolist(), "term": data.design.terms[1:]},
    )
