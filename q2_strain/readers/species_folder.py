"""A folder with a table for each species, in any layout."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from q2_strain.readers import midas
from q2_strain.readers.biom_file import is_biom
from q2_strain.readers.files import TABLE_SUFFIX, open_text, visible_files
from q2_strain.readers.humann import read_abundances
from q2_strain.readers.pangenome import read_genes
from q2_strain.readers.species_tables import SpeciesTable, join_species
from q2_strain.readers.stream import TableStream
from q2_strain.readers.text import open_table

_CONTENTS = r"genefamilies|pathabundance|gene_presence_absence|PIRATE\.gene_families(?:\.ordered)?"
_FILE_NAME = re.compile(
    rf"(?:filtered_)?(?P<species>.+?)(?:[._-](?:{_CONTENTS}))?{TABLE_SUFFIX}",
    re.IGNORECASE | re.DOTALL,
)
_UNNAMED = re.compile(f"{_CONTENTS}|matrix")


def read_species_folder(folder: Path) -> TableStream:
    paths = visible_files(folder)
    if any(map(midas.is_matrix, paths)):
        return midas.read_midas(folder)
    tables = [
        SpeciesTable(str(path.relative_to(folder)), _species_of_file(path), partial(_open, path))
        for path in paths
    ]
    return join_species(tables, "(Every file of the folder must be a species' table.)")


def _open(path: Path) -> TableStream:
    if is_biom(path):
        return read_abundances(path)
    table = open_table(open_text(path))
    if midas.holds_copy_numbers(table):
        note = (
            f"Read as MIDAS's copy numbers, so a gene is absent under {midas.MIN_COPY}. "
            f"If they are not, change the heading {table.header[0]!r}."
        )
        return replace(midas.read_species({"copynum": path}), notes=(note,))
    return read_genes(table, is_presence=False, strip_suffix=True)


def _species_of_file(path: Path) -> str:
    found = _FILE_NAME.fullmatch(path.name)
    name = found["species"] if found else path.name
    # Roary and its kin write the same file names into a folder for each species.
    return path.parent.name if _UNNAMED.fullmatch(name) else name
