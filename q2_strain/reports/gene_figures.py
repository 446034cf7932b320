"""The figures that show every gene at once, for one species or for all."""

from typing import Any

import numpy as np
import pandas as pd

from q2_strain.reports import page
from q2_strain.reports.figures import (
    COLOURS,
    TOP_LEGEND,
    diagonal,
    guide,
    histogram,
    stacked_bars,
    surprise,
    thin,
)
from q2_strain.reports.gene_calls import CALLS, GeneCalls
from q2_strain.reports.side_by_side import effects_side_by_side
from q2_strain.study.outcomes.reading import recorded_outcome

# For each call. A report of many species draws fewer on each one's page, to stay small.
MOST_POINTS, FEWEST_POINTS, POINTS_OVER_ALL_SPECIES = 800, 200, 40_000
MOST_SPECIES_DRAWN = 20
MOST_GENES_APART = 12
Z_95 = 1.959964
P_VALUE_BINS = 20
HEIGHT = 400


def effect_title(calls: GeneCalls) -> str:
    effect = recorded_outcome(calls.run["outcome"]).effect_name
    return effect if calls.uses_presence else f"{effect}\nfor tenfold abundance"


def overall_figures(calls: GeneCalls, genes: pd.DataFrame) -> list[page.Element]:
    if calls.is_horseshoe:
        return [_shrinkage(calls, genes)]
    if genes["p_lineage"].isna().all():
        return [page.row(_volcano(calls, genes), _p_values(genes))]
    return [page.row(_volcano(calls, genes), _two_tests(calls, genes)), _p_values(genes)]


def separate_effects(calls: GeneCalls, genes: pd.DataFrame) -> list[page.Element]:
    """The top genes' effects by level, and within and between subjects, where there are such."""
    outcome, figures = recorded_outcome(calls.run["outcome"]), []

    def add(name: str, title: str, suffixes: dict[str, str], caption: str) -> None:
        top, series = genes[genes.index == genes["lead"]][:MOST_GENES_APART], {}
        names = top["gene"] + (": " + top["label"].str[:32]).where(top["label"] != "", "")
        for label, suffix in suffixes.items():
            estimate, reach = top[f"estimate{suffix}"], Z_95 * top[f"std_error{suffix}"]
            series[label] = estimate, estimate - reach, estimate + reach
        figure = effects_side_by_side(names, series, title)
        figures.append(page.figure(figure, name, f"{caption}, with 95% intervals."))

    if outcome.labels and len(outcome.labels) > 2:
        suffixes = {level: f"[{level}]" for level in outcome.labels[1:]}
        title = f"Log odds ratio against {outcome.labels[0]}"
        add("effects-by-level", title, suffixes, "The top genes' effect at each level")
    if "estimate_within" in genes:
        suffixes = {f"{part} subjects": f"_{part}" for part in ("within", "between")}
        caption = "The top genes' effect when a subject gains the gene, and between subjects"
        add("effects-within-subjects", effect_title(calls), suffixes, caption)
    return figures


def hits_by_species(calls: GeneCalls) -> list[page.Element]:
    hits = calls.genes[calls.genes["kind"] != "none"]
    if hits.empty or len(calls.rows) < 2:
        return []
    counts = hits.groupby(["species", "kind"]).size().unstack(fill_value=0)
    present = [call for call in CALLS if call in counts]
    top = counts.sort_values(present, ascending=False, kind="stable")[:MOST_SPECIES_DRAWN]
    figure = stacked_bars(top.index, {call: (top[call], CALLS[call]) for call in present}, "Genes")
    caption = f"Calls in the first {len(top)} of the {len(counts):,} species that have any."
    caption = caption if len(top) < len(counts) else "Calls in each species that has any."
    return [page.figure(figure, "calls-by-species", caption)]


