"""Splitting a table, and its trees, by species."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.runtime.threads import map_threads
from q2_strain.tables.biom_writer import Rows, write_biom
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.tables.species_names import match_species
from q2_strain.tables.table import Table
from q2_strain.trees.folder import SpeciesTree, write_tree_folder
from q2_strain.trees.phylogenies import Phylogenies
from q2_strain.wording import some

CELLS_PER_PARTITION = 16_000_000
# A species' tree model takes about as long as this many cells of its gene model.
CELLS_PER_SPECIES = 2_000_000


def assign_species(sizes: Mapping[str, int], count: int | None) -> list[list[str]]:
    """At most `count` groups of about equal work, given each species' non-zero cells."""
    count = min(count or 1 + sum(sizes.values()) // CELLS_PER_PARTITION, len(sizes))
    groups: list[list[str]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for species in sorted(sizes, key=lambda name: (-sizes[name], name)):
        load, lightest = loads[0]
        groups[lightest].append(species)
        heapq.heapreplace(loads, (load + sizes[species] + CELLS_PER_SPECIES, lightest))
    return [sorted(group) for group in groups]


def write_partitions(
    table: Table, groups: Sequence[Sequence[str]], paths: Sequence[Path], threads: int
) -> None:
    """The first also lists the rows of no species, without values, so that results count them."""

    def chunks(part: int) -> Iterator[Rows]:
        for name in groups[part]:
            block = table.block(name, threads)
            yield Rows(block.feature_ids, block.values, table.annotations_of(block.rows))
        if part == 0 and table.strata.skipped:
            others = np.delete(table.feature_ids, np.concatenate(list(table.strata.rows.values())))
            yield Rows(others, sparse.csr_array((len(others), len(table.sample_ids))))

    def write(part: int) -> None:
        write_biom(paths[part], table.sample_ids, chunks(part), compress=False)

    map_threads(write, range(len(groups)), threads)


def write_tree_partitions(
    trees: Phylogenies,
    groups: Sequence[Sequence[str]],
    species_names: pd.DataFrame | None,
    paths: Sequence[Path],
) -> None:
    """Each group's trees, under the table's names. The first group lists the trees left over."""
    names = sorted(name for group in groups for name in group)
    match = match_species(names, list(trees.readers), species_names, source="the trees")
    claimants: dict[str, list[str]] = {}
    for name, tree in match.matches.items():
        claimants.setdefault(tree, []).append(name)
    is_unnamed = list(trees.readers) == [SOLE_SPECIES]
    if is_unnamed and len(names) > 1 and not claimants:
        raise ValueError(
            f"A single tree needs a table of one species, but this one has {some(names)}. Put the "
            "tree in a folder, in a file named for its species, and import that as StrainTrees."
        )
    if len(names) == len(trees.readers) == 1 and (is_unnamed or names == [SOLE_SPECIES]):
        claimants = {next(iter(trees.readers)): names}
    tree_of = {found[0]: tree for tree, found in claimants.items() if len(found) == 1}

    left_over = {file: f"{why}, so not used" for file, why in trees.skipped_files.items()}
    for tree in trees.readers.keys() - tree_of.values():
        fits = f"several species of the table: {some(claimants[tree])}" if tree in claimants else ""
        reason = f"this tree matches {fits or 'no species of the table'}; see species_names"
        left_over[tree if tree not in names else f"{tree} (tree)"] = reason

    def read(species: str) -> SpeciesTree:
        return replace(cast(SpeciesTree, trees.readers[tree_of[species]]()), species=species)

    for index, (group, path) in enumerate(zip(groups, paths, strict=True)):
        given = (read(name) for name in group if name in tree_of)
        lacking = {name: "no tree was given for it" for name in group if name not in tree_of}
        write_tree_folder(
            path, given, lacking | (dict(sorted(left_over.items())) if index == 0 else {})
        )
