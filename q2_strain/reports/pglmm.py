"""The lineage report. Each part takes a result folder, so that other reports can embed it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.pglmm.tables import COVARIATE_PREFIX
from q2_strain.reports import page, pglmm_figures
from q2_strain.reports.figures import colour_bar
from q2_strain.reports.opening import count, once_adjusted, opening, outcome_levels, outdated, some
from q2_strain.study.analysis import SUBJECTS, WITHIN_SUBJECTS
from q2_strain.study.depth import DEPTH
from q2_strain.study.outcomes.reading import recorded_outcome

SCRIPTS = ("lineages.js",)
TREE_TAB = "Lineage"
CHECKS_TAB = "Lineage checks"
_SPECIES_COLUMNS = [
    *("species", "n_samples", "n_subjects", "verdict", "explained_by", "elpd_diff", "elpd_se"),
    *("p_value", "q_value", "sigma_phylo", "sigma_resid", "r2", "rhat", "ess", "pareto_k"),
    *("root", "note"),
]
_HINTS = {
    "verdict": "clear: elpd_diff is over 4 and twice elpd_se. unclear: it is only over elpd_se.",
    "explained_by": "A column that you did not name. With it in the model, the finding would go.",
    "elpd_diff": "How much better each left-out sample is predicted with the tree than without.",
    "p_value": "The score test of no lineage effect. q_value corrects it across species.",
    "r2": "The lineage's share of the variance that the covariates leave.",
    "pareto_k": "The worst tip's. Over 0.7, that tip's ELPD may be unreliable.",
    "mean": "For a clade, the mean effect inside it less the mean effect outside.",
    "p_positive": "The posterior probability of being over 0.",
}


def write_lineage_report(output_dir: str | Path, fit: ResultFolder) -> None:
    species = fit.table("species")
    verdicts = _fitted(fit)["verdict"]
    counts = {"species fitted": len(verdicts)} | {
        label: int((verdicts == verdict).sum())
        for verdict, label in pglmm_figures.VERDICTS.items()
        if verdict or (verdicts == "").any()
    }
    top = opening(
        fit.run,
        species,
        findings(fit),
        counts=counts,
        left_out=left_out(fit),
        warnings=[*outdated(fit.run, has_depth(fit)), *warnings(fit)],
        has_depth=has_depth(fit),
    )
    page.write_report(output_dir, "Lineage effects", [top, *overview(fit)], sections(fit), SCRIPTS)


def _fitted(fit: ResultFolder) -> pd.DataFrame:
    """The fitted species, by falling gain."""
    species = fit.table("species")
    if "elpd_diff" not in species:
        return species[:0].reindex(columns=[*_SPECIES_COLUMNS, "n_high_pareto_k", "divergences"])
    return species[species["status"] == "fitted"].sort_values("elpd_diff", ascending=False)


def has_depth(fit: ResultFolder) -> bool:
    return COVARIATE_PREFIX + DEPTH in fit.run["columns"].get("tips", ())


def findings(fit: ResultFolder) -> list[str]:
    species = _fitted(fit)
    if len(species) == 1:
        return [_verdict_sentence(species.iloc[0], fit.run)]
    clear, scored = species[species["verdict"] == "clear"], species[species["q_value"] < 0.05]
    named = f": {some(clear['species'].tolist())}" if len(clear) else ""
    return [
        f"Lineage clearly predicts {fit.run['outcome']['column']} in {len(clear):,} of "
        f"{len(species):,} species{named}{_exceptions(clear, fit.run)}.",
        f"The score test gives q < 0.05 for {len(scored):,} of the {len(species):,}"
        f"{_exceptions(scored, fit.run)}.",
    ]


def _exceptions(found: pd.DataFrame, run: Mapping[str, Any]) -> str:
    explained = found[found["explained_by"] != ""]
    if explained.empty:
        return ""
    where = "" if len(explained) == len(found) else f" in {some(explained['species'].tolist())}"
    return f", but not{where} {once_adjusted(explained['explained_by'], run)}"


def warnings(fit: ResultFolder) -> list[str]:
    species = _fitted(fit)
    # A label cannot be an outlier, so there one tip cannot hide a gain.
    could_mislead = (species["verdict"] != "none") | (outcome_levels(fit.run) is None)
    troubles = {
        "The sampler did not converge, so there is no verdict; raise pglmm's `draws`": (
            species["verdict"] == ""
        ),
        "Some tips have a Pareto k over 0.7, so their ELPD is unreliable; look for outlying "
        "outcomes": (species["n_high_pareto_k"] > 0) & could_mislead,
        "Stan had divergent transitions": species["divergences"] > 0,
    }
    return [
        f"{trouble}. Species: {some(species.loc[has_it, 'species'].tolist())}."
        for trouble, has_it in troubles.items()
        if has_it.any()
    ]


def left_out(fit: ResultFolder) -> list[str]:
    """What `run["dropped"]` does not say."""
    files = pd.Series(fit.run.get("skipped_files", {}), dtype=object)
    return [
        f"{count(len(names), 'file')} ({some(names.index.tolist(), 10)}): {reason}."
        for reason, names in files.groupby(files)
    ]


def overview(fit: ResultFolder) -> list[page.Element]:
    species = _fitted(fit)
    if species.empty:
        return []
    shown = species[: pglmm_figures.MOST_SPECIES]
    caption = "The gain in expected log predictive density from the tree, with 50% and 95% "
    caption += "intervals. A clear gain passes the dashed line and twice its standard error."
    if len(shown) < len(species):
        caption += f" These are the {len(shown)} largest; the table has all."
    filled = [name for name in _SPECIES_COLUMNS if name in species and _has_values(species[name])]
    return [
        page.heading("Does lineage predict the outcome?"),
        page.figure(pglmm_figures.gains(shown), "elpd-gain", caption),
        page.table(species, "lineages", show=filled, links={"species": TREE_TAB}, hints=_HINTS),
    ]


def sections(fit: ResultFolder) -> Iterator[page.Section]:
    """Two tabs for each fitted species. The page needs `SCRIPTS`."""
    species = _fitted(fit)
    if species.empty:
        return
    names = ("tips", "nodes", "clades", "parameters", "checks", "correlation", "dropped", "steps")
    tables = {name: fit.table(name) for name in names if fit.has(name)}
    for column in tables["tips"].filter(like=COVARIATE_PREFIX).select_dtypes(object):
        levels = tables["tips"][column]
        tables["tips"][column] = levels.where(levels != "").astype("category")
    rows = {name: table.groupby("species").indices for name, table in tables.items()}
    for _, row in species.iterrows():
        name = row["species"]
        own = {key: table.iloc[rows[key].get(name, [])] for key, table in tables.items()}
        note = f"lineage: {row['verdict'] or 'not converged'}"
        note += f", until {row['explained_by']} is adjusted for" * bool(row["explained_by"])
        yield page.Section(name, _tree_tab(row, own, fit.run), TREE_TAB, note)
        yield page.Section(name, _checks_tab(row, own, fit.run), CHECKS_TAB)


def _has_values(column: pd.Series) -> bool:
    return bool((column.notna() & (column != "")).any())


def _verdict_sentence(row: pd.Series, run: Mapping[str, Any]) -> str:
    if not row["verdict"]:
        return f"No verdict: the sampler did not converge (R-hat {row['rhat']:.3f})."
    outcome, doubt = run["outcome"]["column"], _exceptions(row.to_frame().T, run)
    gain = f"the ELPD gain is {row['elpd_diff']:.1f} ± {row['elpd_se']:.1f}"
    test = f"the score test gives p = {row['p_value']:.2g}"
    if row["verdict"] == "clear":
        claim = f"seems to predict {outcome}{doubt}" if doubt else f"clearly predicts {outcome}"
        return f"Lineage {claim}: {gain}, and {test}."
    if row["elpd_diff"] > row["elpd_se"]:
        return f"It is unclear whether lineage predicts {outcome}: {gain}, and {test}{doubt}."
    return f"Lineage does not measurably help to predict {outcome}: {gain}, and {test}{doubt}."


def _tree_tab(
    row: pd.Series, own: Mapping[str, pd.DataFrame], run: Mapping[str, Any]
) -> list[page.Element]:
    tips, outcome, levels = own["tips"], run["outcome"]["column"], outcome_levels(run)
    bars = [colour_bar(outcome, tips["outcome"], outcome=True, levels=levels)]
    bars += [
        colour_bar(column.removeprefix(COVARIATE_PREFIX), tips[column])
        for column in tips.filter(like=COVARIATE_PREFIX)
        if tips[column].notna().any()
    ]
    for name, column in ((run["settings"].get("clades"), "given_clade"), ("clade", "clade")):
        if _has_values(tips[column]):
            values = tips[column].where(tips[column] != "")
            order = own["clades"]["clade"].drop_duplicates()
            bars.append(colour_bar(name, pd.Categorical(values, order[order.isin(values)])))
    clades = page.table_data(
        own["clades"],
        "clades",
        "Click a clade here, or a dot on the tree. Automatic clades are the strongest that do not "
        "overlap: they are chosen from the data, so they describe a verdict and are no test.",
        show=[
            name
            for name in own["clades"]
            if name not in ("species", "node", "median", "q25", "q75")
        ],
        hints=_HINTS,
        page_size=5,
    )
    shown = ["sample_id", "outcome", "given_clade", *tips.filter(like="effect_")]
    explorer = {
        "nodes": own["nodes"].drop(columns=["species", "node"]).to_dict("series"),
        "tips": tips[shown].to_dict("series"),
        "bars": bars,
        "clades": clades,
        "unit": _effect_unit(row, run),
        "isClustering": row["layout"] != "tree",
    }
    is_subjects = row["design"] == SUBJECTS
    tiles: dict[str, int | str] = {
        "subjects" if is_subjects else "samples": len(tips),
        "ELPD gain": f"{row['elpd_diff']:.1f} ± {row['elpd_se']:.1f}",
        "lineage SD": f"{row['sigma_phylo']:.3g}",
        "R²": f"{row['r2']:.2f}",
        "q-value": f"{row['q_value']:.2g}",
    }
    sentence = page.paragraph if row["verdict"] else page.warning
    return [
        sentence(_verdict_sentence(row, run)),
        page.tiles(tiles),
        *(_steps(row, own["steps"]) if "steps" in own else ()),
        page.widget("lineages", explorer),
    ]


def _share_title(run: Mapping[str, Any]) -> str:
    is_binary = recorded_outcome(run["outcome"]).is_binary
    return "share of cases" if is_binary else "share that go beyond a level"


def _effect_unit(row: pd.Series, run: Mapping[str, Any]) -> str:
    outcome = recorded_outcome(run["outcome"])
    if not outcome.is_discrete:
        return outcome.column
    if row["design"] != WITHIN_SUBJECTS:
        return "log odds"
    return "probability" if outcome.is_binary or "comparison" in row else "levels"


def _steps(row: pd.Series, steps: pd.DataFrame) -> list[page.Element]:
    caption = (
        "Each level is compared with those after it, and the gains are summed. The tree and the "
        f"effects below are those of {row['comparison']}, which has the largest gain."
    )
    return [page.table(steps.drop(columns="species"), "comparisons", caption, hints=_HINTS)]


def _checks_tab(
    row: pd.Series, own: Mapping[str, pd.DataFrame], run: Mapping[str, Any]
) -> list[page.Element]:
    outcome, is_binary = run["outcome"]["column"], outcome_levels(run) is not None
    if run["settings"].get("offset") and not is_binary:
        outcome += " less the offset"
    checks = dict(iter(own["checks"].groupby("check")))
    band = "Bars hold 95% of the data sets that each model generates."
    predictive = [
        page.figure(
            pglmm_figures.predictive(
                checks["stretch"],
                "tips, in the tree's order",
                _share_title(run) if is_binary else f"mean {outcome}",
            ),
            "check-along-tree",
            f"The outcome in successive runs of tips. {band}",
        )
    ]
    if "histogram" in checks:
        figure = pglmm_figures.predictive(checks["histogram"], outcome, "tips")
        predictive.append(page.figure(figure, "check-outcomes", f"The outcome's spread. {band}"))
    correlation, dropped = own["correlation"], own["dropped"][["count", "reason"]].to_numpy()
    diagnostics = {
        "Largest R-hat": f"{row['rhat']:.4f}",
        "Smallest ESS": f"{row['ess']:,.0f}",
        "Draws of the PGLMM": f"{row['draws']:,.0f}",
        "Sweeps for each draw": f"{row['thinning']:.0f}",
        "Root": row["root"] or "none",
        **({"Note": row["note"]} if row["note"] else {}),
    }
    shown = ["model", "parameter", "mean", "sd", "lower", "upper", "rhat", "ess"]
    return [
        # Within subjects, the model's rows are contrasts, which have no place along the tree.
        *[page.heading("Posterior predictive check"), page.row(*predictive)]
        * (row["design"] != WITHIN_SUBJECTS),
        page.heading("Correlation and leave-one-out"),
        page.row(
            page.figure(
                pglmm_figures.correlation(correlation, own["tips"]["sample_id"]),
                "correlation",
                f"The effects' prior correlation, for {correlation['tip'].nunique() + 1:,} of "
                f"{len(own['tips']):,} tips, evenly spaced in the tree's order.",
            ),
            page.figure(
                pglmm_figures.pareto(own["tips"]),
                "pareto-k",
                "Each tip's gain and Pareto k. Past the line, its gain may be unreliable.",
            ),
        ),
        page.heading("Parameters and convergence"),
        page.facts(diagnostics),
        page.table(own["parameters"], "parameters", "With 95% intervals.", show=shown),
        page.bullets(f"{count(n, 'sample')} not in this fit: {why}." for n, why in dropped),
    ]
