"""The report on happi's enrichment tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.happi.stored_fits import StoredFit, stored_fits
from q2_strain.reports import happi_figures as figures
from q2_strain.reports import page
from q2_strain.reports.gene_calls import annotate
from q2_strain.reports.genes import Selection
from q2_strain.reports.opening import adjusted_for, count, opening
from q2_strain.stats.happi.basis import quality_bases

CURVE_POINTS = 80
HINTS = {
    "term": "The level whose estimate is shown: the one furthest from the reference.",
    "estimate": "The log odds ratio of presence: against the reference level, or for one unit.",
    "q_value": "happi's false discovery rate, across all species.",
    "q_rao": "The same for Rao's test, which takes an unseen gene to be absent.",
    "status": "Why a gene has no test or no estimate.",
    "hit_in": "Which of the two tests call the gene.",
}


def write_happi_report(
    output_dir: str | Path,
    result: ResultFolder,
    annotations: pd.DataFrame | None,
    selection: Selection,
) -> None:
    run, alpha = result.run, result.run["settings"]["alpha"]
    fits = {fit.species: fit for fit in stored_fits(result)}
    genes, shown = _ranked_genes(result, annotations, several_species=len(fits) > 1)
    is_weak = genes["q_value"].fillna(1) > selection.max_q
    is_small = genes["estimate"].abs() < selection.min_effect
    if selection.min_effect:
        is_small |= genes["p_value"].isna()
    top = genes[~(is_weak | is_small)].head(selection.max_genes)
    has_sections = len(fits) > 1 or len(top) < len(genes)

    record = {key: value for key, value in run.items() if key not in ("model", "warnings")}
    species = result.table("species")
    blocks = [
        opening(
            record,
            species,
            _findings(run, genes),
            counts={
                "genomes": result.table("genomes", ["genome_id"])["genome_id"].nunique(),
                "genes tested": int(genes["p_value"].count()),
                "hits": int((genes["q_value"] < alpha).sum()),
                "hits of Rao's test only": int((genes["hit_in"] == figures.RAO_ONLY).sum()),
            },
            left_out=_left_out(genes, species),
            warnings=run["warnings"],
        ),
        page.heading("Genes"),
        _explorer(top, shown, fits, run, _caption(top, genes)),
        page.heading("What genome quality changes"),
        page.row(figures.against_naive(genes), figures.p_values(genes)),
        *figures.quality_by_group(list(fits.values()), run["settings"]["variable"]),
    ]
    if result.has("sensitivity"):
        blocks += [page.heading("Sensitivity to ε")]
        blocks += [figures.sensitivity(genes, result.table("sensitivity"), alpha)]
    if len(species) > 1:
        blocks += [page.heading("Species"), page.table(species, "species", links={"species": None})]
    sections = _sections(genes, shown, fits, run) if has_sections else ()
    page.write_report(output_dir, "Gene enrichment", blocks, sections, ["happi.js"])


def _ranked_genes(
    result: ResultFolder, annotations: pd.DataFrame | None, several_species: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The genes, strongest first, and the columns that tables show."""
    genes, alpha = result.table("genes"), result.run["settings"]["alpha"]
    genes = genes.sort_values(["p_value", "statistic"], ascending=[True, False], ignore_index=True)
    is_hit, is_naive_hit = genes["q_value"] < alpha, genes["q_rao"] < alpha
    genes["hit_in"] = np.select(
        [is_hit & is_naive_hit, is_hit, is_naive_hit],
        [figures.BOTH, figures.HAPPI_ONLY, figures.RAO_ONLY],
        figures.NEITHER,
    )
    shown = [
        *(["species"] if several_species else []),
        "gene",
        *(["name"] if genes["name"].any() else []),
        *(["term"] if genes.loc[genes["term"] != "", "term"].nunique() > 1 else []),
        *("estimate", "std_error", "p_value", "q_value", "q_rao", "hit_in"),
        *genes.columns[genes.columns.str.startswith("prevalence_")],
        *(["status"] if (genes["status"] != "tested").any() else []),
    ]
    if result.has("sensitivity"):
        for epsilon, rows in result.table("sensitivity").groupby("epsilon"):
            shown.append(f"q_at_{epsilon:g}")
            genes[shown[-1]] = genes["feature_id"].map(rows.set_index("feature_id")["q_value"])
    genes["label"] = genes["name"]
    return genes, shown + ([] if annotations is None else annotate(genes, annotations))


