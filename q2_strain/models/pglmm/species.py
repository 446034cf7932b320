"""One species' PGLMM: a fit for each part of the analysis, and their one verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.draws import write_draws
from q2_strain.data.spool import Spool
from q2_strain.models.confounders import Confounders
from q2_strain.models.pglmm.confounders import explained_by
from q2_strain.models.pglmm.posing import Posed, is_in_log_odds, pose
from q2_strain.models.pglmm.settings import Settings
from q2_strain.models.pglmm.tables import NamedClades, species_row, species_tables
from q2_strain.models.pglmm.units import Units, relate
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import Skip, SpeciesFit
from q2_strain.runtime.seeds import named_stream
from q2_strain.stats.multiple_testing import joint_p_values
from q2_strain.stats.pglmm.fit import TIP_STRIDE, Comparison, compare, verdict_of
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.stats.posterior import Draws
from q2_strain.study.analysis import SUBJECTS, Analysis
from q2_strain.study.columns import commonest
from q2_strain.study.matching import SampleMatch
from q2_strain.trees.folder import SpeciesTree
from q2_strain.trees.phylogenies import Distances

MAX_SAVED_TIP_DRAWS = 100_000_000
MAX_STAN_TIPS = 10_000
_STEP_COLUMNS = ["comparison", "verdict", "sigma_phylo", "elpd_diff", "elpd_se", "p_value"]


@dataclass(frozen=True)
class _PartFit:
    units: Units
    named: NamedClades
    posed: Posed
    fit: Comparison
    row: dict[str, Any]


@dataclass(frozen=True)
class SpeciesFitter:
    analysis: Analysis
    clades: pd.Series | None
    settings: Settings
    repeats: Repeats
    confounders: Callable[[str], Confounders]  # for a layout
    spool: Spool
    threads: int

    def fit(
        self, species: str, source: SpeciesTree | Distances, matched: SampleMatch
    ) -> SpeciesFit:
        analysis = self.analysis.subset(matched.ids)
        rng, parts, skips = named_stream(self.settings.random_seed, species), [], []
        for part in analysis.parts():
            try:
                parts.append(self._fit_part(source, matched, part.laid_out(), rng))
            except Skip as skip:
                skips.append(skip)
        if not parts:
            raise skips[0]
        best = max(parts, key=lambda part: part.row["elpd_diff"])
        units, row = best.units, dict(best.row)
        tables = species_tables(units, best.named, best.fit, best.posed.labels)
        if analysis.outcome.n_directions > 1:
            row |= _joined([part.row for part in parts], [str(skip) for skip in skips])
            tables["steps"] = pd.DataFrame([part.row for part in parts])[_STEP_COLUMNS]
            tables["tips"]["outcome"] = _levels_of(analysis, units)
        else:
            del row["comparison"]
        row["tree_source"] = source.source if isinstance(source, SpeciesTree) else "distances"
        row["explained_by"] = self._explained_by(best, rng.spawn(1)[0])
        row["design"] = units.analysis.layout
        if self.settings.save_draws:
            _save_draws(self.spool, species, units, best.fit, best.posed.labels)
        counts = {} if analysis.subject is None else {"n_subjects": analysis.subject.nunique()}
        return SpeciesFit(counts | row, tables)

    def _fit_part(
        self,
        source: SpeciesTree | Distances,
        matched: SampleMatch,
        analysis: Analysis,
        rng: np.random.Generator,
    ) -> _PartFit:
        settings, labels = self.settings.resolved(is_in_log_odds(analysis)), self.clades
        units = relate(source, matched, analysis, settings.root, settings.adjust_depth)
        self.repeats.refuse_if_alike(units.analysis.y.index, units.tree.distances)
        if labels is not None and analysis.layout == SUBJECTS:
            labels = commonest(labels[analysis.y.index], analysis.subject)
        named = NamedClades.of(units, labels)
        posed = pose(units.analysis, units.correlation, settings.priors())
        problem, correlation = posed.problem, posed.correlation
        _refuse_too_large(len(problem.outcome), settings)
        for_fit, for_test = rng.spawn(2)
        fit = compare(problem, correlation, named.clades, settings.sampling(self.threads), for_fit)
        p_value = score_test(problem, correlation, for_test, self.threads)
        row = species_row(fit, p_value, has_visits=analysis.visits is not None)
        if self.analysis.outcome.is_binary:
            row = {"n_cases": int(units.analysis.y.sum())} | row
        layout = "clustering" if units.correlation.rotation.size else "tree"
        row |= {"root": units.rooting, "layout": layout, "note": posed.note}
        row["comparison"] = " against ".join(reversed(analysis.outcome.labels or ()))
        return _PartFit(units, named, posed, fit, row)

    def _explained_by(self, part: _PartFit, rng: np.random.Generator) -> str:
        analysis = part.units.analysis
        settings = self.settings.resolved(is_in_log_odds(analysis))
        confounders = self.confounders(analysis.layout)
        return explained_by(confounders, part.units, part.row, settings.priors(), self.threads, rng)


def _joined(rows: list[dict[str, Any]], skipped: list[str]) -> dict[str, Any]:
    """The parts are independent, so their gains add."""
    parts = pd.DataFrame(rows)
    gain, error = parts["elpd_diff"].sum(), float(np.linalg.norm(parts["elpd_se"]))
    p_value = float(joint_p_values([np.array([p]) for p in parts["p_value"]])[0])
    verdict = verdict_of(gain, error) if parts["converged"].all() else ""
    notes = [*parts["note"].unique(), *(f"one comparison was left out: {why}" for why in skipped)]
    return parts[["elpd_pglmm", "elpd_base", "n_high_pareto_k", "divergences"]].sum().to_dict() | {
        "verdict": "unclear" if verdict == "clear" and not p_value < 0.05 else verdict,
        "elpd_diff": gain,
        "elpd_se": error,
        "p_value": p_value,
        "converged": bool(parts["converged"].all()),
        "rhat": parts["rhat"].max(),
        "ess": parts["ess"].min(),
        "note": "; ".join(filter(None, notes)),
    }


def _levels_of(whole: Analysis, units: Units) -> np.ndarray:
    """The tips' own levels, where the part that they were fitted in merged some."""
    y = whole.y
    if units.analysis.layout == SUBJECTS:
        y = y.groupby(whole.subject).max()
    return y[units.analysis.y.index].to_numpy()


