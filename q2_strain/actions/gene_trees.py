"""The `gene-trees` action."""

from pathlib import Path
from typing import Any

from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Bool, Plugin

from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, run_example
from q2_strain.actions.parameters import MIN_PREVALENCE, resolve_threads, signature
from q2_strain.data.results import ResultFolder
from q2_strain.types.trees import StrainTrees, StrainTreesDirectoryFormat


def gene_trees(
    table: BIOMV210Format,
    coverage: ResultFolder = None,
    known: StrainTreesDirectoryFormat = None,
    species: list[str] = None,
    min_prevalence: float = MIN_PREVALENCE,
    adjust_depth: bool = True,
    allow_empty: bool = False,
    threads: int = 1,
) -> StrainTreesDirectoryFormat:
    from q2_strain.models.genes import trees as model
    from q2_strain.models.genes.table_checks import require_zeros
    from q2_strain.models.species_loop import require_any_fitted
    from q2_strain.tables.table import Table
    from q2_strain.trees.folder import TreeFolder

    source = Table(str(table))
    if not known and not allow_empty:
        require_zeros(source)
    built = model.gene_trees(
        source,
        coverage,
        known=TreeFolder(Path(str(known))) if known else None,
        species=species,
        min_prevalence=min_prevalence,
        adjust_depth=adjust_depth,
        threads=resolve_threads(threads),
    )
    if not allow_empty:
        require_any_fitted(built.species)
    folder = StrainTreesDirectoryFormat()
    built.write(folder.path)
    return folder


def example(use: Any) -> Any:
    (trees,) = run_example(use, "gene_trees", ["trees"], table=example_genes(use))
    trees.assert_output_type("StrainTrees")
    return trees


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(
            gene_trees,
            known=(
                StrainTrees,
                "Trees to keep, under the table's species names. Only the other species get one "
                "from gene content.",
            ),
            adjust_depth=(
                Bool,
                "Store each tip's sequencing depth, for pglmm to adjust for. A tree from gene "
                "content partly reflects depth, which can otherwise pass for a lineage effect.",
            ),
        ),
        outputs=[("trees", StrainTrees)],
        output_descriptions={"trees": "A tree for each species, or the reason that it has none."},
        name="Build a tree for each species from gene content",
        description=(
            "Joins the samples that cover a species well by neighbour joining, on the leading "
            "principal components of their variable genes. The trees are ready for pglmm, and "
            "export as Newick files."
        ),
        citations=cite("ghazi2025anpan", "saitou1987"),
        examples={"gene_trees": example},
    )
