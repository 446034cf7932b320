"""One species' fit as rows of the result tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.models.pglmm.units import Units
from q2_strain.runtime.positions import spread
from q2_strain.stats.pglmm.clades import Clades
from q2_strain.stats.pglmm.fit import Comparison, ModelFit
from q2_strain.stats.pglmm.loo import HIGH_PARETO_K
from q2_strain.stats.pglmm.streaming import Marginals
from q2_strain.study.analysis import Analysis
from q2_strain.study.depth import DEPTH

COVARIATE_PREFIX = "covariate:"
_CORRELATION_TIPS = 80
_QUANTILE_COLUMNS = {0.025: "lower", 0.25: "q25", 0.5: "median", 0.75: "q75", 0.975: "upper"}


@dataclass(frozen=True)
class NamedClades:
    """Every subtree of two tips or more, then each level of the user's `clades` column."""

    clades: Clades
    nodes: np.ndarray
    levels: list[str]
    labels: np.ndarray  # each tip's level, or ""

    @classmethod
    def of(cls, units: Units, labels: pd.Series | None) -> "NamedClades":
        start, stop = units.tree.spans
        n = len(units.tree.names)
        nodes = np.flatnonzero((stop - start > 1) & (stop - start < n))
        given = np.full(n, "") if labels is None else labels.reindex(units.tree.names).fillna("")
        given = np.asarray(given, dtype=object)
        codes, levels = pd.factorize(pd.Series(given).mask(given == ""), sort=True)
        tips, members = np.flatnonzero(codes >= 0), None
        if len(levels) > 1 or 0 < len(tips) < n:
            members = sparse.csr_array((np.ones(len(tips)), (codes[tips], tips)), (len(levels), n))
        named = [] if members is None else list(levels)
        return cls(Clades(start[nodes], stop[nodes], members), nodes, named, given)


def species_row(fit: Comparison, p_value: float, has_visits: bool) -> dict[str, Any]:
    summaries = fit.pglmm.summaries
    pareto_k = np.fmax(fit.pglmm.loo.pareto_k, fit.base.loo.pareto_k)
    row: dict[str, Any] = {"verdict": fit.verdict or ""}
    # One wild outcome, such as a typing slip, can make a large gain that means nothing. So can
    # samples of a subject that depend on each other more than the model allows.
    needs_test = (pareto_k > HIGH_PARETO_K).any() or has_visits
    if fit.verdict == "clear" and needs_test and not p_value < 0.05:
        row["verdict"] = "unclear"
    for name in ("sigma_phylo", "sigma_resid", "r2"):
        row[name] = float(summaries[name].mean) if name in summaries else np.nan
    return row | {
        "elpd_pglmm": fit.pglmm.loo.elpd.sum(),
        "elpd_base": fit.base.loo.elpd.sum(),
        "elpd_diff": fit.elpd_diff,
        "elpd_se": fit.elpd_se,
        "p_value": p_value,
        "q_value": np.nan,
        "converged": fit.convergence.converged,
        "rhat": fit.convergence.rhat,
        "ess": fit.convergence.ess,
        "pareto_k": np.fmax.reduce(pareto_k),
        "n_high_pareto_k": int((fit.pglmm.loo.unreliable | fit.base.loo.unreliable).sum()),
        "draws": fit.pglmm.plan.chains * fit.pglmm.plan.draws,
        "thinning": fit.pglmm.plan.effort,
        "divergences": fit.pglmm.draws.divergences + fit.base.draws.divergences,
    }


