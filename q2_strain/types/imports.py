"""The formats for `qiime tools import --input-format`, and their transformers."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import qiime2
from q2_types.feature_table import BIOMV210Format
from q2_types.metadata import ImmutableMetadataFormat
from qiime2.plugin import Plugin, ValidationError, model

from q2_strain.wording import NO_ZEROS

if TYPE_CHECKING:
    from q2_strain.readers.stream import TableStream
    from q2_strain.tables.biom_writer import Rows


class BadFileError(ValidationError, ValueError):
    """The CLI prints a ValidationError without a traceback; our callers expect a ValueError."""


@contextmanager
def _as_validation_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadFileError(str(error)) from None


class _Table:
    path: Path
    holds_genes = True

    def stream(self) -> "TableStream":
        raise NotImplementedError

    def _validate_(self, level: str) -> None:
        # The transformer checks every cell as it reads. Doing so here too would double the import.
        with _as_validation_error():
            for _ in islice(self.stream().checked_rows(), 1 if level == "min" else 2):
                pass

    def to_biom(self) -> BIOMV210Format:
        from q2_strain.tables.biom_writer import write_biom

        result = BIOMV210Format()
        with _as_validation_error():
            table = self.stream()
            write_biom(str(result), table.sample_ids, self._telling_the_user(table))
        return result

    def _telling_the_user(self, table: "TableStream") -> Iterator["Rows"]:
        has_zeros = False
        for rows in table.checked_rows():
            has_zeros = has_zeros or rows.values.count_nonzero() < len(rows.ids) * len(
                table.sample_ids
            )
            yield rows
        lacks_zeros = self.holds_genes and len(table.sample_ids) > 1 and not has_zeros
        for note in (*table.notes, *[NO_ZEROS] * lacks_zeros):
            print(note, file=sys.stderr)


class StrainHumannFormat(_Table, model.BinaryFileFormat):
    """A stratified table from HUMAnN 2, 3 or 4: text, compressed text or BIOM."""

    def stream(self) -> "TableStream":
        from q2_strain.readers.humann import read_humann

        return read_humann(Path(str(self)))


class StrainMetaphlanFormat(_Table, model.BinaryFileFormat):
    """A single or merged profile from MetaPhlAn 2, 3 or 4."""

    holds_genes = False

    def stream(self) -> "TableStream":
        from q2_strain.readers.metaphlan import read_metaphlan

        return read_metaphlan(Path(str(self)))


class StrainPangenomeFormat(_Table, model.BinaryFileFormat):
    """Gene presence from Roary, Panaroo, PPanGGOLiN, PIRATE, PanPhlAn or anvi'o."""

    def stream(self) -> "TableStream":
        from q2_strain.readers.pangenome import read_pangenome

        return read_pangenome(Path(str(self)))


class StrainSpeciesTableFormat(model.BinaryFileFormat):
    """Any file in a folder of tables."""

    def _validate_(self, level: str) -> None:
        """The folder checks its files, since they must also agree with each other."""


def _any_files() -> model.FileCollection:
    files = model.FileCollection(r".+", format=StrainSpeciesTableFormat)
    files.set_path_maker(lambda self, name: f"{name}.tsv")
    return files


class StrainSpeciesFolderFormat(_Table, model.DirectoryFormat):
    """A folder with a table of abundances or of gene presence for each species."""

    tables = _any_files()

    def stream(self) -> "TableStream":
        from q2_strain.readers.species_folder import read_species_folder

        return read_species_folder(Path(str(self)))


class StrainMidasFormat(_Table, model.DirectoryFormat):
    """The folder of gene matrices that MIDAS 1, 2 or 3 merged."""

    tables = _any_files()

    def stream(self) -> "TableStream":
        from q2_strain.readers.midas import read_midas

        return read_midas(Path(str(self)))


class _SampleFolder(_Table):
    def _validate_(self, level: str) -> None:
        """Not even a first row is known until every file is read, which the transformer does."""


class StrainHumannFolderFormat(_SampleFolder, model.DirectoryFormat):
    """A folder with HUMAnN's gene families for each sample."""

    tables = _any_files()

    def stream(self) -> "TableStream":
        from q2_strain.readers.sample_folder import GENES, read_humann_folder

        return read_humann_folder(Path(str(self)), GENES)


class StrainPathwayFolderFormat(_SampleFolder, model.DirectoryFormat):
    """A folder with HUMAnN's pathway abundances for each sample."""

    holds_genes = False
    tables = _any_files()

    def stream(self) -> "TableStream":
        from q2_strain.readers.sample_folder import PATHWAYS, read_humann_folder

        return read_humann_folder(Path(str(self)), PATHWAYS)


class StrainMetaphlanFolderFormat(_SampleFolder, model.DirectoryFormat):
    """A folder with MetaPhlAn's profile for each sample."""

    holds_genes = False
    tables = _any_files()

    def stream(self) -> "TableStream":
        from q2_strain.readers.sample_folder import read_metaphlan_folder

        return read_metaphlan_folder(Path(str(self)))


class StrainSheetFormat(model.BinaryFileFormat):
    """A CSV, TSV or Excel sheet of samples or genomes, whatever its id column is called."""

    def _validate_(self, level: str) -> None:
        self.to_metadata()

    def to_metadata(self) -> qiime2.Metadata:
        from q2_strain.readers.sheet import read_sheet

        with _as_validation_error():
            return qiime2.Metadata(read_sheet(Path(str(self))))


_TABLE_FORMATS = (
    StrainHumannFormat,
    StrainHumannFolderFormat,
    StrainPathwayFolderFormat,
    StrainMetaphlanFormat,
    StrainMetaphlanFolderFormat,
    StrainPangenomeFormat,
    StrainSpeciesFolderFormat,
    StrainMidasFormat,
)


def _transformer_from(table_format: type[_Table]) -> Callable[[_Table], BIOMV210Format]:
    def table_to_biom(files: _Table) -> BIOMV210Format:
        return files.to_biom()

    # The framework reads from the annotation what a transformer takes.
    table_to_biom.__annotations__["files"] = table_format
    return table_to_biom


def sheet_to_metadata_file(file: StrainSheetFormat) -> ImmutableMetadataFormat:
    result = ImmutableMetadataFormat()
    file.to_metadata().save(str(result))
    return result


def register(plugin: Plugin) -> None:
    plugin.register_formats(*_TABLE_FORMATS, StrainSpeciesTableFormat, StrainSheetFormat)
    for transformer in (*map(_transformer_from, _TABLE_FORMATS), sheet_to_metadata_file):
        plugin.register_transformer(transformer)
