"""The cohort report: the answers of every step, and each species' pages behind them."""

from itertools import chain

import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.reports import coverage as coverage_report
from q2_strain.reports import gene_wording, opening, page, pglmm, pglmm_figures
from q2_strain.reports import genes as gene_report
from q2_strain.reports.gene_calls import GeneCalls
from q2_strain.reports.gene_figures import hits_by_species, overall_figures

MOST_SPECIES_DRAWN = 20
_LINKS = {
    "species": None,
    "n_well_covered": coverage_report.TAB,
    "n_gene_calls": gene_report.TAB,
    "n_hits": gene_report.TAB,
    "verdict": pglmm.TREE_TAB,
}
_HINTS = gene_wording.HINTS | {
    "n_well_covered": "Samples that cover the species well",
    "n_gene_calls": "Genes that go with the outcome whatever the lineage",
    "verdict": "Whether the tree helps to predict the outcome",
    "q_value": "The score test of no lineage effect, corrected across species",
}


def write_cohort_report(
    output_dir: str,
    coverage: ResultFolder,
    effects: ResultFolder,
    fit: ResultFolder | None,
    annotations: pd.DataFrame | None,
) -> None:
    if fit is not None and fit.run["outcome"] != effects.run["outcome"]:
        told = [opening.outcome_sentence(result.run)[0] for result in (effects, fit)]
        raise ValueError(
            f"`effects` and `fit` are of different outcomes. Effects: {told[0]} Fit: {told[1]} "
            "Fit both to the same one, or use plot-genes and plot-pglmm."
        )
    calls = GeneCalls(effects, annotations)
    steps = {"coverage": coverage, "genes": effects} | ({"lineage": fit} if fit else {})
    species = {step: result.table("species") for step, result in steps.items()}
    blocks = [
        _opening(calls, steps, species),
        page.heading("Species"),
        page.table(
            _summary(species),
            "species",
            "Lineage effects first, then gene calls. Each link opens that page of the species.",
            links=_LINKS,
            hints=_HINTS,
            page_size=10,
        ),
        *gene_report.call_tables(calls),
        *(_lineages(fit, species["lineage"]) if fit else ()),
        *_all_genes(calls),
    ]
    sections = chain(
        gene_report.gene_sections(effects, calls, gene_report.Selection()),
        pglmm.sections(fit) if fit else (),
        coverage_report.coverage_sections(coverage),
    )
    scripts = [*gene_report.SCRIPTS, *pglmm.SCRIPTS]
    page.write_report(output_dir, "Strains and the outcome", blocks, sections, scripts)


def _opening(
    calls: GeneCalls, steps: dict[str, ResultFolder], species: dict[str, pd.DataFrame]
) -> page.Element:
    findings, tiles = gene_wording.findings(calls), gene_wording.tiles(calls)
    doubts = opening.outdated(calls.run, calls.has_depth)
    adjusted = opening.outcome_sentence(calls.run, calls.has_depth)
    left_out = [*opening.dropped_sentences(calls.run), *gene_wording.left_out(calls)]
    if fit := steps.get("lineage"):
        trees = species["lineage"].reindex(columns=["species", "status", "verdict", "explained_by"])
        fitted = trees.loc[trees["status"] == "fitted", "species"]
        answers = pglmm.findings(fit) if len(fitted) else ["No species' lineages could be fitted."]
        if len(fitted) == 1:
            answers = [f"In {fitted.iloc[0]}: {answers[0]}"]
        findings = answers + findings
        clear = trees.loc[(trees["verdict"] == "clear") & (trees["explained_by"] == ""), "species"]
        tiles = {"species with a lineage effect": len(clear)} | tiles
        doubts = (doubts or opening.outdated(fit.run, pglmm.has_depth(fit))) + pglmm.warnings(fit)
        of_fit = opening.outcome_sentence(fit.run, pglmm.has_depth(fit))
        if len(fitted) and of_fit != adjusted:
            adjusted = [f"Genes: {adjusted[0]}", f"Lineages: {of_fit[0]}"]
        if both := list(clear[clear.isin(calls.called("gene")["species"])]):
            doubts.append(
                f"A lineage effect and genes on their own, in {opening.some(both)}. A tree from "
                "gene content is partly made of those genes, so its effect may be theirs."
            )
        left_out += [*opening.dropped_sentences(fit.run), *pglmm.left_out(fit)]
        if strays := sorted(set(trees["species"]) - set(species["coverage"]["species"])):
            left_out.append(
                f"{opening.count(len(strays), 'tree')} matched no species of the table: "
                f"{opening.some(strays, 10)}. analyze's `species_names` can match them."
            )
    statuses = pd.concat(
        [
            table[["species", "status", "reason"]].assign(step=step)
            for step, table in species.items()
        ],
        ignore_index=True,
    )
    return page.group(
        [
            opening.found([*findings, *adjusted], tiles, doubts),
            opening.omissions(left_out, statuses.sort_values("species", kind="stable")),
            page.folded(
                "Settings",
                *chain.from_iterable(
                    (page.heading(step.capitalize()), opening.settings(result.run))
                    for step, result in steps.items()
                ),
            ),
        ],
        "opening",
    )


def _lineages(fit: ResultFolder, species: pd.DataFrame) -> list[page.Element]:
    """The lineage report's overview, folded behind its top species if it is long."""
    fitted = species[species["status"] == "fitted"]
    if len(fitted) <= MOST_SPECIES_DRAWN:
        return pglmm.overview(fit)
    top = pglmm_figures.gains(fitted.nlargest(MOST_SPECIES_DRAWN, "elpd_diff"))
    caption = f"The {MOST_SPECIES_DRAWN} largest gains, with 50% and 95% intervals."
    return [
        page.heading("The strongest lineage effects"),
        page.figure(top, "top-elpd-gains", caption),
        page.folded(f"All {len(fitted):,} lineage fits", *pglmm.overview(fit)),
    ]


def _all_genes(calls: GeneCalls) -> list[page.Element]:
    """In a large cohort these are slow to draw and are not the answer, so they wait in a fold."""
    figures = [*hits_by_species(calls), *overall_figures(calls, calls.genes)]
    if len(calls.rows) > MOST_SPECIES_DRAWN:
        figures = [page.folded("Calls by species, volcano and p-values", *figures)]
    return [page.heading("All genes"), *figures]


def _summary(species: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each species of any step, the most telling first."""
    columns = {
        "coverage": ["n_well_covered"],
        "genes": ["n_gene_calls", "n_hits"],
        "lineage": ["verdict", "elpd_diff", "elpd_se", "q_value", "explained_by"],
    }
    parts = [table.set_index("species").filter(columns[step]) for step, table in species.items()]
    summary = pd.concat(parts, axis=1, sort=True)
    if "explained_by" in summary and not summary["explained_by"].fillna("").any():
        del summary["explained_by"]
    keys = summary.reindex(columns=["verdict", "n_gene_calls", "n_hits", "n_well_covered"])
    keys["verdict"] = keys["verdict"] == "clear"
    return summary.loc[keys.sort_values(list(keys), ascending=False).index].reset_index()
