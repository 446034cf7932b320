"""The loop over species: threads, progress, and a status for each."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

from q2_strain.runtime.full_disk import explain_full_disk
from q2_strain.runtime.progress import Progress, announce_compiling
from q2_strain.runtime.threads import map_threads
from q2_strain.wording import some

FITTED = "fitted"
_LIBRARIES = ThreadpoolController()
announce_compiling()


class Skip(Exception):
    """This species cannot be fitted, for this reason. `summary` joins its row of species.tsv."""

    def __init__(self, reason: str, **summary: Any) -> None:
        super().__init__(reason)
        self.summary = summary


@contextmanager
def if_skipped(summary: Mapping[str, Any]) -> Iterator[None]:
    """A `Skip` from inside reports this summary: what was known of the species before it."""
    try:
        yield
    except Skip as skip:
        raise Skip(str(skip), **summary) from None


@dataclass(frozen=True)
class SpeciesFit:
    summary: dict[str, Any]  # its row of species.tsv
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # its rows of the other tables


def fit_each_species(
    work: Mapping[str, float], fit: Callable[[str], SpeciesFit], threads: int
) -> dict[str, pd.DataFrame]:
    """Call `fit` for each species of `work`, which gives its relative cost.

    Returns the tables, sorted by species, with `species` (status, reason, summary) among them.
    Each gains a `species` column if it has none.
    """
    progress = Progress(len(work))

    def attempt(species: str) -> SpeciesFit:
        try:
            done, status, reason = fit(species), FITTED, ""
        except Skip as skip:
            done, status, reason = SpeciesFit(skip.summary), "skipped", str(skip)
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            done, status, reason = SpeciesFit({}), "failed", f"numerical failure: {error}"
        progress.advance()
        row = {"species": species, "status": status, "reason": reason} | done.summary
        return SpeciesFit(row, done.tables)

    largest_first = sorted(work, key=work.__getitem__, reverse=True)
    with explain_full_disk(), _LIBRARIES.limit(limits=1):
        fits = map_threads(attempt, largest_first, threads)
    return _stack(sorted(fits, key=lambda done: done.summary["species"]))


def _species_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows that may lack some columns, laid out as the fullest one is."""
    rows = list(rows)
    fullest_first = sorted(rows, key=len, reverse=True)
    names = [name for row in fullest_first for name in row] or ["species", "status", "reason"]
    return pd.DataFrame(rows, columns=list(dict.fromkeys(names)))


def require_any_fitted(species: pd.DataFrame) -> None:
    if (species["status"] == FITTED).any():
        return
    reasons = species.groupby("reason")["species"].agg(list)
    lines = [f"  {some(names, 3)}: {reason}" for reason, names in reasons.items()]
    rest = [f"  and {len(lines) - 20:,} more reasons"] if len(lines) > 20 else []
    raise ValueError("\n".join(["No species could be fitted.", *lines[:20], *rest]))


def stack_rows(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    """Empty pieces are left out, as their columns' kinds would count."""
    return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True)


def _stack(fits: list[SpeciesFit]) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {}
    for done in fits:
        for name, table in done.tables.items():
            if "species" not in table:
                table.insert(0, "species", done.summary["species"])
            parts.setdefault(name, []).append(table)
    tables = {name: stack_rows(pieces) for name, pieces in parts.items()}
    return {"species": _species_table(done.summary for done in fits)} | tables
