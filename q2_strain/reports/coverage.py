"""The coverage report: which samples hold enough of each species to tell its genes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.genes.coverage import CURVE_COLUMNS
from q2_strain.reports import page
from q2_strain.reports.figures import (
    COLOURS,
    TOP_LEGEND,
    guide,
    histogram,
    stacked_bars,
    thin,
)
from q2_strain.reports.opening import count, opening, some
from q2_strain.runtime.positions import spread
from q2_strain.stats.genes.coverage import CURVE_POINTS

TAB = "Coverage"
MOST_SPECIES_DRAWN = 30
CURVES_OVER_ALL_SPECIES, FEWEST_CURVES = 15_000, 75
CLASSES = (("poorly covered", False, COLOURS["lineage"]), ("well covered", True, COLOURS["main"]))
HINTS = {
    "n_samples": "Samples with any gene of the species",
    "n_genes": "Genes seen",
    "median_log_abundance": "Median log10 abundance of the genes seen",
    "core_share": "The share of the species' core genes that were seen",
    "depth": "About the log10 reads a core gene, judged by how evenly they were seen",
    "mixed": "Whether it seems to hold several strains",
    "n_mixed": "Well-covered samples that seem to hold several strains",
    "reference_threshold": "A sample with fewer genes is unlike the reference genomes",
}


def write_coverage_report(output_dir: str, coverage: ResultFolder) -> None:
    species = coverage.table("species")
    counts = species.reindex(columns=["n_well_covered", "n_poorly_covered"]).fillna(0)
    well, poor = (int(total) for total in counts.sum())
    usable = int((counts["n_well_covered"] > 0).sum())
    findings = [
        f"Of the {well + poor:,} times that a species was seen in a sample, {well:,} "
        f"({well / max(well + poor, 1):.0%}) cover it well enough to tell which genes it lacks.",
    ]
    if mixed := int(species.get("n_mixed", pd.Series()).sum()):
        findings.append(f"Several strains seem to be in {mixed:,} of those. They are kept.")
    findings.append(f"{usable:,} of {len(species):,} species are well covered in some sample.")
    if "reference_genomes" in species:
        checked = species["reference_genomes"].notna().sum()
        findings.append(f"{checked:,} species were also checked against reference genomes.")
    tiles = {"species": len(species), "samples": coverage.run["samples"]["data"]}
    tiles |= {"well-covered pairs": well, "poorly covered pairs": poor}
    left_out = [
        f"{count(poor, 'pair')} of a sample and a species: poorly covered, so the gene models "
        "will not use them."
    ]
    blocks = [
        opening(coverage.run, species, findings, counts=tiles, left_out=left_out if poor else ()),
    ]
    sections = coverage_sections(coverage)
    if len(species) == 1:
        blocks += next(sections).blocks
    else:
        blocks += [page.heading("All species"), _species_bars(species[["species"]].join(counts))]
    blocks.append(page.table(species, "coverage-species", links={"species": TAB}, hints=HINTS))
    page.write_report(output_dir, "Species coverage", blocks, sections)


def coverage_sections(coverage: ResultFolder) -> Iterator[page.Section]:
    summaries = coverage.table("species").set_index("species")
    curves = (
        dict(iter(coverage.table("curves").groupby("species"))) if coverage.has("curves") else {}
    )
    most_curves = max(CURVES_OVER_ALL_SPECIES // len(summaries), FEWEST_CURVES)
    for name, samples in coverage.table("samples").groupby("species"):
        summary, well = summaries.loc[name], int(samples["well_covered"].sum())
        if name in curves:
            drawn = curves[name].iloc[spread(len(curves[name]), most_curves)]
            figures = page.row(_scatter(samples, summary), _curves(drawn, samples))
        else:
            figures = _gene_counts(samples, summary)
        blocks = [
            page.paragraph(
                f"{well:,} of the {count(len(samples), 'sample')} with any gene of this species "
                f"cover it well.{_mixed_sentence(samples)}{_reference_sentence(summary)}"
            ),
            figures,
            page.table(samples, "coverage-samples", hints=HINTS, page_size=10),
        ]
        yield page.Section(name, blocks, TAB, f"{well:,} well covered")


def _species_bars(species: pd.DataFrame) -> page.Element:
    top = species.nlargest(MOST_SPECIES_DRAWN, ["n_well_covered", "n_poorly_covered"])
    series = {
        label: (top["n_well_covered" if well else "n_poorly_covered"], colour)
        for label, well, colour in reversed(CLASSES)
    }
    which = "each species" if len(top) == len(species) else f"the {len(top)} best-covered species"
    figure = stacked_bars(top["species"], series, "Samples")
    return page.figure(figure, "coverage-by-species", f"Samples with any gene of {which}.")


def _mixed_sentence(samples: pd.DataFrame) -> str:
    mixed = samples.loc[samples["mixed"], "sample_id"].tolist()
    return f" Several strains seem to be in {len(mixed):,}: {some(mixed)}." if mixed else ""


def _reference_sentence(summary: pd.Series) -> str:
    if pd.isna(summary.get("reference_mean")):
        return ""
    return (
        f" In {count(int(summary['reference_genomes']), 'reference genome')} the mean gene count "
        f"is {summary['reference_mean']:,.0f}, so a sample with fewer than "
        f"{summary['reference_threshold']:,.0f} is poorly covered."
    )


def _reference_lines(summary: pd.Series) -> dict[str, Any]:
    """For a layout: labelled upright lines at the reference genomes' gene counts."""
    if pd.isna(summary.get("reference_mean")):
        return {}
    threshold, mean = summary["reference_threshold"], summary["reference_mean"]
    label = {"yref": "y domain", "y": 0.01, "yanchor": "bottom", "textangle": -90}
    label |= {"showarrow": False, "font": {"size": 11}}
    return {
        "shapes": [guide(x=threshold), guide(x=mean) | {"line": {"width": 1}}],
        "annotations": [
            label | {"x": threshold, "text": "threshold", "xanchor": "right"},
            label | {"x": mean, "text": "reference mean", "xanchor": "left"},
        ],
    }


