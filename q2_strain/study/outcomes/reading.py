"""Which kind of outcome a column and the user's parameters make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from q2_strain.study.columns import as_levels, find_level, is_numeric, read_column
from q2_strain.study.missing_codes import refuse_missing_codes
from q2_strain.study.outcomes.base import Outcome
from q2_strain.study.outcomes.binary import Binary
from q2_strain.study.outcomes.continuous import Continuous
from q2_strain.study.outcomes.levels import Nominal, Ordinal
from q2_strain.wording import some

KINDS: list[type[Outcome]] = [Binary, Continuous, Nominal, Ordinal]
_PLAIN_CASES = {"1": "0", "true": "false", "yes": "no", "case": "control"}
_OFFER = " To compare all of them, list them in `levels`, the reference first."


@dataclass(frozen=True)
class Coding:
    """The user's parameters. `ordered` is None for an action that takes no `levels`."""

    case: Sequence[str] | None = None
    control: Sequence[str] | None = None
    levels: Sequence[str] | None = None
    ordered: bool | None = False


def recorded_outcome(record: Mapping[str, Any]) -> Outcome:
    """The outcome of a result, from that entry of its run.json."""
    (kind,) = (kind for kind in KINDS if kind.family == record["family"])
    return kind(**{field.name: record[field.name] for field in fields(kind)})


def read_outcome(
    metadata: pd.DataFrame, name: str, coding: Coding
) -> tuple[Outcome, pd.Series, pd.Series]:
    """The outcome's kind; its values as numbers; and why it is NaN where it is."""
    column = read_column(metadata, name)
    reasons = pd.Series(f"no value for {name!r}", index=column.index[column.isna()], dtype=object)
    if column.nunique() < 2:
        raise ValueError(f"The outcome {name!r} has one value only: {some(column.dropna()[:1])}.")
    is_named = coding.case or coding.control or coding.levels or coding.ordered
    if is_numeric(column) and column.nunique() > 2 and not is_named:
        refuse_missing_codes(column)
        return Continuous(name), column, reasons

    labels, outcome = as_levels(column), None
    if coding.levels or coding.ordered:
        levels, unlisted = _listed_levels(labels, coding), "not one of the levels"
        classes = [(level,) for level in levels]
        if len(levels) > 2:
            outcome = (Ordinal if coding.ordered else Nominal)(name, levels)
    else:
        offer, unlisted = _OFFER * (coding.ordered is not None), "neither case nor control"
        cases, controls = _cases_and_controls(
            labels, coding.case or (), coding.control or (), offer
        )
        classes = [controls, cases]  # type: ignore[list-item]
    y = labels.map({label: code for code, own in enumerate(classes) for label in own}).astype(float)
    others = labels[labels.notna() & y.isna()].map(
        lambda label: f"{name!r} is {label!r}, which is {unlisted}"
    )
    reasons = pd.concat([reasons, others.astype(object)])
    return outcome or Binary(name, classes[1], classes[0]), y, reasons


def _listed_levels(labels: pd.Series, coding: Coding) -> tuple[str, ...]:
    if coding.case or coding.control:
        raise ValueError("Give `levels`, or `case` and `control`, but not both.")
    levels = tuple(find_level(labels, level) for level in coding.levels or ())
    if len(levels) < 2 or len(set(levels)) < len(levels):
        first = "the lowest" if coding.ordered else "the reference"
        raise ValueError(
            f"`levels` must list two or more of the values of {labels.name!r}, each once and "
            f"{first} first. It has {some(sorted(labels.dropna().unique()), 8)}."
        )
    return levels


def _cases_and_controls(
    levels: pd.Series, case: Sequence[str], control: Sequence[str], offer: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    known = sorted(levels.dropna().unique())
    cases = sorted({find_level(levels, level) for level in case})
    controls = sorted({find_level(levels, level) for level in control})
    if both := set(cases) & set(controls):
        raise ValueError(f"{some(sorted(both))} is given as both case and control.")
    if not cases and len(known) == 2:
        folded = [level.casefold() for level in known]
        cases = [
            level
            for level, word in zip(known, folded, strict=True)
            if level not in controls and (controls or _PLAIN_CASES.get(word) in folded)
        ]
    if not cases:
        raise ValueError(
            f"The outcome {levels.name!r} has the values {some(known, 8)}. "
            f"Say which are the cases with `case`.{offer * (len(known) > 2)}"
        )
    if not controls:
        controls = [level for level in known if level not in cases]
        if not controls:
            raise ValueError(
                f"Every value of {levels.name!r} is given as `case`: none is a control."
            )
        if len(controls) > 1:
            raise ValueError(
                f"Beside the cases, the outcome {levels.name!r} has {some(controls, 8)}. "
                f"Say which are the controls with `control`; the rest are left out.{offer}"
            )
    return tuple(cases), tuple(controls)