def _findings(run: dict[str, Any], genes: pd.DataFrame) -> list[str]:
    settings, model, calls = run["settings"], run["model"], genes["hit_in"].value_counts()
    both, happi_only, rao_only = (
        int(calls.get(call, 0)) for call in (figures.BOTH, figures.HAPPI_ONLY, figures.RAO_ONLY)
    )
    if model["reference"] is None:
        scale = f"for each unit of {settings['variable']}"
    else:
        scale = f"against {model['reference']}"
        if (~genes["reference"].eq(model["reference"])).any():
            scale += ", or a species' first level if it lacks that one"
    return [
        f"Presence differs with {' or '.join(model['tested'])} for {both + happi_only:,} of "
        f"{count(int(genes['p_value'].count()), 'gene')} (q < {settings['alpha']:g}, "
        f"{settings['test']} test), {adjusted_for(model['covariates'])}.",
        *[f"Genomes of one subject ({settings.get('subject')}) are not taken as independent."]
        * ("subject" in settings),
        f"Rao's test, which ignores genome quality, calls {count(both + rao_only, 'gene')}. Of "
        f"those, {rao_only:,} fall short once detection may depend on "
        f"{' and '.join(model['quality'])}.",
        f"Estimates are log odds ratios of presence, {scale}.",
    ]


def _left_out(genes: pd.DataFrame, species: pd.DataFrame) -> list[str]:
    statuses = genes.loc[genes["p_value"].isna(), "status"].value_counts()
    notes = species.loc[species["note"] != "", "note"].value_counts()
    return [
        *(f"{count(n, 'gene')} not tested: {status}." for status, n in statuses.items()),
        *(f"In {n:,} species: {note}." for note, n in notes.items()),
    ]


def _caption(top: pd.DataFrame, genes: pd.DataFrame) -> str:
    caption = "Click a gene to draw it."
    if len(top) < len(genes):
        caption += (
            f" This table has the top {len(top):,} of {count(len(genes), 'gene')}; each species'"
            " page has all of its own."
        )
    return caption


def _sections(
    genes: pd.DataFrame, shown: list[str], fits: dict[str, StoredFit], run: dict[str, Any]
) -> Iterator[page.Section]:
    columns = [column for column in shown if column != "species"]
    for species, own in genes.groupby("species"):
        blocks = [
            _explorer(own, columns, fits, run, "Click a gene to draw it."),
            *figures.quality_by_group([fits[species]], run["settings"]["variable"]),
        ]
        hits = int((own["q_value"] < run["settings"]["alpha"]).sum())
        yield page.Section(species, blocks, note=count(hits, "hit"))


def _explorer(
    genes: pd.DataFrame,
    shown: list[str],
    fits: dict[str, StoredFit],
    run: dict[str, Any],
    caption: str,
) -> page.Element:
    """A table of genes, and what the page needs to draw any of them: once for each pattern."""
    if genes.empty:
        return page.paragraph("No gene passes max_q and min_effect.")
    species_at, names = pd.factorize(genes["species"])
    pattern_at, models = np.empty(len(genes), dtype=int), []
    for position, species in enumerate(names):
        own = species_at == position
        pattern_at[own], patterns = pd.factorize(genes["pattern"].to_numpy()[own])
        models.append(_model_data(fits[species], patterns))
    table = genes[list(dict.fromkeys([*shown, "p_rao", "status"]))]
    links = {"species": None} if "species" in shown else {}
    return page.widget(
        "happi",
        {
            "table": page.table_data(
                table, "genes", caption, show=shown, hints=HINTS, links=links, page_size=10
            ),
            "labels": genes["label"].where(genes["label"] != genes["name"], ""),
            "speciesAt": species_at,
            "patternAt": pattern_at,
            "species": models,
            "variable": run["settings"]["variable"],
        },
    )


def _model_data(fit: StoredFit, patterns: np.ndarray) -> dict[str, Any]:
    weights = fit.weights[patterns]
    return {
        "genomes": fit.genomes["genome_id"],
        "groups": fit.genomes["group"],
        "epsilon": fit.genomes["epsilon"],
        "design": fit.design,
        "quality": [_quality_data(fit, column) for column in range(fit.quality.shape[1])],
        "seen": fit.packed[patterns],
        "coefficients": fit.coefficients[patterns],
        "weights": {"ends": weights.indptr, "of": weights.indices, "values": weights.data.round(4)},
    }


def _quality_data(fit: StoredFit, column: int) -> dict[str, Any]:
    """The column's basis, on points that include every genome's value, from worst to best."""
    values = fit.rising_quality[:, [column]]
    points = np.union1d(values, np.linspace(values.min(), values.max(), CURVE_POINTS))
    at = np.searchsorted(points, values[:, 0])
    sign = 1 if np.array_equal(values[:, 0], fit.quality.iloc[:, column]) else -1
    data = {"name": fit.quality.columns[column], "points": sign * points, "at": at}
    if fit.spline_df is None:
        return data | {"steps": np.unique(at)[1:]}
    return data | {"splines": quality_bases(values, fit.spline_df, points[:, None])[0].round(7)}
