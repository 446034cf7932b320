"""The `analyze` pipeline, which only composes other actions."""

from functools import partial
from typing import Any

from q2_types.feature_data import FeatureData
from q2_types.feature_table import BIOMV210Format
from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, Visualization

from q2_strain.actions.analysis import analysis_of
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, example_metadata, run_example
from q2_strain.actions.parameters import ALPHA, MIN_PREVALENCE, RANDOM_SEED, signature
from q2_strain.actions.steps import pipeline_steps
from q2_strain.types.results import StrainCoverage, StrainGeneEffects, StrainLineageFit
from q2_strain.types.trees import ANY_TREES


def analyze(  # type: ignore[no-untyped-def]  # older frameworks refuse a pipeline's annotations
    ctx,
    table,
    metadata,
    outcome,
    trees=None,
    case=None,
    control=None,
    covariates=None,
    group=None,
    subject=None,
    species_names=None,
    min_prevalence=MIN_PREVALENCE,
    adjust_depth=True,
    alpha=ALPHA,
    trim_pattern=None,
    num_partitions=None,
    random_seed=RANDOM_SEED,
    threads=1,
    independent=False,
    where=None,
    levels=None,
    ordered=False,
):
    columns = {"outcome": outcome, "case": case, "control": control, "covariates": covariates}
    columns |= {"group": group, "subject": subject, "where": where}
    columns |= {"levels": levels, "ordered": ordered}
    n_parts = _check_and_count_parts(
        table, metadata, columns, trim_pattern, adjust_depth, num_partitions
    )
    each = {"allow_empty": True, "threads": threads}
    model = {"metadata": metadata, "trim_pattern": trim_pattern, "adjust_depth": adjust_depth}
    model |= columns | {"independent": independent, "threads": threads}

    # One part needs neither splitting nor joining, each of which costs a step of provenance.
    is_split = n_parts > 1
    with pipeline_steps(ctx) as action:
        tables, given = {"part1": table}, None
        if is_split:
            (tables,) = action("split_table")(table, num_partitions, threads=threads)
        if trees is not None:
            (given,) = action("split_trees")(trees, tables, species_names)
        coverages, effects, fits = [], [], []
        for number, (key, part) in enumerate(tables.items(), 1):
            step = partial(action, note=f"for part {number} of {n_parts}" if is_split else "")
            (coverage,) = step("call_coverage")(part, allow_empty=is_split, threads=threads)
            genes = {"table": part, "coverage": coverage, "min_prevalence": min_prevalence}
            known = None if given is None else given[key]
            (built,) = step("gene_trees")(known=known, adjust_depth=adjust_depth, **genes, **each)
            coverages.append(coverage)
            (tested,) = step("gene_glm_part")(alpha=alpha, allow_empty=is_split, **genes, **model)
            effects.append(tested)
            fits.append(step("pglmm")(built, random_seed=random_seed, allow_empty=True, **model)[0])

        if is_split:
            coverages = action("collate_coverage")(coverages)
            effects = action("collate_effects")(effects)
            fits = action("collate_fits")(fits, allow_empty=True)
        results = coverages[0], effects[0], fits[0]
        return *results, action("plot_cohort")(*results)[0]


def _check_and_count_parts(
    artifact: Any,
    metadata: Any,
    columns: dict,
    trim_pattern: str | None,
    adjust_depth: bool,
    num_partitions: int | None,
) -> int:
    """Make the models' own checks now, so that a mistyped column does not wait for the split."""
    from q2_strain.models.genes.table_checks import check_limits, require_depth, require_zeros
    from q2_strain.models.partitions import assign_species
    from q2_strain.tables.table import Table

    table = Table(str(artifact.view(BIOMV210Format)))
    check_limits(table)
    require_zeros(table)
    if adjust_depth:
        require_depth(table)
    analysis = analysis_of(metadata, columns)
    analysis.match(table.sample_ids, trim_pattern, "the table")
    return len(assign_species(table.sizes, num_partitions))


def example(use: Any) -> None:
    run_example(
        use,
        "analyze",
        ["coverage", "effects", "fit", "report"],
        table=example_genes(use),
        metadata=example_metadata(use, "metadata", "genes"),
        outcome="status",
        covariates=["age", "sex"],
    ).report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    trees_help = (
        "StrainPhlAn's trees, or one Phylogeny for a table of one species. A species without one "
        "gets a tree from its gene content."
    )
    plugin.pipelines.register_function(
        **signature(analyze, trees=(ANY_TREES, trees_help)),
        outputs=[
            ("coverage", SampleData[StrainCoverage]),
            ("effects", FeatureData[StrainGeneEffects]),
            ("fit", StrainLineageFit),
            ("report", Visualization),
        ],
        output_descriptions={
            "coverage": "Which samples cover each species well.",
            "effects": "Each gene's effect, tests and call.",
            "fit": "Each species' lineage effect.",
            "report": "What was found and skipped, with each species' figures.",
        },
        name="Find the genes and lineages that go with an outcome",
        description=(
            "For every species of a cohort: calls coverage, tests each gene, takes or builds a "
            "tree, and fits the phylogenetic mixed model. Then writes one report."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"analyze": example},
    )
