"""How each species' samples are related: one tree, a folder of trees, or a distance matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.trees.folder import SpeciesTree, TreeFolder
from q2_strain.trees.newick import read_newick

MAX_MATRIX_SAMPLES = 10_000


@dataclass(frozen=True)
class Distances:
    names: tuple[str, ...]
    matrix: np.ndarray


@dataclass(frozen=True)
class Phylogenies:
    readers: Mapping[str, Callable[[], SpeciesTree | Distances]]  # by species
    skipped_files: Mapping[str, str] = field(default_factory=dict)
    skipped_species: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_folder(cls, path: Path) -> "Phylogenies":
        folder = TreeFolder(path)
        readers = {species: partial(folder.read, species) for species in folder.files}
        return cls(readers, folder.skipped_files, folder.skipped_species)

    @classmethod
    def from_newick(cls, path: Path) -> "Phylogenies":
        return cls(
            {SOLE_SPECIES: lambda: SpeciesTree(SOLE_SPECIES, read_newick(path, "the tree's file"))}
        )

    @classmethod
    def from_distances(cls, path: Path) -> "Phylogenies":
        return cls({SOLE_SPECIES: partial(_read_distances, path)})


def _read_distances(path: Path) -> Distances:
    from skbio import DistanceMatrix

    with path.open(encoding="utf-8") as file:
        size = file.readline().count("\t")
    if size > MAX_MATRIX_SAMPLES:
        raise ValueError(
            f"The distance matrix has {size:,} samples, and the limit is {MAX_MATRIX_SAMPLES:,}. "
            "Filter it, or use a tree."
        )
    matrix = DistanceMatrix.read(str(path), format="lsmat")
    bad = np.argwhere(~np.isfinite(matrix.data) | (matrix.data < 0))
    if len(bad):
        first, second = (matrix.ids[index] for index in bad[0])
        raise ValueError(
            f"The distance from {first!r} to {second!r} is {matrix[first, second]}. "
            "Distances must be finite and not negative."
        )
    return Distances(tuple(matrix.ids), matrix.data)
