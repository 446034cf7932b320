"""MetaPhlAn 2, 3 and 4 profiles, single or merged, as one row of proportions a species."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from q2_strain.readers.cells import split
from q2_strain.readers.files import SAMPLE_BYTES, TABLE_SUFFIX, open_text
from q2_strain.readers.matrix import abundance, feature_id, read_matrix
from q2_strain.readers.stream import TableStream, checked_sample_ids, turned
from q2_strain.readers.text import TextTable, open_table
from q2_strain.tables.biom_writer import Rows

_FIRST_COLUMN = ("#clade_name", "clade_name", "id", "# taxonomy")
_NOT_SAMPLES = {"ncbi_tax_id", "clade_taxid", "additional_species"}
_SAMPLE_ROW = "#sampleid"
_UNNAMED_SAMPLE = re.compile(r"Metaphlan\d?_Analysis")
_SPECIES = re.compile(r"(?P<species>(?:.*[|;])?s__[^|;]+)(?:[|;]t__(?P<strain>[^|;]+))?")
_MAX_PERCENT = 101


def read_metaphlan(path: Path) -> TableStream:
    clades = open_clades(path)
    samples = checked_sample_ids(clades.sample_ids, strip_suffix=True)
    return species_of(replace(clades, sample_ids=samples))


def open_clades(path: Path, sample_bytes: int = SAMPLE_BYTES) -> TableStream:
    """The percentages of every rank, under the samples' names as written."""
    table = open_table(open_text(path, sample_bytes), _FIRST_COLUMN)
    if any(_SPECIES.fullmatch(name) and "|" in name for name in table.header[1:]):
        return turned(table.header[1:], read_matrix(table), strip_suffix=False)
    columns, samples = _sample_columns(table)
    return TableStream(samples, partial(_read_clades, table, columns))


def _read_clades(table: TextTable, columns: list[int]) -> Iterator[Rows]:
    first_line: dict[str, int] = {}
    rows = []
    for number, line in table.lines():
        cells = split(line, table.separator)
        if cells[0].startswith("#"):
            continue
        if len(cells) > columns[-1]:
            cells += [""] * (len(table.header) - len(cells))
        clade = feature_id(number, table.fit(number, cells)[0])
        if first_line.setdefault(clade, number) != number:
            raise ValueError(
                f"The clade {clade!r} is repeated, on lines {first_line[clade]} and {number}. "
                "Put the profiles in a folder, and import it as StrainMetaphlanFolderFormat."
            )
        values = [
            abundance(number, clade, table.header[i], cells[i], table.decimal_commas)
            for i in columns
        ]
        rows.append(np.array(values))
    if rows:
        yield Rows(list(first_line), sparse.csr_array(np.array(rows)))


def species_of(clades: TableStream) -> TableStream:
    """One row of proportions for each species, with its SGBs."""
    totals: dict[str, sparse.csr_array] = {}
    strains: dict[str, dict[str, sparse.csr_array]] = {}
    for chunk in clades.read():
        for position, clade in enumerate(chunk.ids):
            if found := _SPECIES.fullmatch(clade):
                row = chunk.values[position : position + 1]
                of_species = strains.setdefault(found["species"], {})
                if found["strain"]:
                    of_species[found["strain"]] = row
                else:
                    totals[clade] = row
    if not strains:
        raise ValueError(
            "No row is a species, as in 'k__Bacteria|...|s__Escherichia_coli'. "
            "Import MetaPhlAn's profile with all taxonomic levels."
        )
    # A table cut down to its SGB rows has no species totals.
    percent = sparse.vstack(
        [totals[name] if name in totals else sum(parts.values()) for name, parts in strains.items()]
    )
    _refuse_other_units(percent.sum(axis=0), clades.sample_ids)
    sgbs = [
        ",".join(s for s in parts if s.startswith(("SGB", "EUK"))) for parts in strains.values()
    ]
    rows = Rows(list(strains), percent / 100, {"sgb": sgbs})
    return replace(clades, read=lambda: iter([rows]))


def _sample_columns(table: TextTable) -> tuple[list[int], list[str]]:
    names = [name.lower() for name in table.header]
    if "relative_abundance" in names:
        columns = [names.index("relative_abundance")]
        stated = [row[1] for row in table.preamble if row[1:] and row[0].lower() == _SAMPLE_ROW]
        samples = stated[:1] or ["Metaphlan_Analysis"]
    else:
        columns = [i for i, name in enumerate(names) if i and name not in _NOT_SAMPLES]
        samples = [table.header[i] for i in columns]
    if len(samples) == 1 and _UNNAMED_SAMPLE.fullmatch(samples[0]):
        samples = [re.sub(rf"(?<=.){TABLE_SUFFIX}$", "", table.file.path.name)]
    return columns, checked_sample_ids(samples)


def _refuse_other_units(sums: np.ndarray, samples: list[str]) -> None:
    if sums.max() > _MAX_PERCENT:
        raise ValueError(
            f"The species of sample {samples[sums.argmax()]!r} sum to {sums.max():g}, so they are "
            "not percentages. Import MetaPhlAn's relative abundances, not its read counts."
        )