def species_tables(
    units: Units, named: NamedClades, fit: Comparison, labels: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    """`labels` names the elements of the `coefficient` and `group_effect` variables."""
    effects, contrasts = fit.pglmm.effects, fit.pglmm.contrasts
    assert effects is not None and contrasts is not None
    clades, automatic = _clades(units, named, contrasts)
    models = {"pglmm": fit.pglmm, "base": fit.base}
    analysis = units.analysis
    tips = {
        "sample_id": units.tree.names,
        "outcome": analysis.y.to_numpy(),
        **_columns(effects, "effect_"),
        **_by_tip(analysis, fit),
        "clade": automatic,
        "given_clade": named.labels,
        **{f"{COVARIATE_PREFIX}{name}": c.to_numpy() for name, c in analysis.fixed_effects.items()},
    }
    if analysis.subject is not None:
        tips["subject"] = analysis.subject.to_numpy()
    if analysis.depths is not None:
        tips[COVARIATE_PREFIX + DEPTH] = analysis.depths["depth"].to_numpy()
    return {
        "tips": pd.DataFrame(tips),
        "parameters": _parameters(models, labels),
        "clades": clades,
        "nodes": _nodes(units, named, contrasts),
        "checks": _checks(models),
        "correlation": _correlation(units),
    }


def _by_tip(analysis: Analysis, fit: Comparison) -> dict[str, np.ndarray]:
    fitted, rows = fit.pglmm.fitted, fit.rows
    elpds = {"elpd_pglmm": fit.pglmm.loo.elpd, "elpd_base": fit.base.loo.elpd}
    shapes = {"pareto_k": fit.pglmm.loo.pareto_k, "pareto_k_base": fit.base.loo.pareto_k}
    if rows is None:
        offset = 0 if analysis.outcome.is_discrete else analysis.extras.to_numpy().sum(axis=1)
        return {"fitted": fitted + offset} | elpds | shapes
    # For ordered levels, it is the chance of being above the lowest.
    fitted = np.full(len(analysis.y), np.nan) if analysis.visits else fitted @ rows.to_tips
    columns = {"fitted": fitted} | {name: rows.shared_out(elpd) for name, elpd in elpds.items()}
    return columns | {name: rows.worst(k) for name, k in shapes.items()}


def _columns(found: Marginals, prefix: str) -> dict[str, np.ndarray]:
    quantiles = {_QUANTILE_COLUMNS[level]: values for level, values in found.quantiles.items()}
    columns = {"mean": found.mean, "sd": found.sd, **quantiles, "p_positive": found.share_positive}
    return {prefix + name: values for name, values in columns.items()}


def _parameters(
    models: Mapping[str, ModelFit], labels: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    rows = []
    for model, fit in models.items():
        for kind, found in fit.summaries.items():
            values = [found.mean, found.sd, *found.quantiles.values(), found.rhat, found.ess]
            for name, *numbers in zip(
                labels.get(kind, [kind]), *map(np.ravel, values), strict=True
            ):
                rows.append([model, kind, name, *numbers])
    columns = ["mean", "sd", *_QUANTILE_COLUMNS.values(), "rhat", "ess"]
    return pd.DataFrame(rows, columns=["model", "kind", "parameter", *columns])


def _nodes(units: Units, named: NamedClades, contrasts: Marginals) -> pd.DataFrame:
    tree = units.tree
    start, stop = tree.spans
    columns = {"node": np.arange(len(start)), "parent": tree.parent, "length": tree.length}
    columns |= {"first_tip": start, "n_tips": stop - start}
    found = _columns(contrasts, "")
    for name in ("mean", "sd", "lower", "upper", "p_positive"):
        columns[f"contrast_{name}"] = values = np.full(len(start), np.nan)
        values[named.nodes] = found[name][: len(named.nodes)]
    return pd.DataFrame(columns)


def _clades(
    units: Units, named: NamedClades, contrasts: Marginals
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and the automatic clade of each tip."""
    y, clades = units.analysis.y.to_numpy(), named.clades
    strength = np.abs(contrasts.mean) / np.maximum(contrasts.sd, 1e-300)
    chosen = clades.strongest(strength, len(y))
    names = [f"clade {rank}" for rank in range(1, len(chosen) + 1)]
    automatic = np.full(len(y), "", dtype=object)
    for name, index in zip(names, chosen, strict=True):
        automatic[clades.start[index] : clades.stop[index]] = name
    sizes = [clades.stop[index] - clades.start[index] for index in chosen]
    totals = [y[clades.start[index] : clades.stop[index]].sum() for index in chosen]
    if clades.members is not None:
        sizes += list(clades.members.sum(axis=1))
        totals += list(clades.members @ y)
    size, total = np.array(sizes, dtype=int), np.array(totals, dtype=float)
    rows = [*chosen, *range(len(named.nodes), len(named.nodes) + len(named.levels))]
    table = {
        "clade": np.array(names + named.levels, dtype=object),
        "source": np.array(["automatic"] * len(names) + ["given"] * len(named.levels), object),
        "node": np.array([*named.nodes[chosen], *[-1] * len(named.levels)], dtype=int),
        "n_tips": size,
        "outcome_inside": total / size,
        "outcome_outside": (y.sum() - total) / (len(y) - size),
        **{name: values[rows] for name, values in _columns(contrasts, "").items()},
    }
    return pd.DataFrame(table), automatic


def _checks(models: Mapping[str, ModelFit]) -> pd.DataFrame:
    rows = []
    for model, fit in models.items():
        for name, check in fit.checks.items():
            bounds = np.quantile(check.replicated, [0.025, 0.975], axis=0)
            columns = [check.edges[:-1], check.edges[1:], check.observed]
            values = np.column_stack([*columns, check.replicated.mean(axis=0), *bounds])
            rows += [[model, name, *numbers] for numbers in values.tolist()]
    names = ["model", "check", "start", "stop", "observed", "mean", "lower", "upper"]
    return pd.DataFrame(rows, columns=names)


def _correlation(units: Units) -> pd.DataFrame:
    """Omega's lower triangle, among evenly spaced tips. They are numbered as in `tips`, from 0."""
    n = len(units.tree.names)
    shown = spread(n, _CORRELATION_TIPS)
    parts = []
    for some in np.array_split(shown, 5):  # so that a large tree needs little memory
        picker = np.zeros((n, len(some)))
        picker[some, np.arange(len(some))] = 1
        parts.append(units.correlation.multiply(picker)[shown])
    rows, columns = np.tril_indices(len(shown), -1)
    values = np.hstack(parts)[rows, columns].round(4)
    return pd.DataFrame({"tip": shown[rows], "other_tip": shown[columns], "correlation": values})
