"""HUMAnN 2, 3 and 4 tables, as text or BIOM. Every row is kept, under its id as written."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from q2_strain.readers.biom_file import is_biom, read_biom
from q2_strain.readers.files import SAMPLE_BYTES, open_text
from q2_strain.readers.matrix import read_matrix
from q2_strain.readers.stream import TableStream, checked_sample_ids, is_stratified, turned
from q2_strain.readers.text import open_table
from q2_strain.tables.biom_writer import Rows

_FIRST_COLUMN = ("# gene family", "# pathway", "#otu id")


def read_humann(path: Path) -> TableStream:
    return require_strata(read_abundances(path))


def read_abundances(path: Path) -> TableStream:
    """A table in HUMAnN's layout, stratified or not."""
    table = open_abundances(path)
    return replace(table, sample_ids=checked_sample_ids(table.sample_ids, strip_suffix=True))


def open_abundances(path: Path, sample_bytes: int = SAMPLE_BYTES) -> TableStream:
    """The same, with the columns' names as written."""
    if is_biom(path):
        columns, read = read_biom(path)
    else:
        table = open_table(open_text(path, sample_bytes), _FIRST_COLUMN)
        columns, read = table.header[1:], partial(read_matrix, table)
    if is_stratified(columns):
        return turned(columns, read(), strip_suffix=False)
    return TableStream(checked_sample_ids(columns), read)


def require_strata(table: TableStream) -> TableStream:
    def read() -> Iterator[Rows]:
        example, stratified = None, False
        for rows in table.read():
            example = rows.ids[-1]
            if example.startswith("k__"):
                raise ValueError(
                    f"Ids such as {example[:80]!r} are taxa. "
                    "Import a MetaPhlAn table as StrainMetaphlanFormat."
                )
            stratified = stratified or any("|" in name for name in rows.ids)
            yield rows
        if example is not None and not stratified:
            raise ValueError(
                "No row is stratified by species, as in 'UniRef90_A|g__X.s__X_y'; ids look like "
                f"{example[:80]!r}. Import HUMAnN's stratified table. For tables that each hold "
                "one species, put them in a folder and use StrainSpeciesFolderFormat."
            )

    return replace(table, read=read)
