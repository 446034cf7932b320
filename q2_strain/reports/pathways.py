"""The report of `plot-pathways`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.pathways.points import MOST_SAMPLES_PER_GROUP, read_points
from q2_strain.reports import page
from q2_strain.reports.opening import count, opening, outcome_levels, some
from q2_strain.reports.side_by_side import effects_side_by_side
from q2_strain.study.analysis import SAMPLES, SUBJECTS, WITHIN_SUBJECTS
from q2_strain.study.outcomes.reading import recorded_outcome

MOST_RANKED = 40
FEWEST_RANKED = 12
_PATHWAY_COLUMNS = ["pathway", "name", "estimate", "level", "lower", "upper", "hit"]
_PATHWAY_COLUMNS += ["n_cases", "n_controls"]
_SPECIES_COLUMNS = [
    *("species", "n_hits", "n_pathways", "n_cases", "n_controls", "slope", "shift"),
    *("sigma", "sd_sample", "sd_effect", "converged"),
]
_COMPARED = {
    SAMPLES: "samples",
    SUBJECTS: "subjects, each by the mean of its samples",
    WITHIN_SUBJECTS: "each subject's samples with each other",
}
_HINTS = {
    "estimate": "Cases less controls, in log10 pathway abundance: the posterior mean",
    "n_cases": "Cases in which it was seen",
    "n_controls": "Controls in which it was seen",
    "residual_sd": "The pathway's own residual SD",
    "slope": "Of log pathway abundance on log species abundance",
    "shift": "The difference between cases and controls that all the species' pathways share",
    "sigma": "The typical residual SD",
    "sd_sample": "The SD of the effect that a sample's pathways share",
    "sd_effect": "The SD of the pathways' effects",
}


def write_pathway_report(output_dir: str | Path, result: ResultFolder) -> None:
    run, species = result.run, result.table("species")
    fitted = species[species["status"] == "fitted"].sort_values(
        ["n_hits", "species"], ascending=[False, True]
    )
    pathways = _strongest_first(result.table("pathways"))
    unmatched = result.table("unmatched")
    by_species = pathways.groupby("species")
    page.write_report(
        output_dir,
        "Pathway effects",
        [
            _opening(run, species, fitted, pathways, unmatched),
            *_across_species(run, fitted, pathways),
            *_set_aside(pathways, unmatched),
        ],
        sections=(
            _section(result, row, by_species.get_group(row["species"]))
            for _, row in fitted.iterrows()
        ),
        scripts=["pathways.js"],
    )


def _strongest_first(pathways: pd.DataFrame) -> pd.DataFrame:
    strength = pathways["estimate"].abs()
    order = np.lexsort([-strength, pathways["status"] != "fitted", ~pathways["hit"]])
    return pathways.iloc[order].reset_index(drop=True)


def _opening(
    run: Mapping[str, Any],
    species: pd.DataFrame,
    fitted: pd.DataFrame,
    pathways: pd.DataFrame,
    unmatched: pd.DataFrame,
) -> page.Element:
    chosen, hits = run["settings"], pathways[pathways["hit"]]
    higher = int((hits["estimate"] > 0).sum())
    upper = "cases" if recorded_outcome(run["outcome"]).is_binary else _compared(run)[1]
    findings = [
        f"{count(len(hits), 'hit')} in {count(hits['species'].nunique(), 'species', 'species')}: "
        f"{higher:,} higher in {upper} and {len(hits) - higher:,} lower, at equal species "
        "abundance."
        if len(hits)
        else "No pathway is a hit.",
        f"A hit's {_interval(run)} excludes 0, its effect exceeds {chosen['effect_threshold']:g} "
        f"in log10 units, and its species' slope is above {chosen['min_slope']:g}.",
    ]
    if chosen["sample_effect"]:
        findings.append("Each effect is relative to the other pathways of its species.")
        excludes_zero = fitted["shift_lower"] * fitted["shift_upper"] > 0
        shifted = fitted[excludes_zero & (fitted["shift"].abs() > chosen["effect_threshold"])]
        if len(shifted):
            findings.append(
                f"All the pathways of {some(shifted['species'].tolist(), 3)} shift together. That "
                "is no hit: uneven depth, or an error in the species' abundance, does the same."
            )
    warnings = list(_warnings(chosen, fitted))
    left_out = []
    if n_one_group := int((pathways["status"] == "one-group").sum()):
        left_out.append(
            f"{count(n_one_group, 'pathway')} seen in one group only: never a hit; listed below."
        )
    if len(unmatched):
        sides = unmatched["input"].value_counts()
        left_out.append(
            f"{sides.get('table', 0):,} species of the pathway table and "
            f"{sides.get('species_table', 0):,} of the species table: unmatched, and listed below."
        )
    counts = {
        "hits": len(hits),
        "pathways": len(pathways),
        "species fitted": f"{len(fitted):,} of {len(species):,}",
        "samples": run["samples"]["usable"],
    }
    return opening(run, species, findings, counts=counts, left_out=left_out, warnings=warnings)


def _warnings(chosen: Mapping[str, Any], fitted: pd.DataFrame) -> Iterator[str]:
    if not chosen["sample_effect"]:
        yield (
            "This is the published model, which treats a sample's pathways as independent. Many "
            "hits of one sign in one species are often false: check them with sample_effect on."
        )
    doubtful = fitted[fitted["converged"].ne(True) | (fitted["divergences"] > 0)]
    if len(doubtful):
        yield (
            f"The chains did not converge, or diverged, for {some(doubtful['species'].tolist())}. "
            "Raise draws."
        )


def _across_species(
    run: Mapping[str, Any], fitted: pd.DataFrame, pathways: pd.DataFrame
) -> list[page.Element]:
    n_hits = int(pathways["hit"].sum())
    top = pathways[pathways["status"] == "fitted"][: np.clip(n_hits, FEWEST_RANKED, MOST_RANKED)]
    which = (
        f"The {len(top)} largest of {n_hits:,} hits"
        if n_hits > len(top)
        else "The largest effects, hits first"
    )
    data = _figure_settings(run) | {
        "rows": top.to_dict("records"),
        "caption": f"{which}: posterior means and {_interval(run)}s.",
    }
    links: dict[str, Any] = {"links": {"species": None}, "hints": _HINTS}
    return [
        page.heading("Hits across species"),
        *([page.widget("pathway-hits", data)] if len(top) else []),
        page.table(
            pathways, "pathways", show=["species", *_PATHWAY_COLUMNS], page_size=10, **links
        ),
        page.heading("Species"),
        page.table(fitted, "species", show=_SPECIES_COLUMNS, page_size=10, **links),
    ]


def _set_aside(pathways: pd.DataFrame, unmatched: pd.DataFrame) -> list[page.Element]:
    blocks = []
    one_group = pathways[pathways["status"] == "one-group"]
    if len(one_group):
        seen = one_group["n_cases"] + one_group["n_controls"]
        blocks += [
            page.heading("Seen in one group only"),
            page.table(
                one_group.loc[seen.sort_values(ascending=False, kind="stable").index],
                "one-group",
                "The model compares non-zero values, so it cannot judge these. A pathway that many "
                "samples of one group have may matter all the same.",
                show=["species", "pathway", "name", "n_cases", "n_controls", "estimate"],
                links={"species": None},
                hints=_HINTS,
                page_size=10,
            ),
        ]
    if len(unmatched):
        caption = "Where one species has two names, map them with species_names."
        blocks += [
            page.heading("Unmatched species"),
            page.table(
                unmatched.assign(species=unmatched["name"].str.split("|").str[-1]),
                "unmatched",
                caption,
                show=["species", "input", "reason"],
                page_size=10,
            ),
        ]
    return blocks


def _section(result: ResultFolder, row: pd.Series, pathways: pd.DataFrame) -> page.Section:
    run = result.run
    points = read_points(result.path, row["species"])
    points["sample"], _ = pd.factorize(points["sample_id"])
    samples = points.drop_duplicates("sample")
    values = np.full((len(pathways), len(samples)), np.nan)
    rows = pd.Index(pathways["pathway"]).get_indexer(points["pathway"])
    values[rows, points["sample"]] = points["log10_pathway"].round(3)
    is_thinned = max(row["n_cases"], row["n_controls"]) > MOST_SAMPLES_PER_GROUP
    is_paired = row["design"] == WITHIN_SUBJECTS
    data = _figure_settings(run) | {
        "table": page.table_data(
            pathways, "pathways", show=[*_PATHWAY_COLUMNS, "residual_sd", "status"], hints=_HINTS
        ),
        "interval": _interval(run),
        "mostRanked": MOST_RANKED,
        "mostSamples": MOST_SAMPLES_PER_GROUP if is_thinned else None,
        "slope": row["slope"],
        "shift": row.get("shift"),
        "samples": samples["sample_id"],
        "codes": samples.get("level", samples["case"]).astype(int),
        "subjects": pd.factorize(samples["subject"])[0] if is_paired else None,
        "isPlain": row["design"] == SAMPLES and "level" not in samples,
        "logSpecies": samples["log10_species"].round(3),
        "logPathways": values,
    }
    blocks = [page.facts(_facts(row, run)), page.widget("pathway-species", data)]
    blocks += _each_level(run, pathways[:FEWEST_RANKED])
    hits = int(row["n_hits"])
    return page.Section(row["species"], blocks, note=count(hits, "hit") if hits else "")


def _each_level(run: Mapping[str, Any], top: pd.DataFrame) -> list[page.Element]:
    reference, *levels = outcome_levels(run) or ()
    if len(levels) < 2:
        return []
    series = {
        level: (top[f"estimate[{level}]"], top[f"lower[{level}]"], top[f"upper[{level}]"])
        for level in levels
    }
    figure = effects_side_by_side(top["pathway"], series, f"Effect, log₁₀ against {reference}")
    return [page.figure(figure, "effects-by-level", "The largest effects, at each level.")]


def _facts(row: pd.Series, run: Mapping[str, Any]) -> dict[str, str]:
    interval, outcome = _interval(run), recorded_outcome(run["outcome"])
    reference = _compared(run)[0]
    others, first = ("cases", "controls") if outcome.is_binary else ("others", f"of {reference}")
    facts = {
        "Samples": f"{row['n_cases']:,.0f} {others} and {row['n_controls']:,.0f} {first}",
        "Compared": _COMPARED[row["design"]],
        "Abundance from": row["matched_to"].split("|")[-1],
    }
    for name, label in {"slope": "Slope", "shift": "Species-wide shift"}.items():
        if name in row:
            ends = f"{row[f'{name}_lower']:.2f} to {row[f'{name}_upper']:.2f}"
            facts[label] = f"{row[name]:.2f} ({interval} {ends})"
    scales = row.filter(regex="^(sigma|sd_)").dropna()
    facts["Standard deviations"] = ", ".join(f"{name} {sd:.2f}" for name, sd in scales.items())
    facts["Chains"] = f"largest R-hat {row['rhat']:.3f}, smallest ESS {row['ess']:,.0f}"
    return facts | ({"Note": row["note"]} if row["note"] else {})


def _figure_settings(run: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "threshold": run["settings"]["effect_threshold"],
        "levels": outcome_levels(run),
        "compared": _compared(run),
    }


def _compared(run: Mapping[str, Any]) -> tuple[str, str]:
    """What an effect's lower side and upper side are called."""
    outcome = recorded_outcome(run["outcome"])
    levels = outcome.labels or ()
    return levels[0], levels[-1] if outcome.n_directions == 1 else "the clearest level"


def _interval(run: Mapping[str, Any]) -> str:
    outside = (1 - run["settings"]["interval"]) / recorded_outcome(run["outcome"]).n_directions
    return f"{100 * (1 - outside):.4g}% interval"
