"""The gene report: the calls first, then each species' carriage heatmap."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.reports import page
from q2_strain.reports.figures import colour_bar
from q2_strain.reports.gene_calls import CALLS, GeneCalls
from q2_strain.reports.gene_figures import (
    Z_95,
    effect_title,
    hits_by_species,
    overall_figures,
    separate_effects,
)
from q2_strain.reports.gene_wording import HINTS, findings, left_out, species_notes, tiles
from q2_strain.reports.opening import count, opening, outcome_levels, outdated, unit_of

TAB = "Genes"
SCRIPTS = ["genes.js"]
# Beyond these, a report grows slow to write and to open. The artifact has every row.
MOST_ROWS = 60_000
MOST_ROWS_A_TABLE = 30_000
MOST_BLOCKS_LISTED = 1_000
FEWEST_GENES_KEPT = 100
MOST_BARS = 8


@dataclass(frozen=True)
class Selection:
    """Which genes the heatmaps start with."""

    max_genes: int = 20
    max_q: float = 1.0
    min_effect: float = 0.0


def write_gene_report(
    output_dir: str, effects: ResultFolder, annotations: pd.DataFrame | None, selection: Selection
) -> None:
    calls = GeneCalls(effects, annotations)
    doubts = outdated(calls.run, calls.has_depth)
    if calls.is_horseshoe and selection.max_q < 1:
        doubts.append("The horseshoe has no q-values, so max_q has no effect.")
    counted = ["n_samples", "n_cases", "n_genes", "n_hits", "n_gene_calls", "n_lineage_calls"]
    shown = ["species", "status", *counted, "n_block_hits", "lineage_test", "rhat", "ess"]
    blocks = [
        opening(
            calls.run,
            calls.species,
            findings(calls),
            counts=tiles(calls),
            left_out=left_out(calls),
            warnings=doubts,
            has_depth=calls.has_depth,
        ),
        *call_tables(calls),
        page.heading("All genes"),
    ]
    sections = gene_sections(effects, calls, selection)
    if len(calls.rows) == 1:
        blocks += next(sections).blocks
    else:
        blocks += [*hits_by_species(calls), *overall_figures(calls, calls.genes)]
    blocks += [
        page.heading("All species"),
        page.table(calls.species, "species", show=shown, links={"species": TAB}, hints=HINTS),
    ]
    page.write_report(output_dir, "Gene effects", blocks, sections, SCRIPTS)


def call_tables(calls: GeneCalls) -> list[page.Element]:
    """For each kind of hit, a table with a row for each block."""
    titles = {
        "gene": "Hits" if calls.is_horseshoe else "Genes that stand on their own",
        "block": "Blocks whose summed effect is a hit",
        "unadjusted": "Hits with no lineage test",
        "lineage": "Hits that lineage may explain",
    }
    shown = ["species", "gene", "label", "n_genes", "block_size", "estimate", "level"]
    shown += ["lower", "upper", "q_value", *["q_lineage"] * calls.has_lineage_test, "explained_by"]
    blocks = []
    for call, title in titles.items():
        leads, total = calls.blocks(call, MOST_BLOCKS_LISTED)
        if leads.empty:
            continue
        caption = "Strongest first." + calls.uses_presence * (
            " Genes that nearly the same samples carry, as a mobile element's are, share a row."
        )
        if total > len(leads):
            caption += f" These are the first {len(leads):,} of {total:,} rows."
        table = page.table(
            calls.for_table(leads),
            f"{call}-calls",
            caption,
            show=_on_screen(calls, shown, leads),
            links={"species": TAB},
            hints=HINTS | {"n_genes": "The genes with this call that the row stands for"},
            page_size=5 if call == "lineage" else 10,
        )
        blocks += [page.heading(title), table]
    return blocks


def gene_sections(
    effects: ResultFolder, calls: GeneCalls, selection: Selection
) -> Iterator[page.Section]:
    samples = effects.table("samples").groupby("species")
    metadata = effects.table("metadata").set_index("sample_id")
    texts = metadata.select_dtypes(object).columns
    metadata = metadata.astype(dict.fromkeys(texts, "category"))
    summaries = calls.species.set_index("species")
    most_rows = _rows_a_table(np.array([r.stop - r.start for r in calls.rows.values()]))
    for species in calls.rows:
        genes = calls.of(species)
        blocks = [
            *species_notes(calls, genes, summaries.loc[species]),
            _heatmap(calls, genes, samples.get_group(species), metadata, selection),
            *separate_effects(calls, genes),
            _gene_table(calls, genes, most_rows),
            *overall_figures(calls, genes),
        ]
        found = genes["kind"].value_counts()
        note = ", ".join(f"{found[call]:,} {call}" for call in list(CALLS)[:-1] if call in found)
        yield page.Section(species, blocks, TAB, note and f"calls: {note}")


def _rows_a_table(sizes: np.ndarray) -> int:
    """The most that any species may list, if all together list no more than `MOST_ROWS`."""
    limit = MOST_ROWS_A_TABLE
    while limit > FEWEST_GENES_KEPT and np.minimum(sizes, limit).sum() > MOST_ROWS:
        limit -= 100
    return limit


def _on_screen(calls: GeneCalls, columns: list[str], genes: pd.DataFrame) -> list[str]:
    """`label` stands for the name, if any gene has one, and for the first annotations."""
    labels = ["name"] * bool((genes["name"] != "").any()) + calls.annotation_columns[:2]
    columns = [name for name in columns if name != "explained_by" or (genes[name] != "").any()]
    return [shown for name in columns for shown in (labels if name == "label" else [name])]


def _gene_table(calls: GeneCalls, genes: pd.DataFrame, most_rows: int) -> page.Element:
    caption = f"All {count(len(genes), 'gene')}, strongest first."
    if len(genes) > most_rows:
        caption = (
            f"The {most_rows:,} strongest of {len(genes):,} genes. For all of them, export the "
            "effects artifact and open genes.tsv."
        )
    shown = [
        "gene",
        "label",
        "call",
        "block_hit",
        "estimate",
        "level",
        "std_error",
        "lower",
        "upper",
        "ess",
    ]
    shown += [
        "method",
        "q_value",
        *["q_lineage"] * calls.has_lineage_test,
        "n_present",
        "block_size",
        "explained_by",
    ]
    listed = calls.for_table(genes[:most_rows])
    shown = _on_screen(calls, shown, listed)
    return page.table(listed, "genes", caption, show=shown, hints=HINTS, page_size=10)


def _heatmap(
    calls: GeneCalls,
    genes: pd.DataFrame,
    samples: pd.DataFrame,
    metadata: pd.DataFrame,
    selection: Selection,
) -> page.Element:
    levels = outcome_levels(calls.run)
    outcome = calls.run["outcome"]["column"]
    bars = [colour_bar(outcome, samples["outcome"], outcome=True, levels=levels)]
    covariates = metadata.loc[samples["sample_id"]].iloc[:, :MOST_BARS]
    bars += [colour_bar(name, column) for name, column in covariates.items()]
    if samples["depth"].notna().any():
        bars.append(colour_bar("depth", samples["depth"].round(3)))
    if samples["mixed"].any():
        bars.append(colour_bar("strains", samples["mixed"].map({False: "one", True: "several"})))
    drawn = _drawable(calls, genes, selection)
    return page.widget(
        "carriage",
        {
            "genes": dict(drawn.items()),
            "tested": len(genes),
            "samples": samples["sample_id"],
            "unit": f"{unit_of(calls.run)}s",
            "subjects": pd.factorize(samples["subject"])[0] if "subject" in samples else None,
            "bars": bars,
            "calls": CALLS,
            "effectTitle": effect_title(calls),
            "interval": "99% credible" if calls.is_horseshoe else "95% Wald",
            "selection": asdict(selection),
        },
    )


def _drawable(calls: GeneCalls, genes: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """The genes that the page can draw: enough for the selection, by block or gene by gene."""
    sizes = genes["lead"].value_counts()
    genes = genes[genes["carriage"].notna() & genes["estimate"].notna()]
    genes = genes.sort_values("lead", kind="stable")
    tests = genes.filter(["q_value", "q_lineage"]).dropna(axis=1, how="all")
    fails = (genes["estimate"].abs() < selection.min_effect) | (tests.min(axis=1) > selection.max_q)
    most = max(selection.max_genes, FEWEST_GENES_KEPT)
    # With the best genes of all, so that the limits can be loosened in the page.
    pools = [genes["lead"], genes["lead"][~fails]]
    tops = [top.index[:most] for pool in pools for top in (pool, pool.drop_duplicates())]
    genes = genes[genes.index.isin(np.concatenate(tops))]
    genes = genes.assign(n_genes=genes["lead"].map(sizes))
    if not calls.is_horseshoe:
        reach = Z_95 * genes["std_error"]
        genes = genes.assign(lower=genes["estimate"] - reach, upper=genes["estimate"] + reach)
    kept = ["gene", "label", "kind", "estimate", "lower", "upper", "lead", "n_genes", "carriage"]
    return genes.filter([*kept, "method", "block_size", *tests.columns])
