"""The loop over species: threads, progress, and a status for each."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)
from numba.core import event
from threadpoolctl import ThreadpoolController

from q2_strain.data.wording import some
from q2_strain.stats.threads import map_threads

FITTED = "fitted"
SECONDS_BETWEEN_REPORTS = 5
_LIBRARIES = ThreadpoolController()


class Skip(Exception):
    """This species cannot be fitted, for this reason. `summary` joins its row of species.tsv."""

    def __init__(self, reason: str, **summary: Any) -> None:
        super().__init__(reason)
        self.summary = summary


@dataclass(frozen=True)
class SpeciesFit:
    summary: dict[str, Any]  # its row of species.tsv
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # its rows of the other tables


def fit_each_species(
    work: Mapping[str, float], fit: Callable[[str, int], SpeciesFit], threads: int
) -> dict[str, pd.DataFrame]:
    """Call `fit(species, threads)` for each species of `work`, which gives its relative cost.

    Returns the tables, sorted by species, with `species` (status, reason, summary) among them.
    Each gains a `species` column if it has none.
    """
    progress = _Progress(len(work))

    def attempt(species: str, inner_threads: int) -> SpeciesFit:
        try:
            done, status, reason = fit(species, inner_threads), FITTED, ""
        except Skip as skip:
            done, status, reason = SpeciesFit(skip.summary), "skipped", str(skip)
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            done, status, reason = SpeciesFit({}), "failed", f"numerical failure: {error}"
        progress.advance()
        row = {"species": species, "status": status, "reason": reason} | done.summary
        return SpeciesFit(row, done.tables)

    # A species with a large share of the work gets all threads; the rest get one each.
    largest_first = sorted(work, key=work.__getitem__, reverse=True)
    share = sum(work.values()) / (2 * threads)
    large = [species for species in largest_first if work[species] > share]
    small = largest_first[len(large) :]
    with _LIBRARIES.limit(limits=1), event.install_listener("numba:compile", _CompileNotice()):
        fits = [attempt(species, threads) for species in large]
        fits += map_threads(lambda species: attempt(species, 1), small, threads)
    return _stack(sorted(fits, key=lambda done: done.summary["species"]))


def species_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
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


def _stack(fits: list[SpeciesFit]) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {}
    for done in fits:
        for name, table in done.tables.items():
            if "species" not in table:
                table.insert(0, "species", done.summary["species"])
            parts.setdefault(name, []).append(table)
    tables = {
        name: pd.concat([t for t in pieces if len(t)] or pieces[:1], ignore_index=True)
        for name, pieces in parts.items()
    }
    return {"species": species_table(done.summary for done in fits)} | tables


class _Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._reported = total, count(1), time.monotonic()

    def advance(self) -> None:
        done = next(self._done)
        if self._total > 1 and time.monotonic() - self._reported > SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            print(f"{done:,} of {self._total:,} species done", file=sys.stderr, flush=True)


class _CompileNotice(event.Listener):
    _said = False

    def on_start(self, _: event.Event) -> None:
        if not self._said:
            self._said = True
            print("Compiling for this machine. This happens once.", file=sys.stderr, flush=True)

    def on_end(self, _: event.Event) -> None:
        """Nothing to add."""
