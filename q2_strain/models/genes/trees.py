"""A tree from gene content for each species."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.genes.coverage import Coverage
from q2_strain.models.genes.source import rarest_count, variable_genes
from q2_strain.models.genes.table_checks import check_limits
from q2_strain.models.species_loop import FITTED, Skip, SpeciesFit, fit_each_species
from q2_strain.stats.genes.trees import gene_tree
from q2_strain.study.depth import depth_terms
from q2_strain.tables.table import Table
from q2_strain.trees.folder import SpeciesTree, TreeFolder, write_tree_folder
from q2_strain.trees.tree import Tree

FEWEST_TIPS = 4
FEWEST_TIPS_TO_REMOVE_DEPTH = 20
MOST_TIPS = 20_000  # their distances take 1.6 GB


@dataclass(frozen=True)
class GeneTrees:
    trees: list[SpeciesTree]  # sorted by species; perhaps none
    species: pd.DataFrame  # the status and reason of each species asked for

    def write(self, folder: Path) -> None:
        skipped = self.species[self.species["status"] != FITTED]
        reasons = dict(zip(skipped["species"], skipped["reason"], strict=True))
        write_tree_folder(folder, self.trees, reasons)


def gene_trees(
    table: Table,
    coverage: ResultFolder | None,
    *,
    known: TreeFolder | None = None,
    species: list[str] | None = None,
    min_prevalence: float,
    adjust_depth: bool = True,
    threads: int = 1,
) -> GeneTrees:
    """Every species of `known` stays, and those with a tree there keep it."""
    work = {name: table.sizes[name] for name in table.select(species)}
    check_limits(table)
    coverage_calls = Coverage(table, coverage, adjust_depth)
    rarest = rarest_count(min_prevalence, len(table.sample_ids))
    # Samples and genes go by id, so that the table's order cannot break a tie.
    by_id = np.argsort(table.sample_ids)
    trees: dict[str, SpeciesTree] = {}

    def build(name: str) -> SpeciesFit:
        if known and name in known.files:
            trees[name] = known.read(name)
            if not trees[name].has_outdated_depths or name not in work:
                return SpeciesFit({})
            del trees[name]
        if known and name not in work:
            raise Skip(known.skipped_species[name])
        block = table.block(name, threads)
        calls = coverage_calls.of(block, threads)
        covered = by_id[calls.well_covered[by_id]]
        _check_tips(len(covered))
        carriage = block.presence(covered, threads)
        kept = variable_genes(carriage, rarest)
        if not len(kept):
            raise Skip("no gene passes the prevalence filter in its well-covered samples")
        carriage = carriage[kept[np.argsort(block.feature_ids[kept])]]
        del block

        tips, depths = table.sample_ids[covered].tolist(), None
        if adjust_depth and (depths := calls.depths(covered)) is not None:
            depths.index = tips
        beside = None
        if depths is not None and len(tips) >= FEWEST_TIPS_TO_REMOVE_DEPTH:
            beside = depth_terms(depths).to_numpy()
        tree = Tree.from_parents(*gene_tree(carriage, threads, beside), tips)
        trees[name] = SpeciesTree(name, tree, depths, "gene content")
        return SpeciesFit({})

    others = dict.fromkeys([*known.files, *known.skipped_species], 0) if known else {}
    tables = fit_each_species(others | work, build, threads)
    return GeneTrees([trees[name] for name in sorted(trees)], tables["species"])


def _check_tips(count: int) -> None:
    if count < FEWEST_TIPS:
        raise Skip(f"too few well-covered samples: {count}, and {FEWEST_TIPS} are needed")
    if count > MOST_TIPS:
        raise Skip(
            f"{count:,} well-covered samples, and the limit for a tree is {MOST_TIPS:,}; "
            "filter the table's samples first"
        )