def _refuse_too_large(n: int, settings: Settings) -> None:
    if settings.engine == "stan" and n > MAX_STAN_TIPS:
        raise Skip(f"the stan engine takes at most {MAX_STAN_TIPS:,} tips; use the native one")
    if (
        settings.save_draws
        and n * settings.chains * settings.draws > TIP_STRIDE * MAX_SAVED_TIP_DRAWS
    ):
        raise Skip(
            f"saving would take over {MAX_SAVED_TIP_DRAWS:,} draws of tips, the limit; "
            "lower `draws`, or turn `save_draws` off"
        )


def _save_draws(
    spool: Spool, species: str, units: Units, fit: Comparison, labels: Mapping[str, list[str]]
) -> None:
    assert fit.pglmm.effect_draws is not None
    stride = fit.pglmm.plan.stride
    at_tip_draws = {
        name: values[:, stride - 1 :: stride] for name, values in fit.pglmm.draws.variables.items()
    }
    contents = {
        "draws": fit.pglmm.draws,
        "draws-base": fit.base.draws,
        "draws-tips": Draws(at_tip_draws | {"effect": fit.pglmm.effect_draws}),
    }
    dims = {"coefficient": ["term"], "group_effect": ["group"], "effect": ["sample_id"]}
    coords = {
        "term": labels["coefficient"],
        "group": labels["group_effect"],
        "sample_id": units.tree.names,
    }
    for folder, draws in contents.items():
        write_draws(spool.path(folder, species, ".nc"), draws, dims, coords)
