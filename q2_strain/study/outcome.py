"""The outcome: which family it is, and which values are the cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from q2_strain.study.columns import as_levels, find_level, is_numeric, read_column
from q2_strain.study.missing_codes import refuse_missing_codes
from q2_strain.wording import some

_PLAIN_CASES = {"1": "0", "true": "false", "yes": "no", "case": "control"}


@dataclass(frozen=True)
class Outcome:
    column: str
    family: Literal["binary", "continuous"]
    case: tuple[str, ...] = ()
    control: tuple[str, ...] = ()


def read_outcome(
    metadata: pd.DataFrame, name: str, case: Sequence[str] | None, control: Sequence[str] | None
) -> tuple[Outcome, pd.Series, pd.Series]:
    """The coding; the outcome as numbers; and why it is NaN where it is."""
    column = read_column(metadata, name)
    reasons = pd.Series(f"no value for {name!r}", index=column.index[column.isna()], dtype=object)
    if column.nunique() < 2:
        raise ValueError(f"The outcome {name!r} has one value only: {some(column.dropna()[:1])}.")
    if is_numeric(column) and column.nunique() > 2 and not case and not control:
        refuse_missing_codes(column)
        return Outcome(name, "continuous"), column, reasons

    levels = as_levels(column)
    cases, controls = _cases_and_controls(levels, case or (), control or ())
    y = levels.map(dict.fromkeys(cases, 1.0) | dict.fromkeys(controls, 0.0)).astype(float)
    neither = levels[levels.notna() & y.isna()].map(
        lambda level: f"{name!r} is {level!r}, which is neither case nor control"
    )
    return Outcome(name, "binary", cases, controls), y, pd.concat([reasons, neither.astype(object)])


def _cases_and_controls(
    levels: pd.Series, case: Sequence[str], control: Sequence[str]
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
            "Say which are the cases with `case`."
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
                "Say which are the controls with `control`; the rest are left out."
            )
    return tuple(cases), tuple(controls)
