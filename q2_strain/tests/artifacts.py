"""Real artifacts and metadata, from small frames and files."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2

from q2_strain.data.results import ResultFolder
from q2_strain.tables.biom_writer import Rows, write_biom


def table_artifact(frame, kind="Frequency", **annotations):
    """`frame` is features × samples."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.biom"
        rows = Rows(list(frame.index), frame.to_numpy(dtype=float), annotations)
        write_biom(path, list(frame.columns), [rows], compress=False)
        return qiime2.Artifact.import_data(f"FeatureTable[{kind}]", str(path), "BIOMV210Format")


def presence_artifact(carriage, samples):
    """One species, whose genes are g00000, g00001, …"""
    genes = [f"g{number:05}" for number in range(len(carriage))]
    return table_artifact(pd.DataFrame(np.asarray(carriage), genes, samples), "PresenceAbsence")


def tree_artifact(newick):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tree.nwk"
        path.write_text(newick, encoding="utf-8")
        return qiime2.Artifact.import_data("Phylogeny[Unrooted]", str(path), "NewickFormat")


def pathway_tables(humann, metaphlan):
    load = qiime2.Artifact.import_data
    return (
        load("FeatureTable[Frequency]", str(humann), "StrainHumannFormat"),
        load("FeatureTable[RelativeFrequency]", str(metaphlan), "StrainMetaphlanFormat"),
    )


def as_metadata(frame):
    return qiime2.Metadata(frame.rename_axis("id"))


def tables_of(artifact):
    return artifact.view(ResultFolder).load().tables


def run_of(artifact):
    return artifact.view(ResultFolder).run
