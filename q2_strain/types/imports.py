"""The formats for `qiime tools import --input-format`, and their transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import qiime2
from q2_types.feature_table import BIOMV210Format
from q2_types.metadata import ImmutableMetadataFormat
from qiime2.plugin import Plugin, ValidationError, model

if TYPE_CHECKING:
    from q2_strain.data.readers.stream import TableStream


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

    def stream(self) -> "TableStream":
        raise NotImplementedError

    def _validate_(self, level: str) -> None:
        # The transformer checks every cell as it reads. Doing so here too would double the import.
        with _as_validation_error():
            for _ in islice(self.stream().checked_rows(), 1 if level == "min" else 2):
                pass

    def to_biom(self) -> BIOMV210Format:
        from q2_strain.data.biom_writer import write_biom

        result = BIOMV210Format()
        with _as_validation_error():
            table = self.stream()
            write_biom(str(result), table.sample_ids, table.checked_rows())
        return result


class StrainHumannFormat(_Table, model.BinaryFileFormat):
    """A stratified table from HUMAnN 2, 3 or 4: text, gzipped text or BIOM."""

    def stream(self) -> "TableStream":
        from q2_strain.data.readers.humann import read_humann

        return read_humann(Path(str(self)))


class StrainMetaphlanFormat(_Table, model.BinaryFileFormat):
    """A single or merged profile from MetaPhlAn 2, 3 or 4."""

    def stream(self) -> "TableStream":
        from q2_strain.data.readers.metaphlan import read_metaphlan

        return read_metaphlan(Path(str(self)))


class StrainPangenomeFormat(_Table, model.BinaryFileFormat):
    """Gene presence from Roary, Panaroo, PPanGGOLiN, PanPhlAn or anvi'o."""

    def stream(self) -> "TableStream":
        from q2_strain.data.readers.pangenome import read_pangenome

        return read_pangenome(Path(str(self)))


class StrainSpeciesTableFormat(model.BinaryFileFormat):
    """One species' table in a StrainSpeciesFolderFormat."""

    def _validate_(self, level: str) -> None:
        """The folder checks its files, since they must also agree with each other."""


class StrainSpeciesFolderFormat(_Table, model.DirectoryFormat):
    """A folder with a table of abundances or of gene presence for each species."""

    tables = model.FileCollection(r".+", format=StrainSpeciesTableFormat)

    @tables.set_path_maker
    def table_path(self, species: str) -> str:
        return f"{species}.tsv"

    def stream(self) -> "TableStream":
        from q2_strain.data.readers.species_folder import read_species_folder

        return read_species_folder(Path(str(self)))


class StrainSheetFormat(model.BinaryFileFormat):
    """A CSV or TSV sheet of samples or genomes, whatever its id column is called."""

    def _validate_(self, level: str) -> None:
        self.to_metadata()

    def to_metadata(self) -> qiime2.Metadata:
        from q2_strain.data.readers.sheet import read_sheet

        with _as_validation_error():
            return qiime2.Metadata(read_sheet(Path(str(self))))


def humann_to_biom(file: StrainHumannFormat) -> BIOMV210Format:
    return file.to_biom()


def metaphlan_to_biom(file: StrainMetaphlanFormat) -> BIOMV210Format:
    return file.to_biom()


def pangenome_to_biom(file: StrainPangenomeFormat) -> BIOMV210Format:
    return file.to_biom()


def species_folder_to_biom(folder: StrainSpeciesFolderFormat) -> BIOMV210Format:
    return folder.to_biom()


def sheet_to_metadata_file(file: StrainSheetFormat) -> ImmutableMetadataFormat:
    result = ImmutableMetadataFormat()
    file.to_metadata().save(str(result))
    return result


def register(plugin: Plugin) -> None:
    plugin.register_formats(
        StrainHumannFormat,
        StrainMetaphlanFormat,
        StrainPangenomeFormat,
        StrainSpeciesTableFormat,
        StrainSpeciesFolderFormat,
        StrainSheetFormat,
    )
    for transformer in (
        humann_to_biom,
        metaphlan_to_biom,
        pangenome_to_biom,
        species_folder_to_biom,
        sheet_to_metadata_file,
    ):
        plugin.register_transformer(transformer)