def _scatter(samples: pd.DataFrame, summary: pd.Series) -> page.Element:
    # A result of format version 1 has no core share, and was called by abundance.
    height, title = "core_share", "Share of the core genes seen"
    if samples[height].isna().all():
        height, title = "median_log_abundance", "Median log<sub>10</sub> gene abundance"
    classes = [
        (label, samples[(samples["well_covered"] == well) & ~samples["mixed"]], colour)
        for label, well, colour in CLASSES
    ]
    if samples["mixed"].any():
        classes.append(("several strains", samples[samples["mixed"]], COLOURS["hit"]))
    traces = []
    for label, members, colour in classes:
        drawn = members.iloc[thin(members["n_genes"], members[height], 2000)]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": f"{label} ({len(members):,})",
                "x": drawn["n_genes"],
                "y": drawn[height].round(3),
                "text": drawn["sample_id"],
                "marker": {"color": colour, "size": 6, "opacity": 0.65},
                "hovertemplate": "%{text}<br>%{x:,} genes; %{y}<extra></extra>",
            }
        )
    layout = {
        "height": 420,
        "xaxis": {"title": {"text": "Genes seen"}, "rangemode": "tozero"},
        "yaxis": {"title": {"text": page.markup(title)}},
        **_reference_lines(summary),
        **TOP_LEGEND,
    }
    caption = "One point a sample. With more depth, the gene count levels off at a whole genome."
    return page.figure({"data": traces, "layout": layout}, "coverage", caption)


def _curves(curves: pd.DataFrame, samples: pd.DataFrame) -> page.Element:
    curves = curves.merge(samples, on="sample_id")
    # One trace a class, with a gap after each curve: a trace a sample would draw slowly.
    points = np.append(CURVE_POINTS, np.nan)
    traces = []
    for label, well, colour in CLASSES:
        members = curves[curves["well_covered"] == well]
        heights = members.reindex(columns=[*CURVE_COLUMNS, "gap"]).to_numpy(dtype=float)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": label,
                "x": (1 + np.outer(members["n_genes"] - 1, points)).ravel().round(),
                "y": heights.ravel().round(3),
                "line": {"color": colour, "width": 0.6 if len(curves) > 50 else 1.2},
                "opacity": 0.6,
                "hoverinfo": "skip",
            }
        )
    layout = {
        "height": 420,
        "xaxis": {"title": {"text": "Rank of the gene in its sample"}},
        "yaxis": {"title": {"text": page.markup("log<sub>10</sub> gene abundance")}},
        **TOP_LEGEND,
    }
    caption = "One line a sample, from its most abundant gene down; a whole genome has a plateau."
    if len(curves) < len(samples):
        caption += f" Shown: {len(curves):,} samples, spread evenly over the gene counts."
    return page.figure({"data": traces, "layout": layout}, "rank-abundance", caption)


def _gene_counts(samples: pd.DataFrame, summary: pd.Series) -> page.Element:
    limits = (0, samples["n_genes"].max())
    traces = [
        histogram(samples["n_genes"][samples["well_covered"] == well], 40, limits, colour)
        | {"name": label, "showlegend": True}
        for label, well, colour in CLASSES
    ]
    layout = {
        "barmode": "stack",
        "xaxis": {"title": {"text": "Genes seen"}},
        "yaxis": {"title": {"text": "Samples"}},
        **_reference_lines(summary),
        **TOP_LEGEND,
    }
    caption = "This species has only presence and absence, so there is no abundance to draw."
    return page.figure({"data": traces, "layout": layout}, "gene-counts", caption)
