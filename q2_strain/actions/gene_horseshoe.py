"""The `gene-horseshoe` action."""

from typing import Any

import qiime2
from q2_types.feature_data import FeatureData
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Float, Int, Plugin, Range

from q2_strain.actions.analysis import analysis_of
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, example_metadata, run_example
from q2_strain.actions.parameters import (
    MIN_PREVALENCE,
    RANDOM_SEED,
    SHARED,
    options_from,
    resolve_threads,
    settings_of,
    signature,
)
from q2_strain.data.results import Result, ResultFolder
from q2_strain.types.results import StrainGeneEffects


def gene_horseshoe(
    table: BIOMV210Format,
    metadata: qiime2.Metadata,
    outcome: str,
    coverage: ResultFolder = None,
    case: list[str] = None,
    control: list[str] = None,
    covariates: list[str] = None,
    group: str = None,
    subject: str = None,
    species: list[str] = None,
    min_prevalence: float = MIN_PREVALENCE,
    adjust_depth: bool = True,
    expected_nonzero: float = 0.01,
    effect_threshold: float = 0.25,
    engine: str = "native",
    chains: int = 4,
    draws: int = 1000,
    max_thinning: int = 64,
    save_draws: bool = False,
    trim_pattern: str = None,
    random_seed: int = RANDOM_SEED,
    threads: int = 1,
    independent: bool = False,
    where: str = None,
) -> Result:
    settings = settings_of(locals())
    from q2_strain.models.genes import horseshoe as model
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
    )
    require_zeros(source.table)
    options = options_from(settings, model.Options)
    result = model.gene_horseshoe(
        source,
        question,
        options,
        species=species,
        threads=resolve_threads(threads),
        settings=settings,
    )
    require_any_fitted(result.tables["species"])
    return result


def example(use: Any) -> Any:
    (effects,) = run_example(
        use,
        "gene_horseshoe",
        ["effects"],
        table=example_genes(use),
        metadata=example_metadata(use, "metadata", "genes"),
        outcome="status",
        covariates=["age", "sex"],
        species=["g__Exemplum.s__Exemplum_genicum"],
    )
    effects.assert_output_type("FeatureData[StrainGeneEffects]")
    return effects


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(
            gene_horseshoe,
            subject=(
                SHARED["subject"][0],
                "A column that names each sample's subject, if subjects were sampled more than "
                "once. Each must have one outcome, and counts once.",
            ),
            expected_nonzero=(
                Float % Range(1e-6, 1),
                "The share of genes expected to have an effect, before the data are seen.",
            ),
            effect_threshold=(
                Float % Range(0, None),
                "The size that a hit's mean effect must pass: in log odds, or in standard "
                "deviations of a continuous outcome.",
            ),
            draws=(
                Int % Range(1000, None),
                "The draws kept from each chain. A 99% interval needs many.",
            ),
            max_thinning=(
                Int % Range(1, None),
                "Chains that have not converged run twice as long, again and again, up to this "
                "many times their first length. A species that has still not converged is "
                "skipped, and gets no calls.",
            ),
        ),
        outputs=[("effects", FeatureData[StrainGeneEffects])],
        output_descriptions={"effects": "Each gene's effect, 99% interval and call."},
        name="Fit all genes of a species at once, under a horseshoe prior",
        description=(
            "Fits outcome ~ covariates + depth + every variable gene, in the samples that cover "
            "the species well: logistic for a binary outcome and linear for a continuous one. The "
            "regularised horseshoe prior shrinks all but a few effects to zero. A gene is a hit "
            "if its 99% interval excludes 0 and its mean passes the threshold."
        ),
        citations=cite("ghazi2025anpan", "piironen2017", "polson2013", "carpenter2017"),
        examples={"gene_horseshoe": example},
    )
