"""The figures of happi's report that are the same whichever gene is picked."""

from typing import Any

import numpy as np
import pandas as pd

from q2_strain.models.happi.stored_fits import StoredFit
from q2_strain.reports import page
from q2_strain.reports.figures import (
    COLOURS,
    TOP_LEGEND,
    diagonal,
    guide,
    histogram,
    surprise,
    thin,
)
from q2_strain.runtime.positions import spread

BOTH, HAPPI_ONLY, RAO_ONLY, NEITHER = "both", "happi", "rao", "neither"
CALLS = {
    NEITHER: ("neither", COLOURS["none"]),
    BOTH: ("both tests", COLOURS["hit"]),
    HAPPI_ONLY: ("happi only", COLOURS["main"]),
    RAO_ONLY: ("Rao only", COLOURS["lineage"]),
}
GROUP_COLOURS = [COLOURS["main"], COLOURS["case"], *COLOURS["levels"]]
TRACED_GENES = 40


def _axis(title: Any, **more: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **more}


def against_naive(genes: pd.DataFrame) -> page.Element:
    traces, top = [], 1.0
    for call, (name, colour) in CALLS.items():
        own = genes[genes["hit_in"] == call]
        x, y = surprise(own["p_rao"]).round(4), surprise(own["p_value"]).round(4)
        kept = thin(x, y)
        top = max([top, *x[kept], *y[kept]])
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": f"{name} ({own['p_value'].count():,})",
                "x": x[kept],
                "y": y[kept],
                "text": own["feature_id"].to_numpy()[kept],
                "marker": {"color": colour, "size": 6, "opacity": 0.8},
                "hovertemplate": "%{text}<extra></extra>",
            }
        )
    layout = {
        "xaxis": _axis(page.markup("−log<sub>10</sub> p, Rao's test")),
        "yaxis": _axis(page.markup("−log<sub>10</sub> p, happi")),
        "shapes": [diagonal(top)],
        **TOP_LEGEND,
    }
    caption = (
        "Each gene's evidence with genome quality modelled, against that without. Far under the "
        "line, poor genomes explain what looked like enrichment."
    )
    return page.figure({"data": traces, "layout": layout}, "happi-against-rao", caption)


def p_values(genes: pd.DataFrame) -> page.Element:
    tested = genes[genes["p_value"].notna()]
    traces = [
        histogram(tested[column], limits=(0, 1), colour=colour)
        | {"name": name, "showlegend": True, "width": None}
        for column, name, colour in (
            ("p_value", "happi", COLOURS["main"]),
            ("p_rao", "Rao's test", COLOURS["lineage"]),
        )
    ]
    layout = {"xaxis": _axis("p-value"), "yaxis": _axis("Genes"), **TOP_LEGEND}
    caption = "Genes that do not differ give a flat floor, and enriched ones a peak at 0."
    return page.figure({"data": traces, "layout": layout}, "p-values", caption)


def quality_by_group(fits: list[StoredFit], variable: str) -> list[page.Element]:
    """For each quality column: its spread in each group, and the genes seen against it."""
    genomes = pd.concat(fit.genomes for fit in fits)
    quality = pd.concat(fit.quality for fit in fits)
    rows = []
    for name, values in quality.items():
        boxes, clouds = [], []
        for position, (group, own) in enumerate(genomes.assign(value=values).groupby("group")):
            once = own.drop_duplicates("genome_id")
            marker = {"color": GROUP_COLOURS[position % len(GROUP_COLOURS)], "size": 5}
            boxes.append(
                {"type": "box", "name": group, "y": once["value"], "text": once["genome_id"]}
                | {"boxpoints": "all" if len(once) <= 500 else "outliers", "pointpos": 0}
                | {"jitter": 0.6, "marker": marker, "line": {"width": 1.2}, "showlegend": False}
            )
            few = own.iloc[thin(own["value"], own["n_genes"], 1000)]
            clouds.append(
                {"type": "scatter", "mode": "markers", "name": group, "marker": marker}
                | {"x": few["value"], "y": few["n_genes"], "text": few["genome_id"]}
            )
        by_group = {"xaxis": _axis(variable, type="category"), "yaxis": _axis(name), "height": 320}
        by_count = {"xaxis": _axis(name), "yaxis": _axis("Genes seen"), **TOP_LEGEND}
        rows.append(
            page.row(
                page.figure(
                    {"data": boxes, "layout": by_group},
                    "quality-by-group",
                    "The more the groups differ in quality, the more a test that ignores it errs.",
                ),
                page.figure(
                    {"data": clouds, "layout": by_count | {"height": 320}},
                    "genes-by-quality",
                    "With a useful measure of quality, better genomes show more genes.",
                ),
            )
        )
    return rows


def sensitivity(genes: pd.DataFrame, repeats: pd.DataFrame, alpha: float) -> page.Element:
    """`genes` is the main result, strongest first."""
    hits = genes.loc[genes["q_value"] < alpha, "feature_id"]
    q_values = repeats.pivot(index="feature_id", columns="epsilon", values="q_value")
    is_hit, labels = q_values < alpha, [f"{epsilon:g}" for epsilon in q_values]
    kept = is_hit.loc[hits].sum()
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": labels,
            "y": counts,
            "marker": {"color": COLOURS[colour]},
        }
        for name, counts, colour in (
            (f"of the {len(hits):,} main hits", kept, "hit"),
            ("other genes", is_hit.sum() - kept, "none"),
        )
    ]
    lines = [
        {"type": "scatter", "mode": "lines+markers", "name": gene, "showlegend": False}
        | {"x": labels, "y": surprise(q_values.loc[gene]).round(4), "marker": {"size": 4}}
        | {"line": {"color": COLOURS["hit"], "width": 1}, "opacity": 0.55}
        for gene in hits.iloc[spread(len(hits), TRACED_GENES)]
    ]
    across = {"xaxis": _axis("ε", type="category"), **TOP_LEGEND}
    counted = across | {"yaxis": _axis("Hits"), "barmode": "stack"}
    traced = across | {"yaxis": _axis(page.markup("−log<sub>10</sub> q"), rangemode="tozero")}
    return page.row(
        page.figure(
            {"data": bars, "layout": counted},
            "hits-by-epsilon",
            "The hits when every genome has this ε. The table of genes has each one's q-values.",
        ),
        page.figure(
            {"data": lines, "layout": traced | {"shapes": [guide(y=-np.log10(alpha))]}},
            "q-by-epsilon",
            f"Up to {TRACED_GENES} of the main hits, from the strongest to the weakest. Under the "
            "dashed line a gene is no longer a hit.",
        ),
    )
