"""Joining the results of partitions, as if their species had been fitted in one run."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from q2_strain.data.results import Result, ResultFolder
from q2_strain.data.spool import attachments_in
from q2_strain.models.species_loop import stack_rows
from q2_strain.tables.table import ROWS
from q2_strain.wording import some

_MAY_DIFFER = ("species", "independent", "ordered")  # `outcome` shows what `ordered` did


def collate(parts: Sequence[ResultFolder]) -> Result:
    """The tables, stacked in the order of species. What spans species is left to the model."""
    _refuse_unlike(parts)
    names = dict.fromkeys(name for part in parts for name in part.run["columns"])
    tables = {name: _stack([p.table(name) for p in parts if p.has(name)]) for name in names}
    species = tables["species"]["species"]
    if species.duplicated().any():
        raise ValueError(f"{some(species[species.duplicated()])} is in more than one of the parts.")
    attachments = {k: v for part in parts for k, v in attachments_in(part.path).items()}
    oldest = min(part.run["fitted_in_version"] for part in parts)
    run = parts[0].record | {"dropped": _dropped(parts), "fitted_in_version": oldest}
    return Result(tables, run, attachments)


def _refuse_unlike(parts: Sequence[ResultFolder]) -> None:
    def how_made(part: ResultFolder) -> dict[str, Any]:
        shared = {key: part.run.get(key) for key in ("action", "outcome", "design", "samples")}
        return shared | {k: v for k, v in part.run["settings"].items() if k not in _MAY_DIFFER}

    first = how_made(parts[0])
    for other in map(how_made, parts[1:]):
        if unlike := sorted(k for k in first.keys() | other if first.get(k) != other.get(k)):
            raise ValueError(f"The parts were not made alike: they differ in {some(unlike)}.")


def _stack(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    if "species" not in pieces[0]:
        return stack_rows(pieces).drop_duplicates(ignore_index=True)
    # The widest piece sets the order of columns.
    stacked = stack_rows(sorted(pieces, key=lambda piece: -piece.shape[1]))
    return stacked.sort_values("species", kind="stable", ignore_index=True)


def _dropped(parts: Sequence[ResultFolder]) -> list[dict]:
    """Every part has all of the samples, but only its own rows."""
    rows: Counter[str] = Counter()
    for part in parts:
        rows.update({e["reason"]: e["count"] for e in part.run["dropped"] if e["what"] == ROWS})
    others = [entry for entry in parts[0].run["dropped"] if entry["what"] != ROWS]
    return others + [{"what": ROWS, "count": n, "reason": why} for why, n in sorted(rows.items())]
