"""The result folder: plain TSV tables at full precision, and run.json."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from q2_strain.data.migrations import FORMAT_VERSION, added_columns, migrated
from q2_strain.data.spool import Attachments, with_portable_names
from q2_strain.runtime.full_disk import explain_full_disk

# Spreadsheets run a cell that starts like a formula. One more leading quote keeps it text,
# and reading takes that quote off again.
_FORMULA = r"'*[=+\-@\t\r]"
_KINDS = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


@dataclass(frozen=True)
class Result:
    """`run` holds `action`, `settings`, `dropped`, and for a model `outcome` and `samples`.

    Each entry of `dropped` is {"what": "samples", "count": 3, "reason": "..."}.
    """

    tables: dict[str, pd.DataFrame]  # by file name, without .tsv
    run: dict[str, Any]
    attachments: Attachments = field(default_factory=dict)


class ResultFolder:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)

    @cached_property
    def run(self) -> dict[str, Any]:
        """run.json, as the current format version has it."""
        return migrated(self._stored_run)

    @cached_property
    def _stored_run(self) -> dict[str, Any]:
        return json.loads((self.path / "run.json").read_text(encoding="utf-8"))

    def has(self, name: str) -> bool:
        return name in self.run["columns"]

    def table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The table as it was written: `007` and `NA` stay text, and missing text is ""."""
        if not self.has(name):
            raise ValueError(f"This result has no {name}.tsv. Its species.tsv gives the reasons.")
        path, stored = self.path / f"{name}.tsv", self._stored_run["columns"][name]
        added = added_columns(self._stored_run, name)
        if added.keys().isdisjoint(columns or added):
            return read_tsv(path, stored, columns)
        table = read_tsv(path, stored).assign(**{k: new.values for k, new in added.items()})
        return table[list(columns or table)]

    @property
    def record(self) -> dict[str, Any]:
        """`run`, less what writing a result adds."""
        return {k: v for k, v in self.run.items() if k not in ("columns", "format_version")}

    def load(self) -> Result:
        return Result({name: self.table(name) for name in self.run["columns"]}, self.record)


@explain_full_disk()
def write_result(result: Result, folder: Path) -> None:
    columns = {name: write_tsv(t, folder / f"{name}.tsv") for name, t in result.tables.items()}
    run = {"format_version": FORMAT_VERSION, **result.run, "columns": columns}
    text = json.dumps(run, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
    (folder / "run.json").write_text(text + "\n", encoding="utf-8")
    for name, write in with_portable_names(result.attachments).items():
        (folder / name).parent.mkdir(exist_ok=True)
        write(folder / name)


def write_tsv(table: pd.DataFrame, path: Path) -> dict[str, str]:
    """Returns each column's kind, which `read_tsv` needs."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    def write(arrays: list[Any], texts: list[Any]) -> None:
        quote = _any_match(pa.chunked_array(texts, pa.string()), '["\t\r\n]')
        options = csv.WriteOptions(
            include_header=False, delimiter="\t", quoting_style="needed" if quote else "none"
        )
        csv.write_csv(pa.table(arrays, names=list(kinds)), file, options)

    def as_arrow(values: Any, kind: str) -> Any:
        array = pa.array(values, pa.type_for_alias(kind), from_pandas=True)
        if kind == "string" and _any_match(array, f"^{_FORMULA}"):
            return pc.replace_substring_regex(array, f"^({_FORMULA})", r"'\1")
        return array

    table = table.infer_objects()
    kinds = {name: _kind(column) for name, column in table.items()}
    header = as_arrow(list(kinds), "string")
    arrays = [as_arrow(table[name].to_numpy(), kind) for name, kind in kinds.items()]
    with open(path, "wb") as file:
        write([header.slice(index, 1) for index in range(len(header))], [header])
        write(arrays, [array for array in arrays if array.type == pa.string()])
    return kinds


def read_tsv(
    path: Path, kinds: dict[str, str], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=list(kinds), skip_rows_after_names=1, block_size=1 << 24),
        csv.ParseOptions(delimiter="\t", newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types={name: pa.type_for_alias(kind) for name, kind in kinds.items()},
            include_columns=list(columns or kinds),
        ),
    )
    for index, name in enumerate(table.column_names):
        if kinds[name] == "string" and pc.any(pc.starts_with(table[name], "'")).as_py():
            text = pc.replace_substring_regex(table[name], f"^'({_FORMULA})", r"\1")
            table = table.set_column(index, name, text)
    return table.to_pandas()


def read_known_columns(path: Path, kinds: dict[str, str]) -> pd.DataFrame:
    """A table of ours that has some of these columns, and names them in its first line."""
    with path.open(encoding="utf-8") as file:
        return read_tsv(path, {name: kinds[name] for name in file.readline().split()})


def _any_match(texts: Any, pattern: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _kind(column: pd.Series) -> str:
    if column.dtype == object:
        held = pd.api.types.infer_dtype(column, skipna=True)
        numbers = {"integer": "int64", "floating": "float64", "mixed-integer-float": "float64"}
        return {"boolean": "bool", **numbers}.get(held, "string")
    return _KINDS.get(column.dtype.kind, "string")
