"""Pathway effects, from the joined tables to the result tables."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from q2_strain.data.draws import write_draws
from q2_strain.data.results import Result
from q2_strain.data.spool import Spool
from q2_strain.models.pathways.fit import BY_PATHWAY, PathwayFit, PathwayOptions, fit_pathways
from q2_strain.models.pathways.join import PathwayJoin, SpeciesPathways
from q2_strain.models.pathways.points import write_points
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species, require_any_fitted
from q2_strain.runtime.seeds import named_stream
from q2_strain.stats.pathways.model import build_model
from q2_strain.study.analysis import Analysis
from q2_strain.study.columns import is_numeric
from q2_strain.study.design import build_design, count_terms
from q2_strain.tables.table import ROWS, Table

MOST_PATHWAYS = 5000
MOST_ADJUSTMENT_COLUMNS = 100
_OUTCOME = "(outcome)"


def pathway_effects(
    table: Table,
    species_table: Table,
    analysis: Analysis,
    options: PathwayOptions,
    *,
    species: list[str] | None = None,
    species_names: pd.DataFrame | None = None,
    trim_pattern: str | None = None,
    threads: int = 1,
    settings: dict[str, Any] | None = None,
) -> Result:
    _check_analysis(analysis)
    join = PathwayJoin(table, species_table, analysis, species_names, trim_pattern)
    spool = Spool()
    fitter = _Fitter(table, join, analysis, options, spool, threads)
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
    if not analysis.is_binary:
        raise ValueError(
            f"The outcome {analysis.outcome.column!r} is continuous, and pathway effects need a "
            "binary one: two groups to compare. Name their values with `case` and `control`, or "
            "add a column with two values."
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
    options: PathwayOptions
    spool: Spool
    threads: int

    def fit(self, species: str) -> SpeciesFit:
        options = self.options
        data, case, summary = self._usable_data(species)
        adjustments, notes = _adjustments(self.analysis.subset(data.sample_ids), summary)
        if pooled := self.join.pooled_sgbs(species):
            notes.append(f"its abundance in the species table includes {', '.join(pooled)}")
        model = build_model(
            data.abundances,
            data.species_abundance,
            case,
            adjustments,
            sample_effect=options.sample_effect,
            shrinkage_rate=options.shrinkage_rate,
        )
        for_fit, for_points = named_stream(options.random_seed, species).spawn(2)
        fit = fit_pathways(model, options, for_fit, self.threads)
        write_points(self.spool, species, data, case, for_points)
        if options.save_draws:
            self._save_draws(species, data, fit)

        labels = {"feature_id": data.feature_ids, "species": species}
        labels |= {"pathway": data.pathways, "name": data.names}
        pathways = pd.DataFrame(labels | fit.pathways)
        summary |= {
            "n_hits": int(pathways["hit"].sum()),
            "n_one_group": int((pathways["status"] == "one-group").sum()),
        }
        return SpeciesFit(
            summary | fit.summary | {"note": "; ".join(notes)}, {"pathways": pathways}
        )

    def _usable_data(self, species: str) -> tuple[SpeciesPathways, np.ndarray, dict[str, Any]]:
        match = self.join.match
        if species in match.unmatched:
            raise Skip(match.unmatched[species])
        if len(self.table.strata.rows[species]) > MOST_PATHWAYS:
            raise Skip(f"over {MOST_PATHWAYS:,} rows, so not pathways; for genes, use gene-glm")
        data = self.join.of_species(species)
        case = self.analysis.y[data.sample_ids].to_numpy() == 1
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
        fewest = self.options.min_samples
        if scarce := [
            g for g, members in (("cases", case), ("controls", ~case)) if members.sum() < fewest
        ]:
            raise Skip(f"in fewer than {fewest} {' and '.join(scarce)} (min_samples)", **summary)
        if self.options.sample_effect and len(data.pathways) < 2:
            raise Skip("one pathway only, with no others to compare it with", **summary)
        return data, case, summary

    def _save_draws(self, species: str, data: SpeciesPathways, fit: PathwayFit) -> None:
        write_draws(
            self.spool.path("draws", species, ".nc"),
            fit.draws,
            dims=dict.fromkeys(BY_PATHWAY, ["pathway"]),
            coords={"pathway": list(data.pathways)},
        )


def _adjustments(
    analysis: Analysis, summary: dict[str, Any]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The model's covariate and group terms, and a note for each column that these samples lose."""
    # The group goes first, so that of two aliased columns it is the one kept.
    columns = pd.concat([analysis.group, analysis.covariates], axis=1)
    if columns.columns.empty:
        return {}, []
    design = build_design(columns.assign(**{_OUTCOME: analysis.y}))
    if _OUTCOME in design.dropped:
        raise Skip("the covariates or group decide the outcome in its samples", **summary)
    coded = {name: _coded(columns[name]) for name in columns if name in design.sources}
    notes = [
        f"{name} dropped as {design.dropped.get(name, 'aliased')}"
        for name in columns
        if name not in coded
    ]
    terms = {}
    if analysis.group is not None and analysis.group.name in coded:
        terms["group"] = coded.pop(analysis.group.name)
    if coded:
        terms["covariates"] = np.hstack([coded[name] for name in sorted(coded)])
    return terms, notes


def _coded(column: pd.Series) -> np.ndarray:
    """Centred columns under which a prior depends on no unit and on no reference level."""
    if is_numeric(column):
        values = column.to_numpy()[:, None] / column.std()
    else:
        codes, levels = pd.factorize(column, sort=True)
        values = helmert(len(levels)).T[codes]
    return values - values.mean(axis=0)
