"""The values behind each pathway's figure, in one file a species so that none is held long."""

from pathlib import Path

import numpy as np
import pandas as pd

from q2_strain.data.results import read_known_columns, write_tsv
from q2_strain.data.spool import Spool, species_file
from q2_strain.models.pathways.join import SpeciesPathways
from q2_strain.study.analysis import Analysis

MOST_SAMPLES_PER_GROUP = 500
_KINDS = {
    "pathway": "string",
    "sample_id": "string",
    "case": "bool",
    "log10_species": "float64",
    "log10_pathway": "float64",
}
_BY_DESIGN = {"level": "float64", "subject": "string"}


def write_points(
    spool: Spool, species: str, data: SpeciesPathways, analysis: Analysis, rng: np.random.Generator
) -> None:
    """More samples than a figure can show are thinned at random within each group."""
    y = analysis.y.to_numpy()
    case, groups = y > 0, (np.flatnonzero(y == level) for level in np.unique(y)[::-1])
    shown = np.sort(np.concatenate([rng.permutation(g)[:MOST_SAMPLES_PER_GROUP] for g in groups]))
    rows, columns = np.nonzero(data.abundances[:, shown])
    samples = shown[columns]
    values = [
        data.pathways[rows],
        data.sample_ids[samples],
        case[samples],
        np.log10(data.species_abundance[samples]),
        np.log10(data.abundances[rows, samples]),
    ]
    path = spool.path("points", species, ".tsv")
    points = pd.DataFrame(dict(zip(_KINDS, values, strict=True)))
    if not analysis.outcome.is_binary:
        points["level"] = y[samples]
    if analysis.subject is not None:
        points["subject"] = analysis.subject.to_numpy()[samples]
    write_tsv(points, path)


def read_points(folder: Path, species: str) -> pd.DataFrame:
    return read_known_columns(species_file(folder / "points", species, ".tsv"), _KINDS | _BY_DESIGN)
