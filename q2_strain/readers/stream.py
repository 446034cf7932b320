"""What every table reader returns: sample ids, and the rows in chunks."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_strain.readers.text import refuse_repeats, refuse_total
from q2_strain.tables.biom_writer import Rows

CHUNK_CHARACTERS = 1 << 20

_STRATUM = re.compile(r"\|(?:unclassified|[gst]__[^|]*)$")

# R turns the dashes into dots.
_TOOL_SUFFIX = re.compile(
    r"(?<=.)(?:(?:_Abundance(?:[-.]RPKs)?)?[-.](?:CPM|RELAB)|_Abundance(?:[-.]RPKs)?"
    r"|_taxonomic_profile|[._]metaphlan(?:_bugs_list|_profile)?)$"
)
# HUMAnN 4 numbers its outputs, and MetaPhlAn's is the first.
_NUMBERED_SUFFIX = re.compile(r"(?<=.)_1_metaphlan(?:_profile)?$")


@dataclass(frozen=True)
class TableStream:
    """`read` starts again from the first row each time it is called."""

    sample_ids: list[str]
    read: Callable[[], Iterator[Rows]]
    notes: tuple[str, ...] = ()  # what the user should know about the import

    def checked_rows(self) -> Iterator[Rows]:
        """The rows, then an error if there were none or an id came twice."""
        # Hashes take 8 bytes a row, where a set of the ids would take 200.
        hashes = []
        for rows in self.read():
            hashes.append(np.fromiter(map(hash, rows.ids), np.int64, len(rows.ids)))
            yield rows
        if not hashes:
            raise ValueError("The table has a header but no rows.")
        refuse_total(rows.ids[-1])
        ordered = np.sort(np.concatenate(hashes))
        suspects = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(suspects):
            self._refuse_repeated_id(set(suspects[:100].tolist()))

    def _refuse_repeated_id(self, hashes: set[int]) -> None:
        first_row: dict[str, int] = {}
        for row, name in enumerate((name for rows in self.read() for name in rows.ids), 1):
            if hash(name) in hashes and first_row.setdefault(name, row) != row:
                raise ValueError(
                    f"The feature id {name!r} is repeated, in rows {first_row[name]} and {row} "
                    "below the header. Rename or remove one."
                )


def checked_sample_ids(columns: Sequence[str], strip_suffix: bool = False) -> list[str]:
    """Sample ids from column names, if asked without what HUMAnN and MetaPhlAn append."""
    if not columns:
        raise ValueError("The table has no sample columns.")
    if "" in columns:
        raise ValueError(
            f"Sample column {columns.index('') + 1} has no name. Name it, or remove the column."
        )
    if columns[-1].lower() in ("total", "totals", "grand total"):
        raise ValueError(f"The last column, {columns[-1]!r}, looks like a sum. Remove it.")
    ids = without_suffixes(columns) if strip_suffix else list(columns)
    refuse_repeats(ids, "sample id")
    return ids


def without_suffixes(columns: Sequence[str]) -> list[str]:
    """A `_1` that only some columns have is part of their ids, such as a first visit."""
    suffix = _NUMBERED_SUFFIX if all(map(_NUMBERED_SUFFIX.search, columns)) else _TOOL_SUFFIX
    return [suffix.sub("", name) for name in columns]


def turned(features: list[str], chunks: Iterable[Rows], strip_suffix: bool) -> TableStream:
    """A table whose rows are samples, the right way round. It is held in memory."""
    if "" in features:
        raise ValueError(f"Column {features.index('') + 2} has no name. Name it, or remove it.")
    refuse_repeats(features, "feature id")
    parts = list(chunks)
    if not parts:
        raise ValueError("The table has a header but no rows.")
    samples = [name for part in parts for name in part.ids]
    refuse_total(samples[-1])
    rows = Rows(features, sparse.csr_array(sparse.vstack([part.values for part in parts]).T))
    return TableStream(checked_sample_ids(samples, strip_suffix), lambda: iter([rows]))


def batches(lines: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1])
        if size >= CHUNK_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def is_stratified(ids: Iterable[str]) -> bool:
    """Whether any id ends in a species as HUMAnN writes it."""
    return any(map(_STRATUM.search, ids))


def refuse_cells(rows: Rows, samples: Sequence[str], bad: np.ndarray, mend: str) -> None:
    """Raise at the first of the stored values that `bad` marks."""
    if bad.any():
        values, cell = rows.values, bad.argmax()
        row = rows.ids[int(np.searchsorted(values.indptr, cell, side="right")) - 1]
        raise ValueError(
            f"Row {row[:80]!r}, column {samples[values.indices[cell]]!r}, holds "
            f"{values.data[cell]:g}. {mend}"
        )
