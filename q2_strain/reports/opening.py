"""How every report opens: what was found, then what was left out and why."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from q2_strain.reports import page


def opening(
    run: Mapping[str, Any],
    species: pd.DataFrame | None,
    findings: Sequence[str],
    *,
    counts: Mapping[str, int | str] | None = None,
    left_out: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> page.Block:
    """The top of a report, from a result's `run.json` and `species.tsv`.

    `findings` are the answers, as sentences, and `counts` the headline numbers. `left_out` adds
    sentences to those made from `run["dropped"]` and from the skipped species. `warnings` are
    reasons to distrust the result. The rest of `run` is listed under "Settings".
    """
    return page.group(
        [
            found(findings, counts, warnings),
            page.heading("What was left out, and why"),
            omissions(run, species, left_out),
            page.folded("Settings", settings(run)),
        ],
        "opening",
    )


def found(
    findings: Sequence[str], counts: Mapping[str, int | str] | None, warnings: Sequence[str]
) -> page.Block:
    answers = page.group([page.heading("What was found"), page.bullets(findings)], "findings")
    return page.group([answers, *map(page.warning, warnings), page.tiles(counts or {})])


def omissions(
    run: Mapping[str, Any], species: pd.DataFrame | None, left_out: Sequence[str] = ()
) -> page.Block:
    dropped = _flatten(run.get("dropped", {}))
    lines = [f"{why}: {what}" for why, what in dropped if what not in ("0", "none")]
    blocks = [page.bullets([*lines, *left_out])] if lines or left_out else []
    if species is not None and (skipped := species["status"] == "skipped").any():
        caption = f"{skipped.sum():,} of {len(species):,} species skipped."
        reasons = species.loc[skipped, ["species", "reason"]]
        blocks.append(page.table(reasons, "skipped", caption, page_size=5, links={"species": None}))
    return page.group(blocks or [page.paragraph("Nothing was left out.")])


def settings(run: Mapping[str, Any]) -> page.Block:
    rest = {key: value for key, value in run.items() if key not in ("dropped", "settings")}
    return page.facts(dict(_flatten({**run.get("settings", {}), **rest})))


def count(number: int, noun: str, plural: str | None = None) -> str:
    """ "1 gene", "2,000 genes"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[Any], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + more


def _flatten(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}: ")
        elif isinstance(value, list | tuple):
            yield prefix + key, some(value, 10) or "none"
        else:
            yield prefix + key, "none" if value is None else str(value)
