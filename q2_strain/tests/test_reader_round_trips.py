"""Random tables and sheets, written as R, pandas and Excel write them, are read back equal."""

import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from q2_strain.readers.humann import read_humann
from q2_strain.readers.pangenome import read_pangenome
from q2_strain.readers.sheet import read_sheet
from q2_strain.study.matching import match_samples
from q2_strain.tests.reading import read_frame

EXAMPLES = settings(
    max_examples=int(os.environ.get("STRAIN_ROUND_TRIPS", 150)),
    deadline=None,
    derandomize=True,
    database=None,
)


def make_names(name):
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def by_r(separator, decimal=".", *, is_csv=True, row_numbers=False):
    """`write.csv` and `write.csv2`, or else `write.table`."""

    def cell(value):
        if isinstance(value, str):
            return '"' + value.replace('"', '""' if is_csv else '\\"') + '"'
        if isinstance(value, bool):
            return str(value).upper()
        return "NA" if pd.isna(value) else f"{value:.15g}".replace(".", decimal)

    def write(frame, path):
        if row_numbers:
            frame = frame.reset_index().rename(lambda row: str(row + 1))
        rows = [[""] * is_csv + list(frame.columns), *frame.astype(object).itertuples()]
        text = "".join(separator.join(map(cell, row)) + "\n" for row in rows)
        path.write_text(text, encoding="utf-8")

    return write


def by_excel(separator, encoding, decimal=".", title=None):
    def write(frame, path):
        text = frame.to_csv(sep=separator, decimal=decimal, lineterminator="\r\n")
        above = f'"{title}"{separator * frame.shape[1]}\r\n' if title else ""
        path.write_bytes((above + text).encode(encoding))

    return write


def as_workbook(frame, path):
    with path.open("wb") as file:
        frame.to_excel(file, engine="openpyxl", startrow=1)


WRITERS = {
    "write.csv": by_r(","),
    "write.csv, numbered": by_r(",", row_numbers=True),
    "write.csv2": by_r(";", ","),
    "write.table": by_r(" ", is_csv=False),
    "write.table, tabs": by_r("\t", is_csv=False),
    "write.table, numbered": by_r("\t", is_csv=False, row_numbers=True),
    "to_csv": lambda frame, path: frame.to_csv(path),
    "to_csv, unnamed": lambda frame, path: frame.rename_axis(None).to_csv(path, sep="\t"),
    "to_csv, numbered": lambda frame, path: frame.reset_index().to_csv(path),
    "to_csv, xz": lambda frame, path: frame.to_csv(path, compression="xz"),
    "CSV": by_excel(",", "cp1252"),
    "CSV UTF-8": by_excel(",", "utf-8-sig", title="Table S1, revised"),
    "CSV, German": by_excel(";", "cp1252", ","),
    "Unicode text": by_excel("\t", "utf-16"),
    "xlsx": as_workbook,
}
writers = st.sampled_from(sorted(WRITERS))
texts = st.builds(
    "{}{}{}".format,
    st.sampled_from("abS012é"),
    st.text("abS012 ,;#_.~'\"é-", max_size=4),
    st.sampled_from(["", *"abS012"]),
).map(str.strip)
numbers = st.one_of(st.just(0), st.integers(0, 5000), st.integers(0, 10**7).map(lambda n: n / 1000))


@st.composite
def frames(draw, heading, rows, columns, cell_kinds):
    ids = draw(st.lists(rows, min_size=2, max_size=6, unique=True))
    names = draw(st.lists(columns, min_size=1, max_size=4, unique=True))
    cells = {
        name: draw(st.lists(draw(cell_kinds), min_size=len(ids), max_size=len(ids)))
        for name in names
    }
    return pd.DataFrame(cells, pd.Index(ids, name=heading))


def read_back(reader, writer, frame):
    """What was read, or None if it was refused at a cell that could mean either of two numbers."""
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[writer](frame, Path(folder) / "table.xlsx")
        try:
            return read_frame(reader, Path(folder) / "table.xlsx")
        except ValueError as error:
            assert re.search(r"column .*\d,\d{3}\b.*decimal point", str(error)), error
            return None


def assert_equal(found, frame):
    if found is not None:
        pd.testing.assert_frame_equal(found, frame, check_names=False, check_dtype=False)


@EXAMPLES
@given(frames("# Gene Family", texts.map("{}|s__x".format), texts, st.just(numbers)), writers)
def test_abundances(frame, writer):
    assert_equal(read_back(read_humann, writer, frame), frame)


@EXAMPLES
@given(
    frames("Gene", texts, texts, st.just(st.booleans())),
    st.sampled_from([(False, True), (0, 1), ("no", "yes"), ("-", "locus_{}")]),
    writers,
)
def test_presence(frame, spelling, writer):
    absent, present = spelling
    tags = iter(range(frame.size))

    def spell(cell):
        return (
            (present.format(next(tags)) if isinstance(present, str) else present)
            if cell
            else absent
        )

    found = read_back(read_pangenome, writer, frame.map(spell))
    assert_equal(found.drop(columns="species"), frame * 1.0)


measures = st.one_of(numbers.map(float), st.just(np.nan))
labels = texts.map("x{}".format)


@EXAMPLES
@given(frames("sample_id", texts, labels, st.sampled_from([measures, labels])), writers)
def test_sheets(frame, writer):
    frame.iloc[0] = frame.iloc[0].fillna(0.5)
    found = read_back(read_sheet, writer, frame)
    assert_equal(None if found is None else found.drop(columns="column_1", errors="ignore"), frame)


@EXAMPLES
@given(st.lists(texts, min_size=1, max_size=6, unique_by=make_names))
def test_ids_that_r_mangled_all_match_or_are_refused(ids):
    try:
        matched = match_samples(["G", *map(make_names, ids)], ["G", *ids])
    except ValueError as error:
        assert any(repr(make_names(id_)) in str(error) for id_ in ids)
    else:
        assert len(matched.ids) == 1 + len(ids)
