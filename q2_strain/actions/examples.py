"""Simulated inputs for usage examples."""

import importlib
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import qiime2


@cache
def _example_files(kind: str) -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    importlib.import_module(f"q2_strain.simulate.{kind}").write_example(Path(folder.name))
    return folder


def _example_file(kind: str, file: str) -> str:
    return str(Path(_example_files(kind).name) / file)


def example_artifact(
    use: Any, name: str, kind: str, file: str, semantic_type: str, file_format: str | None = None
) -> Any:
    """A usage variable for one of the files that `simulate.<kind>` writes, imported."""

    def factory() -> qiime2.Artifact:
        return qiime2.Artifact.import_data(semantic_type, _example_file(kind, file), file_format)

    return use.init_artifact(name, factory)


def example_metadata(use: Any, name: str, kind: str, file: str = "metadata.tsv") -> Any:
    def factory() -> qiime2.Metadata:
        return qiime2.Metadata.load(_example_file(kind, file))

    return use.init_metadata(name, factory)


def example_gene_parts(use: Any) -> Any:
    """The gene table as a collection. Galaxy's tests cannot take one from an earlier action."""

    def factory() -> qiime2.ResultCollection:
        path = _example_file("genes", "genefamilies.tsv")
        table = qiime2.Artifact.import_data("FeatureTable[Frequency]", path, "StrainHumannFormat")
        return qiime2.ResultCollection({"part1": table})

    return use.init_artifact_collection("tables", factory)


def example_genes(use: Any) -> Any:
    """The simulated cohort's gene table."""
    return example_artifact(
        use, "table", "genes", "genefamilies.tsv", "FeatureTable[Frequency]", "StrainHumannFormat"
    )


def run_example(use: Any, action: str, outputs: list[str], **inputs: Any) -> Any:
    """Run one of this plugin's actions. Each output's variable takes the output's name."""
    return use.action(
        use.UsageAction("strain", action),
        use.UsageInputs(**inputs),
        use.UsageOutputNames(**{name: name for name in outputs}),
    )
