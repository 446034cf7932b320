"""The values behind each pathway's figure, in one file a species so that none is held long."""

from pathlib import Path

import numpy as np
import pandas as pd

from q2_strain.data.draws import draws_file_name
from q2_strain.data.pathway_join import SpeciesPathways
from q2_strain.data.results import read_tsv, write_tsv

MOST_SAMPLES_PER_GROUP = 500
_KINDS = {
    "pathway": "string",
    "sample_id": "string",
    "case": "bool",
    "log10_species": "float64",
    "log10_pathway": "float64",
}


def write_points(
    folder: Path, species: str, data: SpeciesPathways, case: np.ndarray, rng: np.random.Generator
) -> None:
    """More samples than a figure can show are thinned at random within each group."""
    groups = (np.flatnonzero(members) for members in (case, ~case))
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
    path = _path(folder, species)
    path.parent.mkdir(exist_ok=True)
    write_tsv(pd.DataFrame(dict(zip(_KINDS, values, strict=True))), path)


def read_points(folder: Path, species: str) -> pd.DataFrame:
    return read_tsv(_path(folder, species), _KINDS)


def _path(folder: Path, species: str) -> Path:
    return (folder / "points" / draws_file_name(species)).with_suffix(".tsv")
