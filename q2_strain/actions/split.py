"""The `split-table` and `split-trees` actions."""

from typing import Any

import qiime2
from q2_types.feature_table import (
    BIOMV210Format,
    FeatureTable,
    Frequency,
    PresenceAbsence,
    RelativeFrequency,
)
from qiime2.plugin import Collection, Plugin, TypeMatch

from q2_strain.actions.examples import (
    example_artifact,
    example_gene_parts,
    example_genes,
    run_example,
)
from q2_strain.actions.parameters import SHARED, resolve_threads, signature
from q2_strain.trees.phylogenies import Phylogenies
from q2_strain.types.trees import ANY_TREES, StrainTrees, StrainTreesDirectoryFormat


def split_table(
    table: BIOMV210Format, num_partitions: int = None, threads: int = 1
) -> BIOMV210Format:
    from q2_strain.models.partitions import assign_species, write_partitions
    from q2_strain.tables.table import Table

    whole = Table(str(table))
    groups = assign_species(whole.sizes, num_partitions)
    parts = {f"part{number}": BIOMV210Format() for number in range(1, len(groups) + 1)}
    paths = [part.path for part in parts.values()]
    write_partitions(whole, groups, paths, resolve_threads(threads))
    return parts


def split_trees(
    trees: Phylogenies,
    tables: BIOMV210Format,
    species_names: qiime2.Metadata = None,
) -> StrainTreesDirectoryFormat:
    from q2_strain.models.partitions import write_tree_partitions
    from q2_strain.tables.table import Table

    parts: Any = {key: StrainTreesDirectoryFormat() for key in tables.keys()}  # noqa: SIM118
    write_tree_partitions(
        trees,
        [Table(str(table)).species for table in tables.values()],
        species_names.to_dataframe() if species_names else None,
        [part.path for part in parts.values()],
    )
    return parts


def _table_example(use: Any) -> None:
    run_example(use, "split_table", ["tables"], table=example_genes(use), num_partitions=2)


def _trees_example(use: Any) -> None:
    trees = example_artifact(use, "trees", "genes", "trees", "StrainTrees")
    run_example(use, "split_trees", ["parts"], trees=trees, tables=example_gene_parts(use))


def register(plugin: Plugin) -> None:
    kind = TypeMatch([Frequency, RelativeFrequency, PresenceAbsence])
    table_type, table_help = SHARED["table"]
    plugin.methods.register_function(
        **signature(split_table, table=(FeatureTable[kind], table_help)),
        outputs=[("tables", Collection[FeatureTable[kind]])],
        output_descriptions={
            "tables": "Whole species, each part with every sample. The first also lists the rows "
            "that belong to no species, without their values, so that results count them."
        },
        name="Split a table by species",
        description="Splits a gene table into parts of about equal work, to be fitted apart.",
        examples={"split_table": _table_example},
    )
    plugin.methods.register_function(
        **signature(
            split_trees,
            trees=(ANY_TREES, "A tree for each of some species, or that of a table's only one."),
            tables=(Collection[table_type], "The parts of a table, from split-table."),
        ),
        outputs=[("parts", Collection[StrainTrees])],
        output_descriptions={
            "parts": "Each table's trees, under its species' names. The first also lists the "
            "trees that match no species."
        },
        name="Match trees to the parts of a table",
        description="Matches trees to a table's species by SGB, name or `species_names`.",
        examples={"split_trees": _trees_example},
    )
