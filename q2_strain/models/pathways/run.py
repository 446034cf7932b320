"""Pathway effects, from the joined tables to the result tables."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.draws import write_draws
from q2_strain.data.results import Result
from q2_strain.data.spool import Spool
from q2_strain.models.pathways.fit import BY_PATHWAY, PathwayFit, PathwayOptions, fit_pathways
from q2_strain.models.pathways.join import PathwayJoin, SpeciesPathways
from q2_strain.models.pathways.points import write_points
from q2_strain.models.pathways.posing import PathwayRows, pose
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import (
    FITTED,
    Skip,
    SpeciesFit,
    fit_each_species,
    if_skipped,
    require_any_fitted,
)
from q2_strain.runtime.seeds import named_stream
from q2_strain.stats.pathways.model import build_model, profile_distances
from q2_strain.study.analysis import Analysis
from q2_strain.study.design import count_terms
from q2_strain.tables.table import ROWS, Table

MOST_PATHWAYS = 5000
MOST_ADJUSTMENT_COLUMNS = 100


def pathway_effects(
    table: Table,
    species_table: Table,
    analysis: Analysis,
    options: PathwayOptions,
    *,
    species: list[str] | None = None,
    species_names: pd.DataFrame | None = None,
    trim_pattern: str | None = None,
    independent: bool = False,
    threads: int = 1,
    settings: dict[str, Any] | None = None,
) -> Result:
    _check_analysis(analysis)
    join = PathwayJoin(table, species_table, analysis, species_names, trim_pattern)
    spool = Spool()
    repeats = Repeats.suspected(analysis.subset(join.matched.ids), independent)
    fitter = _Fitter(table, join, analysis, repeats, options, spool, threads)
    work = {name: table.sizes[name] for name in table.select(species)}
    tables = fit_each_species(work, fitter.fit, threads)
    require_any_fitted(tables["species"])
    tables["unmatched"] = join.unmatched()

    totals = tables["species"][["n_unseen_pathways", "n_without_species"]].sum()
    losses = [
        (ROWS, totals["n_unseen_pathways"], "0 in every usable sample with their species"),
        (
            "sample-species pairs",
            totals["n_without_species"],
            "with pathways of a species that is 0 in the species table",
        ),
    ]
    dropped = join.dropped + [{"what": w, "count": int(n), "reason": why} for w, n, why in losses]
    run: dict[str, Any] = {
        "action": "pathway-effects",
        "settings": (settings or {}) | asdict(options),
    }
    run |= analysis.describe(join.matched) | {"dropped": [e for e in dropped if e["count"]]}

    return Result(tables, run, spool.attachments())


def _check_analysis(analysis: Analysis) -> None:
    if not analysis.outcome.is_discrete:
        raise ValueError(
            f"The outcome {analysis.outcome.column!r} is continuous, and pathway effects need "
            "groups to compare. Name their values with `case` and `control`, or with `levels`."
        )
    size = sum(count_terms(analysis.fixed_effects).values())
    if size > MOST_ADJUSTMENT_COLUMNS:
        raise ValueError(
            f"The covariates and group need {size:,} coefficients for each pathway, and the limit "
            f"is {MOST_ADJUSTMENT_COLUMNS}. Use fewer covariates, or merge small levels."
        )


@dataclass(frozen=True)
class _Fitter:
    table: Table
    join: PathwayJoin
    analysis: Analysis
    repeats: Repeats
    options: PathwayOptions
    spool: Spool
    threads: int

    def fit(self, species: str) -> SpeciesFit:
        data, analysis, summary = self._usable_data(species)
        self.repeats.refuse_if_alike(analysis.y.index, partial(profile_distances, data.abundances))
        for_fit, for_points = named_stream(self.options.random_seed, species).spawn(2)
        with if_skipped(summary):
            columns, fit, rows = self._fit_levels(data, analysis, for_fit)
        write_points(self.spool, species, data, analysis, for_points)
        if self.options.save_draws:
            self._save_draws(species, data, fit)

        labels = {"feature_id": data.feature_ids, "species": species}
        labels |= {"pathway": data.pathways, "name": data.names}
        pathways, notes = pd.DataFrame(labels | columns), list(rows.notes)
        if pooled := self.join.pooled_sgbs(species):
            notes.append(f"its abundance in the species table includes {', '.join(pooled)}")
        summary |= {
            "n_hits": int(pathways["hit"].sum()),
            "n_one_group": int((pathways["status"] == "one-group").sum()),
        }
        summary |= fit.summary | {"note": "; ".join(notes), "design": rows.layout}
        return SpeciesFit(summary, {"pathways": pathways})

    def _fit_levels(
        self, data: SpeciesPathways, analysis: Analysis, rng: np.random.Generator
    ) -> tuple[dict[str, Any], PathwayFit, PathwayRows]:
        """The columns of pathways.tsv, and the fit that stands for the species."""
        contrasts, options, fits = analysis.contrasts(), self.options, []
        if has_one_direction := analysis.outcome.n_directions == 1:
            fits.append(self._fit(data, analysis, options, rng))
        else:  # a hit at any level must be as rare by chance as a hit at one
            options = replace(options, interval=1 - (1 - options.interval) / len(contrasts))
        by_level: dict[str, dict[str, Any] | None] = dict.fromkeys(contrasts)
        for level, contrast in contrasts.items():
            try:
                fits.append(self._fit(data, contrast, options, rng))
                by_level[level] = fits[-1][0].pathways
            except Skip:
                if not fits and level == list(contrasts)[-1]:
                    raise
        fit, rows = fits[0]
        worst = {"converged": all(own.converged for own, _ in fits)}
        columns = _with_levels(dict(fit.pathways) if has_one_direction else None, by_level)
        return columns, replace(fit, summary=fit.summary | worst), rows

    def _fit(
        self,
        data: SpeciesPathways,
        analysis: Analysis,
        options: PathwayOptions,
        rng: np.random.Generator,
    ) -> tuple[PathwayFit, PathwayRows]:
        rows = pose(data, analysis.laid_out(), options.min_samples)
        if options.sample_effect and len(data.pathways) < 2:
            raise Skip("one pathway only, with no others to compare it with")
        model = build_model(
            rows.pathways,
            rows.species,
            rows.outcome,
            rows.adjustments,
            sample_effect=options.sample_effect,
            shrinkage_rate=options.shrinkage_rate,
        )
        return fit_pathways(model, options, rng, self.threads), rows

    def _usable_data(self, species: str) -> tuple[SpeciesPathways, Analysis, dict[str, Any]]:
        match = self.join.match
        if species in match.unmatched:
            raise Skip(match.unmatched[species])
        if len(self.table.strata.rows[species]) > MOST_PATHWAYS:
            raise Skip(f"over {MOST_PATHWAYS:,} rows, so not pathways; for genes, use gene-glm")
        data = self.join.of_species(species)
        analysis = self.analysis.subset(data.sample_ids)
        case = analysis.y.to_numpy() > 0
        summary = {
            "matched_to": match.matches[species],
            "matched_by": match.matched_by[species],
            "n_samples": len(case),
            "n_cases": int(case.sum()),
            "n_controls": int((~case).sum()),
            "n_without_species": data.n_without_species,
            "n_pathways": len(data.pathways),
            "n_unseen_pathways": data.n_unseen,
        }
        if not len(case):
            raise Skip("no usable sample has both the species and a pathway of it", **summary)
        return data, analysis, summary

    def _save_draws(self, species: str, data: SpeciesPathways, fit: PathwayFit) -> None:
        write_draws(
            self.spool.path("draws", species, ".nc"),
            fit.draws,
            dims=dict.fromkeys(BY_PATHWAY, ["pathway"]),
            coords={"pathway": list(data.pathways)},
        )


def _with_levels(
    main: dict[str, Any] | None, by_level: dict[str, dict[str, Any] | None]
) -> dict[str, Any]:
    """Add each level's effect. With no trend, a pathway's row is that of its clearest level."""
    fitted = {level: columns for level, columns in by_level.items() if columns}
    if main is None:
        stacked = {
            name: np.array([c[name] for c in fitted.values()]) for name in [*fitted.values()][0]
        }
        clearness = np.abs(stacked["estimate"] / stacked["std_error"]) * (
            stacked["status"] == FITTED
        )
        best = (clearness + 1e6 * stacked["hit"]).argmax(axis=0)
        main = {name: values[best, np.arange(len(best))] for name, values in stacked.items()}
        main["level"] = np.array(list(fitted), dtype=object)[best]
    for level, columns in by_level.items():
        for name in ("estimate", "lower", "upper"):
            main[f"{name}[{level}]"] = columns[name] if columns else np.nan
    return main
