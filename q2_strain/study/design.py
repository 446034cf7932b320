"""The design matrix."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_strain.study.columns import is_numeric

INTERCEPT = "(intercept)"
ALIAS_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Design:
    x: np.ndarray  # samples × terms, of full rank, in the columns' own units; the intercept first
    terms: tuple[str, ...]  # `age`, or `sex[male]` for a level against its reference
    sources: tuple[str, ...]  # the column behind each term
    dropped: dict[str, str]  # terms left out, each with "constant" or "aliased"

    @property
    def note(self) -> str:
        return "; ".join(f"{term} dropped as {why}" for term, why in self.dropped.items())


def build_design(columns: pd.DataFrame, references: Mapping[str, str] | None = None) -> Design:
    """Code complete columns. A reference level is the first by name, unless `references` says.

    A term that the earlier ones already span is dropped.
    """
    n = len(columns)
    kept, terms, sources = [np.ones(n)], [INTERCEPT], [INTERCEPT]
    basis = np.full((n, 1), 1 / np.sqrt(n))
    dropped = {}
    for name, column in columns.items():
        if column.nunique() < 2:
            dropped[name] = "constant"
            continue
        for term, values in _terms(column, (references or {}).get(name)).items():
            centred = values - values.mean()
            rest = centred - basis @ (basis.T @ centred)
            rest -= basis @ (basis.T @ rest)
            if np.linalg.norm(rest) <= ALIAS_TOLERANCE * np.linalg.norm(centred):
                dropped[term] = "aliased"
                continue
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(values)
            terms.append(term)
            sources.append(name)
    return Design(np.column_stack(kept), tuple(terms), tuple(sources), dropped)


def count_terms(columns: pd.DataFrame) -> dict[str, int]:
    """How many terms each column would take, without building them."""
    return {name: 1 if is_numeric(c) else c.nunique() - 1 for name, c in columns.items()}


def _terms(column: pd.Series, reference: str | None) -> dict[str, np.ndarray]:
    values = column.to_numpy()
    if is_numeric(column):
        return {column.name: values}
    levels = sorted(set(values))
    levels.remove(reference if reference in levels else levels[0])
    return {f"{column.name}[{level}]": (values == level).astype(float) for level in levels}
