"""The five result types. Each is a result folder that must hold its own main table."""

import json

import pandas as pd
import qiime2
from q2_types.feature_data import FeatureData
from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, SemanticType, ValidationError, model

from q2_strain.data.migrations import FORMAT_VERSION
from q2_strain.data.results import Result, ResultFolder, write_result

StrainCoverage = SemanticType("StrainCoverage", variant_of=SampleData.field["type"])
StrainGeneEffects = SemanticType("StrainGeneEffects", variant_of=FeatureData.field["type"])
StrainPathwayEffects = SemanticType("StrainPathwayEffects", variant_of=FeatureData.field["type"])
StrainEnrichment = SemanticType("StrainEnrichment", variant_of=FeatureData.field["type"])
StrainLineageFit = SemanticType("StrainLineageFit")


class StrainRunFormat(model.TextFileFormat):
    def _validate_(self, level: str) -> None:
        try:
            run = json.loads(self.path.read_text(encoding="utf-8"))
            version, _ = run["format_version"], run["columns"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValidationError(f"run.json is not a q2-strain record: {error!r}") from None
        if version not in range(1, FORMAT_VERSION + 1):
            raise ValidationError(
                f"This result has format version {version}, and this q2-strain reads up to "
                f"version {FORMAT_VERSION}. Update q2-strain."
            )


class StrainResultFileFormat(model.BinaryFileFormat):
    def _validate_(self, level: str) -> None:
        """Tables are checked by their folder, against the columns that run.json gives."""


def _check(folder: model.DirectoryFormat, level: str) -> None:
    result = ResultFolder(folder.path)
    for name in dict.fromkeys(["species", *result.run["columns"]]):
        if not result.has(name) or not (folder.path / f"{name}.tsv").is_file():
            raise ValidationError(f"{name}.tsv is missing.")
    columns = result.run["columns"].get(folder.main_table, ())
    lacking = sorted(set(folder.main_columns) - set(columns))
    if lacking and (result.table("species", ["status"])["status"] == "fitted").any():
        raise ValidationError(f"{folder.main_table}.tsv is missing, or lacks {lacking}.")
    if level == "max":
        try:
            result.load()
        except ValueError as error:
            raise ValidationError(f"A table does not have its recorded columns: {error}") from None


def _folder_format(name: str, main_table: str, *main_columns: str) -> type:
    """The first of `main_columns` identifies a row."""
    # Fields bind to the class that declares them, so a shared base class would not do.
    members = {
        "run": model.File("run.json", format=StrainRunFormat),
        "files": model.FileCollection(r"(?!run\.json$).+", format=StrainResultFileFormat),
        "main_table": main_table,
        "main_columns": main_columns,
        "_validate_": _check,
        "__module__": __name__,
    }
    members["files"].set_path_maker(lambda self, name: name)  # type: ignore[attr-defined]
    return type(model.DirectoryFormat)(name, (model.DirectoryFormat,), members)


StrainCoverageDirFmt = _folder_format(
    "StrainCoverageDirFmt", "samples", "sample_id", "species", "well_covered"
)
StrainGeneEffectsDirFmt = _folder_format("StrainGeneEffectsDirFmt", "genes", "feature_id", "call")
StrainPathwayEffectsDirFmt = _folder_format(
    "StrainPathwayEffectsDirFmt", "pathways", "feature_id", "hit"
)
StrainEnrichmentDirFmt = _folder_format(
    "StrainEnrichmentDirFmt", "genes", "feature_id", "statistic"
)
StrainLineageFitDirFmt = _folder_format("StrainLineageFitDirFmt", "species", "species", "status")

_TYPES = [
    (SampleData[StrainCoverage], StrainCoverageDirFmt, "Which samples cover each species well."),
    (FeatureData[StrainGeneEffects], StrainGeneEffectsDirFmt, "Each gene's effect on an outcome."),
    (FeatureData[StrainPathwayEffects], StrainPathwayEffectsDirFmt, "Each pathway's effect."),
    (FeatureData[StrainEnrichment], StrainEnrichmentDirFmt, "Each gene's enrichment in genomes."),
    (StrainLineageFit, StrainLineageFitDirFmt, "Each species' phylogenetic mixed model."),
]


def _as_metadata(table: pd.DataFrame, id_column: str) -> qiime2.Metadata:
    if id_column == "sample_id":
        table = table.pivot(index="sample_id", columns="species", values="well_covered")
        table = table.eq(True).rename_axis(columns=None)
    else:
        table = table.set_index(id_column)

    def convert(column: pd.Series) -> pd.Series:
        if column.dtype.kind in "fi":
            return column.replace([float("inf"), float("-inf")], float("nan"))
        text = column.map(str, na_action="ignore")
        return text.astype(object).where(text.notna() & (text != ""))

    columns = {name: convert(column) for name, column in table.items()}
    return qiime2.Metadata(pd.DataFrame(columns).rename_axis("id"))


def _register_views(plugin: Plugin, folder_format: type) -> None:
    def write(result: Result) -> folder_format:  # type: ignore[valid-type]
        folder = folder_format()
        write_result(result, folder.path)
        return folder

    def as_folder(folder: folder_format) -> ResultFolder:  # type: ignore[valid-type]
        return ResultFolder(str(folder))

    def as_frame(folder: folder_format) -> pd.DataFrame:  # type: ignore[valid-type]
        return as_folder(folder).table(folder_format.main_table)  # type: ignore[attr-defined]

    def as_metadata(folder: folder_format) -> qiime2.Metadata:  # type: ignore[valid-type]
        return _as_metadata(as_frame(folder), folder_format.main_columns[0])  # type: ignore[attr-defined]

    for transformer in (write, as_folder, as_frame, as_metadata):
        plugin.register_transformer(transformer)


def register(plugin: Plugin) -> None:
    plugin.register_semantic_types(
        StrainCoverage, StrainGeneEffects, StrainPathwayEffects, StrainEnrichment, StrainLineageFit
    )
    plugin.register_formats(StrainRunFormat, StrainResultFileFormat)
    for semantic_type, folder_format, description in _TYPES:
        plugin.register_formats(folder_format)
        plugin.register_artifact_class(semantic_type, folder_format, description=description)
        _register_views(plugin, folder_format)