def _scatter(
    calls: GeneCalls,
    genes: pd.DataFrame,
    x: np.ndarray,
    y: np.ndarray,
    titles: tuple[Any, Any],
    guides: list,
) -> dict[str, Any]:
    several_species = genes["species"].iat[0] != genes["species"].iat[-1]
    share = POINTS_OVER_ALL_SPECIES // (1 if several_species else len(calls.rows))
    most = min(max(share, FEWEST_POINTS), MOST_POINTS)
    texts = [genes[name].to_numpy() for name in ("gene", "label", "species")[: 2 + several_species]]
    tiers = np.where(np.isfinite(x) & np.isfinite(y), genes["tier"], -1)
    traces = []
    for tier, (call, colour) in reversed(list(enumerate(CALLS.items()))):
        rows = np.flatnonzero(tiers == tier)
        drawn = rows[thin(x[rows], y[rows], most)]
        hover = zip(*(text[drawn] for text in texts), strict=True)
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": f"{call} ({len(rows):,})",
                "legendrank": tier,
                "x": _five_digits(x[drawn]),
                "y": _five_digits(y[drawn]),
                "text": ["\n".join(filter(None, lines)) for lines in hover],
                "marker": {"color": colour, "size": 5 if call == "none" else 7, "opacity": 0.8},
                "hovertemplate": "%{text}<extra></extra>",
            }
        )
    layout = {
        "height": HEIGHT,
        "xaxis": {"title": {"text": titles[0]}},
        "yaxis": {"title": {"text": titles[1]}, "rangemode": "tozero"},
        "shapes": guides,
        "margin": {"l": 70, "t": 50, "b": 65},  # Roomy, as plotly draws all again to widen one.
    }
    return {"data": [trace for trace in traces if trace["x"]], "layout": layout | TOP_LEGEND}


def _five_digits(values: np.ndarray) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]


def _log_title(test: str) -> dict[str, str]:
    return page.markup(f"−log<sub>10</sub> <i>p</i>{test}")


def _volcano(calls: GeneCalls, genes: pd.DataFrame) -> page.Element:
    x, y = genes["estimate"].to_numpy(), surprise(genes["p_value"])
    figure = _scatter(calls, genes, x, y, (effect_title(calls), _log_title("")), [guide(x=0)])
    return page.figure(figure, "volcano", "Each gene's effect, and its evidence in the plain test.")


def _two_tests(calls: GeneCalls, genes: pd.DataFrame) -> page.Element:
    x, y = surprise(genes["p_value"]), surprise(genes["p_lineage"])
    reach = float(np.fmax.reduce(np.minimum(x, y)))
    titles = (_log_title(", plain"), _log_title(", adjusted for lineage"))
    caption = "A gene that only marks an associated lineage falls far below the diagonal."
    figure = _scatter(calls, genes, x, y, titles, [diagonal(reach)])
    return page.figure(figure, "gene-or-lineage", caption)


def _shrinkage(calls: GeneCalls, genes: pd.DataFrame) -> page.Element:
    x = genes["estimate"].to_numpy()
    y = np.abs(x) / genes["std_error"].to_numpy()
    titles = (f"{effect_title(calls)}, posterior mean", "Posterior SDs from zero")
    caption = "The horseshoe shrinks every effect to zero, but for those that the data insist on."
    return page.figure(_scatter(calls, genes, x, y, titles, [guide(x=0)]), "effects", caption)


def _p_values(genes: pd.DataFrame) -> page.Element:
    tests = {"p_value": "plain", "p_lineage": "adjusted for lineage"}
    tests = {column: test for column, test in tests.items() if genes[column].notna().any()}
    traces = []
    layout: dict[str, Any] = {"height": HEIGHT if len(tests) < 2 else 260, "shapes": []}
    for panel, (column, test) in enumerate(tests.items()):
        axes = "2" * panel
        bars = histogram(genes[column], P_VALUE_BINS, (0, 1), COLOURS["none"])
        traces.append(bars | {"xaxis": f"x{axes}", "yaxis": f"y{axes}"})
        domain = [0, 1] if len(tests) < 2 else [0.55 * panel, 0.45 + 0.55 * panel]
        title = {"text": page.markup(f"<i>p</i>, {test}")}
        layout[f"xaxis{axes}"] = {"domain": domain, "anchor": f"y{axes}", "title": title}
        layout[f"yaxis{axes}"] = {"anchor": f"x{axes}", "title": {"text": "Genes"}}
        layout["shapes"].append(guide(y=genes[column].count() / P_VALUE_BINS, axes=axes))
    caption = "Genes with no effect spread evenly, along the dashed line."
    return page.figure({"data": traces, "layout": layout}, "p-values", caption)
