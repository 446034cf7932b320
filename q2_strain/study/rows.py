"""What holds a row for each sample or genome, whichever model it is for."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

Taken = TypeVar("Taken", bound="ByRow")


class ByRow:
    """For a dataclass whose series and frames share one index, but for those in `WHOLE`."""

    WHOLE: ClassVar[tuple[str, ...]] = ()

    def take(self: Taken, rows: np.ndarray) -> Taken:
        """These rows, by position or by a mask."""
        return replace(self, **{name: part.iloc[rows] for name, part in self._by_row().items()})  # type: ignore[type-var]

    def _by_row(self) -> dict[str, Any]:
        parts = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in self.WHOLE}  # type: ignore[arg-type]
        return {name: p for name, p in parts.items() if isinstance(p, pd.Series | pd.DataFrame)}


def not_selected(ids: pd.Index, selected: Iterable[str] | None) -> pd.Series:
    """The reason to leave out each id that the user's condition does not select."""
    others = ids[:0] if selected is None else ids.difference(list(selected))
    return pd.Series("not selected by `where`", index=others, dtype=object)


def with_lacking(unusable: pd.Series, needed: Iterable[pd.Series | None]) -> pd.Series:
    """The reasons in `unusable`, and one for each further id that lacks a needed value."""
    for column in needed:
        if column is not None:
            lacking = column.index[column.isna()].difference(unusable.index)
            reason = pd.Series(f"no value for {column.name!r}", index=lacking, dtype=object)
            unusable = pd.concat([unusable, reason])
    return unusable


def counted(reasons: pd.Series, what: str) -> list[dict]:
    """As entries for a result's `dropped`."""
    return [
        {"what": what, "count": int(count), "reason": reason}
        for reason, count in sorted(reasons.value_counts().items())
    ]
