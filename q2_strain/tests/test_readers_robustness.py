"""Files as spreadsheets save them, seeded round trips, and a fuzz run of every reader."""

import csv
import gzip
import io
import os
import random
from datetime import datetime

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.readers import stream
from q2_strain.readers.humann import read_humann
from q2_strain.readers.midas import read_midas
from q2_strain.readers.sample_folder import read_humann_folder
from q2_strain.readers.species_folder import read_species_folder
from q2_strain.tables.biom_writer import write_biom
from q2_strain.tests.reading import EXAMPLES, HUMANN, read_text

FUZZED_FILES = int(os.environ.get("STRAIN_FUZZED_FILES", 2000))


def saved(rows, separator="\t", quoting=csv.QUOTE_MINIMAL, ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    return text.getvalue()


def padded(rows):
    width = max(map(len, rows)) + 2
    return [row + [""] * (width - len(row)) for row in rows]


SAVINGS = {
    "commas": lambda rows: saved(rows, ","),
    "semicolons": lambda rows: saved(rows, ";"),
    "quoted": lambda rows: saved(rows, ",", csv.QUOTE_ALL),
    "crlf": lambda rows: saved(rows, ending="\r\n"),
    "cr": lambda rows: saved(rows, ending="\r"),
    "bom": lambda rows: "\ufeff" + saved(rows),
    "no-last-newline": lambda rows: saved(rows)[:-1],
    "empty-rows": lambda rows: saved([[], *rows[:2], [""] * 4, *rows[2:], [], []]),
    "title": lambda rows: saved([["Table 1, revised"], [], *rows]),
    "padded": lambda rows: saved(padded([["Table 1, revised"], [], *rows]), ","),
    "spaces": lambda rows: saved([[f" {cell} " for cell in row] for row in rows]),
    "gzip": lambda rows: gzip.compress(saved(rows).encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("example", EXAMPLES)
def test_however_saved_a_file_gives_the_clean_result(tmp_path, example, saving):
    reader, text = EXAMPLES[example]
    rows = list(csv.reader(io.StringIO(text), delimiter="," if example == "roary" else "\t"))
    pd.testing.assert_frame_equal(
        read_text(reader, tmp_path, SAVINGS[saving](rows)), read_text(reader, tmp_path, text)
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_table_is_read_back_exactly(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(stream, "CHUNK_CHARACTERS", rng.choice([1, 300, 10**6]))
    density, zero = rng.choice([0, 0.1, 0.9, 1]), rng.choice(["0", "0", "0.0"])

    def cell():
        spelling = rng.choice(["{!r}", "{:.10f}", "{:g}", "{:.0f}", "{:.17E}"])
        return spelling.format(10 ** rng.uniform(-20, 20)) if rng.random() < density else zero

    samples = [f"s{i}" for i in range(rng.randint(1, 30))]
    ids = [f"{i}{''.join(rng.choices('0 ,;#~|é' + chr(34), k=5))}|s__x" for i in range(50)]
    cells = [[cell() for _ in samples] for _ in ids]
    rows = [["# Gene Family", *samples], *([i, *row] for i, row in zip(ids, cells, strict=True))]
    table = read_text(read_humann, tmp_path, saved(rows, rng.choice("\t,;")))
    assert (list(table.index), list(table.columns)) == (ids, samples)
    assert table.to_numpy().tolist() == [[float(text) for text in row] for row in cells]


PIECES = [
    *(bytes([byte]) for byte in b'\t\n\r",;|#0-.e /{\x00\xff'),
    *(b"NA", b"TRUE", b"1e999", b"s__", b"|t__", b"id", b"#q2:types", b"\xef\xbb\xbf", b"\xc2\x85"),
]


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        new = rng.choice([b"", rng.choice(PIECES), rng.randbytes(1), content[other : other + 30]])
        content[at : at + rng.choice([0, 1, 1, 3, 12, 60])] = new
    return bytes(content)


def read_as_folder(path):
    return read_species_folder(path.parent)


BIOM_JSON = biom.Table(np.eye(2), ["a", "a|s__x"], ["s", "t"]).to_json(
    "test", creation_date=datetime(2020, 1, 1)
)
FUZZED = {
    **{name: (reader, text.encode()) for name, (reader, text) in EXAMPLES.items()},
    "gzip": (read_humann, gzip.compress(HUMANN.encode(), mtime=0)),
    "json": (read_humann, BIOM_JSON.encode()),
    "folder": (read_as_folder, HUMANN.encode()),
    "samples": (
        lambda path: read_humann_folder(path.parent),
        b"# Gene Family\ta\nG|s__x\t1\nH\t2\n",
    ),
    "midas": (lambda path: read_midas(path.parent), b"gene_id\ta\tb\nx\t1.1\t0.9\ny\t0.1\t1\n"),
}


@pytest.mark.parametrize("example", FUZZED)
def test_fuzzed_files_end_in_a_result_or_a_value_error(tmp_path, example):
    reader, content = FUZZED[example]
    (path := tmp_path / "in" / "s__x.tsv").parent.mkdir()
    for seed in range(FUZZED_FILES):
        path.write_bytes(mutated(content, random.Random(seed)))
        try:
            result = reader(path)
            chunks = [] if example == "sheet" else list(result.checked_rows())
        except ValueError as error:
            # Our own messages are sentences; a library's would tell the user nothing.
            assert type(error) is ValueError and str(error).endswith((".", ".)")), seed
            continue
        if example == "sheet":
            assert qiime2.Metadata(result).id_count == len(result), seed
        else:
            write_biom(tmp_path / "t.biom", result.sample_ids, chunks, compress=False)
            assert all(np.isfinite(c.values.data).all() and c.values.min() >= 0 for c in chunks)
