"""The genome-overlap report: are a species' reference genomes one species, and which carry hits?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.genes.overlap import ComparedGenomes
from q2_strain.reports import page
from q2_strain.reports.figures import COLOURS, TOP_LEGEND, colour_bar, histogram
from q2_strain.reports.gene_calls import CALLS, GeneCalls
from q2_strain.reports.opening import count, opening, some
from q2_strain.runtime.positions import spread
from q2_strain.stats.genes.overlap import Overlap
from q2_strain.tables.reference_genomes import match_references
from q2_strain.tables.table import Table

MOST_GENOMES_DRAWN = 200
MOST_GENOMES_NAMED = 50
MOST_HITS_DRAWN = 40
MOST_HITS_LISTED = 5_000
HINTS = {
    "two_groups": "Whether the genomes fall into two groups that share far fewer genes",
    "overlap_within": "Shared genes over the smaller genome's, for the median pair in one group",
    "overlap_between": "The same, for the median pair across the deepest split",
    "n_genomes": "Reference genomes",
    "n_hits_carried": "The called genes that it has, or that any of its genomes has",
}


class OverlapPages:
    """Draws each species' page as its comparison comes."""

    def __init__(self, references: Table, effects: ResultFolder | None) -> None:
        self.calls = None if effects is None else GeneCalls(effects)
        self.sections: dict[str, page.Section] = {}
        self._hits = {} if self.calls is None else _hits_by_reference(self.calls, references)

    def add(self, compared: ComparedGenomes) -> dict[str, Any]:
        """Returns the species' counts of hits."""
        name, overlap, genomes = compared.species, compared.overlap, compared.genomes
        drawn, counts = overlap.order[spread(len(genomes), MOST_GENOMES_DRAWN)], {}
        blocks = [_verdict(overlap), _heatmap(overlap, genomes, drawn), _histograms(overlap)]
        if (hits := self._hits.get(name)) is not None:
            carried = _carriers(compared, hits)
            genomes["n_hits_carried"] = carried.sum(axis=0)
            counts = {"n_hits": len(hits), "n_hits_carried": int(carried.any(axis=1).sum())}
            blocks += _hit_blocks(hits, carried, genomes, drawn)
        listed = page.table(genomes.iloc[overlap.order], "genomes", hints=HINTS, page_size=10)
        blocks += [page.heading("Genomes"), listed]
        self.sections[name] = page.Section(name, blocks, note="two groups" * overlap.is_split)
        return counts


def write_overlap_report(
    output_dir: str, references: Table, species: pd.DataFrame, pages: OverlapPages
) -> None:
    calls, sections = pages.calls, pages.sections
    split = list(species.loc[species["two_groups"].eq(True), "species"])
    findings = [
        f"The genomes of {some(split)} fall into two groups that share few genes. This may be "
        "two species under one name, and genes that tell them apart would look like strain effects."
        if split
        else f"In none of {len(sections):,} species do the genomes fall into two distant groups."
    ]
    left_out = []
    if calls is not None:
        carried, called = (
            int(species.get(n, pd.Series()).sum()) for n in ("n_hits_carried", "n_hits")
        )
        findings.append(f"The genomes carry {carried:,} of their species' {count(called, 'hit')}.")
        if others := int((calls.genes["kind"] != "none").sum()) - called:
            left_out.append(f"{count(others, 'hit')}: in species with no genomes to compare.")
    run = {"dropped": references.dropped_rows(), "action": "plot-genome-overlap"}
    blocks = [opening(run, species, findings, left_out=left_out)]
    if len(species) == 1:
        blocks += sections.popitem()[1].blocks
    else:
        blocks.append(page.table(species, "species", links={"species": None}, hints=HINTS))
    page.write_report(output_dir, "Genome overlap", blocks, (sections[n] for n in sorted(sections)))


def _hits_by_reference(calls: GeneCalls, references: Table) -> dict[str, pd.DataFrame]:
    tested = sorted(calls.genes["species"].unique())
    matched = match_references(tested, lambda name: set(calls.of(name)["gene"]), references)
    return {theirs: calls.of(ours).query("kind != 'none'") for ours, theirs in matched.items()}


def _carriers(compared: ComparedGenomes, hits: pd.DataFrame) -> np.ndarray:
    """Hits × genomes. A gene that the references do not list is in none of them."""
    genes, values = compared.genes, compared.values
    row = hits["gene"].map(dict(zip(genes, range(len(genes)), strict=True)))
    carried = np.zeros((len(hits), values.shape[1]), dtype=bool)
    carried[row.notna()] = (values[row.dropna().to_numpy(dtype=int)] > 0).toarray()
    return carried


def _verdict(overlap: Overlap) -> page.Element:
    n, apart = len(overlap.order), int(overlap.in_smaller_group.sum())
    if n == 2:
        return page.paragraph(f"The smaller genome shares {overlap.between:.0%} of its genes.")
    numbers = (
        f"Two genomes typically share {overlap.within:.0%} of the smaller one's genes on one side "
        f"of the deepest split ({n - apart:,} genomes and {apart:,}), and {overlap.between:.0%} "
        "across it."
    )
    if overlap.is_split:
        return page.warning(f"These genomes may be two species. {numbers}")
    return page.paragraph(numbers)


def _genome_axis(names: pd.Series) -> dict[str, Any]:
    axis = {"showline": False, "ticks": "", "tickfont": {"size": 10}, "tickvals": range(len(names))}
    axis["ticklabelstandoff"] = 3
    if len(names) > MOST_GENOMES_NAMED:
        title = {"text": f"{len(names):,} genomes"}
        return axis | {"ticktext": names, "showticklabels": False, "title": title}
    return axis | {"ticktext": names}


