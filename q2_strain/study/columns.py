"""Metadata columns as people write them, read as numbers or as levels."""

import re

import numpy as np
import pandas as pd

from q2_strain.wording import nearest_names, some

_MISSING = {"", "na", "n/a", "nan", "#n/a", "<na>", "null", "missing", "not provided"}
_MISSING |= {"not collected", "not applicable", "restricted access"}
# As a level, "none" (no antibiotics) or "unknown" is an answer. Among numbers it is not.
_MISSING_NUMBER = _MISSING | {"none", "unknown", "nd", "-", ".", "?"}
_NUMBER_LIKE = re.compile(r"[<>~≤≥]?\s*[-+]?\d[\d.,\s]*%?")
MOST_NUMERIC_LEVELS = 6


def read_column(metadata: pd.DataFrame, name: str) -> pd.Series:
    """The column as floats or as text levels, with NaN where a value is missing."""
    if name not in metadata.columns:
        raise ValueError(
            f"The metadata has no column {name!r}. {nearest_names(name, metadata.columns)}"
        )
    column = metadata[name]
    if pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column):
        column = _read_text(column.dropna().astype(str).str.strip()).reindex(metadata.index)
    else:
        column = column.astype(float)
    if column.isna().all():
        raise ValueError(f"Column {name!r} has no values.")
    if is_numeric(column) and np.isinf(column).any():
        raise ValueError(
            f"Column {name!r} is infinite for {some(column.index[np.isinf(column)])}. "
            "Correct those cells, or leave them empty."
        )
    return column


def read_levels(metadata: pd.DataFrame, name: str) -> pd.Series:
    """The column as text levels even if it holds numbers, as for a study, batch or subject."""
    if name in metadata.columns and metadata[name].dtype == object:
        text = metadata[name].dropna().astype(str).str.strip()
        return _levels(text).reindex(metadata.index)
    return as_levels(read_column(metadata, name))


def as_levels(column: pd.Series) -> pd.Series:
    if not is_numeric(column):
        return column
    return column.map(lambda value: f"{value:.15g}", na_action="ignore").astype(object)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind == "f"


def commonest(levels: pd.Series, subjects: pd.Series) -> pd.Series:
    """Each subject's most frequent level; of equals, the first by name."""
    votes = pd.DataFrame({"subject": subjects, "level": levels}).value_counts(sort=False)
    ranked = votes.sort_index().sort_values(ascending=False, kind="stable").reset_index()
    return ranked.drop_duplicates("subject").set_index("subject")["level"].rename(levels.name)


def find_level(levels: pd.Series, wanted: str) -> str:
    """The level of this column that a user's parameter names."""
    known = sorted(levels.dropna().unique())
    if wanted in known:
        return wanted
    number = pd.to_numeric(wanted, errors="coerce")
    if f"{number:.15g}" in known:
        return f"{number:.15g}"
    raise ValueError(
        f"Column {levels.name!r} has no value {wanted!r}. {nearest_names(wanted, known)}"
    )


def _read_text(text: pd.Series) -> pd.Series:
    given = text[~text.str.casefold().isin(_MISSING_NUMBER)]
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    if len(given) and numbers.notna().all():
        # With no missing-value word to explain it, the metadata declared these to be levels.
        return numbers if len(given) < len(text) else _levels(text)
    number_like = given[given.str.fullmatch(_NUMBER_LIKE)]
    if number_like.nunique() > MOST_NUMERIC_LEVELS and 2 * len(number_like) > len(given):
        stray = given[numbers.isna()]
        raise ValueError(
            f"Column {text.name!r} holds numbers, but also {some(stray.unique())} "
            f"(first for {stray.index[0]!r}). Write plain numbers with a decimal point, "
            "and leave missing ones empty."
        )
    return _levels(text)


def _levels(text: pd.Series) -> pd.Series:
    levels = text[~text.str.casefold().isin(_MISSING)].astype(object)
    known = sorted(levels.unique())
    if (text == "NA").any() and known and all(re.fullmatch("[A-Z]{2}", level) for level in known):
        raise ValueError(
            f"In column {text.name!r}, 'NA' may be a missing value or a code like {some(known)}. "
            "Leave missing cells empty, or spell the code out."
        )
    spelling: dict[str, str] = {}
    for level in known:
        other = spelling.setdefault(" ".join(level.casefold().split()), level)
        if other != level:
            raise ValueError(
                f"Column {text.name!r} has both {other!r} and {level!r}, which is ambiguous. "
                "Spell each level one way."
            )
    return levels
