"""How every report opens: what was found, then what was left out and why."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from q2_strain import wording
from q2_strain.reports import page
from q2_strain.study.analysis import SUBJECTS, WITHIN_SUBJECTS
from q2_strain.study.outcomes.reading import recorded_outcome


def opening(
    run: Mapping[str, Any],
    species: pd.DataFrame | None,
    findings: Sequence[str],
    *,
    counts: Mapping[str, int | str] | None = None,
    left_out: Sequence[str] = (),
    warnings: Sequence[str] = (),
    has_depth: bool = False,
) -> page.Element:
    """The top of a report, from a result's `run.json` and `species.tsv`.

    `findings` are the answers, as sentences, and `counts` the headline numbers. `left_out` adds
    sentences to those made from `run["dropped"]` and from the species that were not fitted.
    `warnings` are reasons to distrust the result. The rest of `run` is listed under "Settings".
    """
    return page.group(
        [
            found([*findings, *outcome_sentence(run, has_depth)], counts, warnings),
            omissions([*dropped_sentences(run), *left_out], species),
            page.folded("Settings", settings(run)),
        ],
        "opening",
    )


def found(
    findings: Sequence[str], counts: Mapping[str, int | str] | None, warnings: Sequence[str]
) -> page.Element:
    answers = page.group([page.heading("What was found"), page.bullets(findings)], "findings")
    return page.group([answers, *map(page.warning, warnings), page.tiles(counts or {})])


def omissions(sentences: Sequence[str], species: pd.DataFrame | None) -> page.Element:
    blocks = [page.bullets(sentences)] if sentences else []
    if species is not None and (skipped := species["status"] != "fitted").any():
        caption = f"{species.loc[skipped, 'species'].nunique():,} species not fitted"
        caption += ", at one step or more." if "step" in species else "."
        reasons = species.loc[skipped].filter(["species", "step", "status", "reason"])
        blocks.append(page.table(reasons, "skipped", caption, page_size=5, links={"species": None}))
    title = page.heading("What was left out, and why")
    return page.group([title, *(blocks or [page.paragraph("Nothing was left out.")])])


def dropped_sentences(run: Mapping[str, Any]) -> list[str]:
    return [
        f"{count(entry['count'], entry['what'].removesuffix('s'), entry['what'])}: "
        f"{entry['reason']}."
        for entry in run.get("dropped", ())
        if entry["count"]
    ]


def outcome_levels(run: Mapping[str, Any]) -> tuple[str, ...] | None:
    """The label of each value of the outcome, as `colour_bar` takes them; None if continuous."""
    return recorded_outcome(run["outcome"]).labels


def unit_of(run: Mapping[str, Any]) -> str:
    return "subject" if run["design"] == SUBJECTS else "sample"


def outcome_sentence(run: Mapping[str, Any], has_depth: bool = False) -> list[str]:
    """The coding of the outcome and what was adjusted for, if the run had an outcome."""
    if "family" not in run.get("outcome", {}):
        return []
    coding = recorded_outcome(run["outcome"]).coding
    chosen = run.get("settings", {})
    names = [*(chosen.get("covariates") or ()), chosen.get("group"), chosen.get("offset")]
    adjusted = adjusted_for([*names, "each species' sequencing depth" if has_depth else None])
    subject = chosen.get("subject")
    method = {
        SUBJECTS: f" Each subject ({subject}) has one outcome, and counts once.",
        WITHIN_SUBJECTS: f" It changes within subjects ({subject}), and the tests allow for that.",
    }.get(run.get("design", ""), "")
    return [f"The outcome is {run['outcome']['column']}: {coding}, {adjusted}.{method}"]


def adjusted_for(names: Sequence[str | None]) -> str:
    return f"adjusted for {', '.join(dict.fromkeys(filter(None, names))) or 'nothing'}"


def once_adjusted(columns: pd.Series, run: Mapping[str, Any]) -> str:
    """The clause "once study is adjusted for", from some findings' `explained_by`."""
    # A covariate can only remove a finding in another form than the one that it was fitted in.
    fitted = run["settings"].get("covariates") or ()
    names = [name + " (as levels)" * (name in fitted) for name in columns.value_counts().index]
    return f"once {' or '.join(names[:3])}{' or another column' * (len(names) > 3)} is adjusted for"


def outdated(run: Mapping[str, Any], has_depth: bool) -> list[str]:
    """A warning for a result that was fitted before the checks that this version makes."""
    if run["fitted_in_version"] > 1:
        return []
    depth = "Its depth term gives false findings if the table was in CPM or relative abundance. "
    return [
        f"This result was fitted by q2-strain 0.1. {depth * has_depth}It was not checked for "
        "repeated samples, or against the metadata's other columns. Run it again."
    ]


def settings(run: Mapping[str, Any]) -> page.Element:
    told_elsewhere = ("dropped", "settings", "columns", "format_version", "fitted_in_version")
    rest = {key: value for key, value in run.items() if key not in told_elsewhere}
    return page.facts(dict(_flatten(run.get("settings", {}))) | dict(_flatten(rest)))


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: 1 gene, 2,000 genes."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[Any], limit: int = 5) -> str:
    return wording.some(names, limit, quote=False)


def _flatten(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}: ")
        elif isinstance(value, list | tuple):
            yield prefix + key, some(value, 20) or "none"
        else:
            yield prefix + key, "none" if value is None else str(value)
