"""The `gene-glm` action."""

from typing import Any

import qiime2
from q2_types.feature_data import FeatureData
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Bool, Choices, Plugin, Str

from q2_strain.actions.analysis import analysis_of
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, example_metadata, run_example
from q2_strain.actions.parameters import (
    ALPHA,
    MIN_PREVALENCE,
    resolve_threads,
    settings_of,
    signature,
)
from q2_strain.data.results import Result, ResultFolder
from q2_strain.types.results import StrainGeneEffects

CITED = ("ghazi2025anpan", "firth1993", "benjamini1995")


def gene_glm(
    table: BIOMV210Format,
    metadata: qiime2.Metadata,
    outcome: str,
    coverage: ResultFolder = None,
    case: list[str] = None,
    control: list[str] = None,
    covariates: list[str] = None,
    group: str = None,
    subject: str = None,
    min_prevalence: float = MIN_PREVALENCE,
    predictor: str = "presence",
    adjust_depth: bool = True,
    adjust_lineage: bool = True,
    all_terms: bool = False,
    alpha: float = ALPHA,
    trim_pattern: str = None,
    allow_empty: bool = False,
    threads: int = 1,
    independent: bool = False,
    where: str = None,
    levels: list[str] = None,
    ordered: bool = False,
) -> Result:
    settings = settings_of(locals())
    from q2_strain.models.genes import glm as model
    from q2_strain.models.genes.source import GeneQuestion, GeneSource
    from q2_strain.models.genes.table_checks import require_zeros
    from q2_strain.models.species_loop import require_any_fitted
    from q2_strain.tables.table import Table

    analysis = analysis_of(metadata, settings)
    source = GeneSource(Table(str(table)), coverage, adjust_depth)
    question = GeneQuestion.of(
        source.table,
        analysis,
        trim_pattern=trim_pattern,
        min_prevalence=min_prevalence,
        adjust_depth=adjust_depth,
        independent=independent,
        predictor=predictor,
    )
    if predictor == "presence" and not allow_empty:
        require_zeros(source.table)
    result = model.gene_glm(
        source,
        question,
        adjust_lineage=adjust_lineage,
        all_terms=all_terms,
        alpha=alpha,
        threads=resolve_threads(threads),
        settings=settings,
    )
    if not allow_empty:
        require_any_fitted(result.tables["species"])
    return result


def example(use: Any) -> Any:
    (effects,) = run_example(
        use,
        "gene_glm",
        ["effects"],
        table=example_genes(use),
        metadata=example_metadata(use, "metadata", "genes"),
        outcome="status",
        covariates=["age", "sex"],
    )
    effects.assert_output_type("FeatureData[StrainGeneEffects]")
    return effects


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(
            gene_glm,
            predictor=(
                Str % Choices("presence", "abundance"),
                "Test whether a gene is present, or its log10 abundance.",
            ),
            adjust_lineage=(
                Bool,
                "Test each gene again under a mixed model for the strains' relatedness, to tell "
                "the hits that are the gene's own from those that only mark a lineage.",
            ),
            all_terms=(Bool, "Also store each gene's estimates for the covariates, in terms.tsv."),
        ),
        outputs=[("effects", FeatureData[StrainGeneEffects])],
        output_descriptions={"effects": "Each gene's effect, tests and call."},
        name="Test each gene of each species against an outcome",
        description=(
            "Fits outcome ~ covariates + depth + gene for every variable gene, in the samples "
            "that cover its species well: logistic for a binary outcome, with Firth's penalty "
            "where counts are small, and linear for a continuous one. False discovery rates are "
            "controlled across all species, and within each."
        ),
        citations=cite(*CITED),
        examples={"gene_glm": example},
    )