def _heatmap(overlap: Overlap, genomes: pd.DataFrame, drawn: np.ndarray) -> page.Element:
    axis = _genome_axis(genomes["genome"].iloc[drawn]) | {"constrain": "domain"}
    trace = {
        "type": "heatmap",
        "z": overlap.shared[np.ix_(drawn, drawn)],
        "colorscale": "Viridis",
        "colorbar": {"title": {"text": "Shared\ngenes"}, "thickness": 14, "len": 0.6},
        "hovertemplate": "%{x}<br>%{y}<br>%{z:,} genes<extra></extra>",
        "texttemplate": "%{z:,}" if len(drawn) <= 12 else "",
    }
    layout = {
        "height": 640 if len(drawn) > 6 else 420,
        "width": 760 if len(drawn) > 6 else 540,
        "xaxis": axis | {"tickangle": -90},
        "yaxis": axis | {"autorange": "reversed", "scaleanchor": "x"},
    }
    caption = "Genes that each pair shares; the diagonal is each genome's own count."
    if len(drawn) < len(genomes):
        caption += (
            f" Shown: {len(drawn)} of {len(genomes):,} genomes, evenly along their clustering."
        )
    return page.figure({"data": [trace], "layout": layout}, "genome-overlap", caption)


def _histograms(overlap: Overlap) -> page.Element:
    def figure(traces: list[dict], x: str, y: str, name: str, caption: str) -> page.Element:
        axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
        layout = {"height": 300, "barmode": "stack", **axes, **TOP_LEGEND}
        return page.figure({"data": traces, "layout": layout}, name, caption)

    pairs = np.tri(len(overlap.order), k=-1, dtype=bool)
    shared = overlap.shared[pairs]
    traces = [histogram(shared, 30)]
    if overlap.is_split:
        across = (overlap.in_smaller_group[:, None] != overlap.in_smaller_group)[pairs]
        kinds = [("within a group", ~across, "main"), ("between groups", across, "lineage")]
        traces = [
            histogram(shared[which], 30, (shared.min(), shared.max()), COLOURS[colour])
            | {"name": name, "showlegend": True}
            for name, which, colour in kinds
        ]
    sizes = [histogram(overlap.shared.diagonal(), 30)]
    return page.row(
        figure(traces, "Shared genes", "Pairs of genomes", "shared-genes", "All pairs."),
        figure(sizes, "Genes", "Genomes", "genome-sizes", "All genomes."),
    )


def _hit_blocks(
    hits: pd.DataFrame, carried: np.ndarray, genomes: pd.DataFrame, drawn: np.ndarray
) -> Iterator[page.Element]:
    yield page.heading("Which genomes carry the hits")
    if hits.empty:
        yield page.paragraph("This species has no hits.")
        return
    yield _hit_heatmap(hits, carried[:, drawn], genomes.iloc[drawn])
    names = genomes["genome"].to_numpy()
    listed = hits[["gene", "name", "call", "estimate"]].assign(n_genomes=carried.sum(axis=1))
    listed = listed[:MOST_HITS_LISTED].assign(
        genomes=[" ".join(names[row]) for row in carried[:MOST_HITS_LISTED]]
    )
    caption = f"The first {len(listed):,} of {len(hits):,} hits. " * (len(listed) < len(hits))
    caption += "The download names each gene's genomes."
    shown = [name for name in list(listed)[:-1] if (listed[name] != "").any()]
    yield page.table(listed, "hits", caption, show=shown, hints=HINTS, page_size=10)


def _hit_heatmap(hits: pd.DataFrame, carried: np.ndarray, genomes: pd.DataFrame) -> page.Element:
    top = hits[:MOST_HITS_DRAWN]
    tiers = top["tier"].to_numpy()[:, None]
    colours = [COLOURS["absent"], *CALLS.values()]
    traces = [
        {
            "type": "heatmap",
            "z": carried[: len(top)] * (tiers + 1),
            "zmin": 0,
            "zmax": len(CALLS),
            "colorscale": [[at / len(CALLS), colour] for at, colour in enumerate(colours)],
            "showscale": False,
            "hovertemplate": "%{y}<br>%{x}<extra></extra>",
        },
        *(
            {
                "type": "bar",
                "x": [None],
                "y": [None],
                "name": call,
                "marker": {"color": CALLS[call]},
            }
            | {"legendgroup": "call", "legendgrouptitle": {"text": "carried, and called"}}
            for call in top["kind"].unique()
        ),
    ]
    labels = top["gene"] + (": " + top["label"].str[:32]).where(top["label"] != "", "")
    rows_height = 17 * len(top)
    split = "group" in genomes
    layout = {
        "height": rows_height + (220 if len(genomes) <= MOST_GENOMES_NAMED else 110),
        "showlegend": True,
        "xaxis": _genome_axis(genomes["genome"]) | {"tickangle": -90},
        "yaxis": {"tickvals": range(len(top)), "ticktext": labels, "tickfont": {"size": 11}}
        | {"range": [len(top) - 0.5, -0.5], "showline": False, "ticks": "", "ticklabelstandoff": 4}
        | {"domain": [0, rows_height / (rows_height + 24 * split)]},
    }
    bars = {
        "columns": [colour_bar("group", genomes["group"])] if split else [],
        "domain": [(rows_height + 8) / (rows_height + 24), 1],
    }
    caption = (
        f"The top {count(len(top), 'hit')}, with the genomes in the order of the heatmap above."
    )
    return page.figure({"data": traces, "layout": layout, "bars": bars}, "hits-in-genomes", caption)
