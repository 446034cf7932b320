"""Simulated inputs for usage examples."""

import importlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qiime2


@contextmanager
def _example_files(kind: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        importlib.import_module(f"q2_strain.simulate.{kind}").write_example(Path(folder))
        yield Path(folder)


def example_artifact(
    use: Any, name: str, kind: str, file: str, semantic_type: str, file_format: str | None = None
) -> Any:
    """A usage variable for one of the files that `simulate.<kind>` writes, imported."""

    def factory() -> qiime2.Artifact:
        with _example_files(kind) as folder:
            return qiime2.Artifact.import_data(semantic_type, str(folder / file), file_format)

    return use.init_artifact(name, factory)


def example_metadata(use: Any, name: str, kind: str, file: str = "metadata.tsv") -> Any:
    def factory() -> qiime2.Metadata:
        with _example_files(kind) as folder:
            return qiime2.Metadata.load(str(folder / file))

    return use.init_metadata(name, factory)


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
