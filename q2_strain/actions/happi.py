"""The `happi` action."""

from itertools import chain
from typing import Any

import numpy as np
import qiime2
from q2_types.feature_data import FeatureData
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Bool, Choices, Float, Int, List, Metadata, Plugin, Range, Str

from q2_strain.actions.analysis import selected_ids
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_artifact, example_metadata, run_example
from q2_strain.actions.parameters import (
    ALPHA,
    RANDOM_SEED,
    SHARED,
    resolve_threads,
    settings_of,
    signature,
)
from q2_strain.data.results import Result
from q2_strain.types.results import StrainEnrichment


def happi(
    table: BIOMV210Format,
    metadata: qiime2.Metadata,
    variable: str,
    quality: list[str] = None,
    quality_reversed: list[str] = None,
    reference: str = None,
    covariates: list[str] = None,
    also_test: list[str] = None,
    sample_metadata: qiime2.Metadata = None,
    sample_column: str = None,
    collapse_by: str = None,
    epsilon: float = 0.0,
    epsilon_column: str = None,
    epsilon_percent: bool = False,
    epsilon_sensitivity: list[float] = None,
    detection: str = "spline",
    spline_df: int = 3,
    firth: bool = True,
    test: str = "asymptotic",
    resamples: int = 1000,
    alpha: float = ALPHA,
    trim_pattern: str = None,
    random_seed: int = RANDOM_SEED,
    threads: int = 1,
    subject: str = None,
    independent: bool = False,
    where: str = None,
) -> Result:
    settings = settings_of(locals())
    from q2_strain.models.happi import run as model
    from q2_strain.models.happi.genomes import as_rates, build_genomes, join_samples
    from q2_strain.models.happi.pangenome import open_pangenome, read_functions
    from q2_strain.models.happi.patterns import Method
    from q2_strain.study.matching import match_samples

    columns = {
        "covariates": covariates or [],
        "also_test": also_test or [],
        "quality": quality or [],
        "quality_reversed": quality_reversed or [],
    }
    used = [variable, epsilon_column or "", subject or "", *chain(*columns.values())]
    samples = None if sample_metadata is None else sample_metadata.to_dataframe()
    known = join_samples(metadata.to_dataframe(), samples, sample_column, used, trim_pattern)
    genes, transposed = open_pangenome(str(table), known.index, trim_pattern)
    matched = match_samples(genes.sample_ids, known.index, trim_pattern)
    genomes, dropped = build_genomes(
        known,
        matched,
        variable=variable,
        reference=reference,
        epsilon=epsilon,
        epsilon_column=epsilon_column,
        epsilon_percent=epsilon_percent,
        subject=subject,
        selected=selected_ids(qiime2.Metadata(known), where) if where else None,
        **columns,
    )
    further = as_rates(np.unique(epsilon_sensitivity or []), epsilon_percent, "epsilon_sensitivity")
    job = model.Job(
        genes,
        genomes,
        functions=read_functions(genes, collapse_by) if collapse_by else None,
        method=Method(spline_df if detection == "spline" else None, firth, test, resamples),
        sensitivity=further.tolist(),
        random_seed=random_seed,
        repeats=model.suspected_repeats(genomes, independent),
    )
    run = {"settings": settings, "samples": matched.counts, "transposed": transposed}
    return model.happi(job, alpha, resolve_threads(threads), run | {"dropped": dropped})


def example(use: Any) -> Any:
    pangenome = ("gene_presence_absence.csv", "FeatureTable[PresenceAbsence]")
    (enrichment,) = run_example(
        use,
        "happi",
        ["enrichment"],
        table=example_artifact(use, "table", "mags", *pangenome, "StrainPangenomeFormat"),
        metadata=example_metadata(use, "metadata", "mags"),
        variable="habitat",
        quality=["Completeness"],
    )
    enrichment.assert_output_type("FeatureData[StrainEnrichment]")
    return enrichment


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(
            happi,
            table=(
                SHARED["table"][0],
                "Genes by genomes, either way round. Any value above 0 is a detection. With ids "
                "of the form gene|species, each species is fitted in the genomes that have any "
                "of its genes.",
            ),
            metadata=(Metadata, "The genomes' metadata, such as a BUSCO or CheckM report."),
            variable=(
                Str,
                "The column to test: numeric, or categorical with any number of levels, which "
                "are tested jointly.",
            ),
            quality=(
                List[Str],
                "Numeric columns in which higher means that a gene is more likely to be "
                "recovered, such as completeness or mean coverage.",
            ),
            quality_reversed=(
                List[Str],
                "Quality columns in which lower is better, such as BUSCO's `missing`. They need "
                "not be named in `quality` too.",
            ),
            reference=(
                Str,
                "The variable's level that the others are compared with; by default the first "
                "by name. It makes a numeric variable categorical.",
            ),
            subject=(
                Str,
                "A column that names the person or site that each genome came from, if some gave "
                "several. The variable may differ among a subject's genomes.",
            ),
            also_test=(List[Str], "Covariates to test jointly with the variable."),
            sample_metadata=(
                Metadata,
                "Metadata of the samples that the genomes came from. Its columns can be named "
                "like those of `metadata`.",
            ),
            sample_column=(
                Str,
                "The column of `metadata` that names each genome's sample; by default sample_id.",
            ),
            collapse_by=(
                Str,
                "An annotation that was imported with the table, such as COG20_FUNCTION. Genes "
                "that share it are merged, and those without it are left out.",
            ),
            epsilon=(
                Float,
                "ε, the chance of seeing a gene in a genome that lacks it, in [0, 1). Use 0 for "
                "curated genomes, and a few hundredths for automatic bins.",
            ),
            epsilon_column=(Str, "A column with each genome's own ε, such as its contamination."),
            epsilon_percent=(Bool, "Read every ε, from a column or a parameter, as a percentage."),
            epsilon_sensitivity=(
                List[Float],
                "Up to 10 further values of ε at which to repeat the test, to see which hits "
                "depend on it.",
            ),
            detection=(
                Str % Choices("spline", "isotonic"),
                "How detection rises with quality: smoothly, or in any steps. With isotonic, use "
                "the bootstrap test.",
            ),
            spline_df=(
                Int % Range(3, 12, inclusive_end=True),
                "The number of splines for each quality column.",
            ),
            firth=(Bool, "Use Firth's penalty, which keeps estimates finite."),
            test=(
                Str % Choices("asymptotic", "permutation", "bootstrap"),
                "Compare the statistic with χ², with its values when the design's rows are "
                "shuffled, or with its values in data simulated from the null fit.",
            ),
            resamples=(
                Int % Range(1, 1_000_000, inclusive_end=True),
                "The resamples for each gene if not asymptotic. Plainly null genes stop early.",
            ),
        ),
        outputs=[("enrichment", FeatureData[StrainEnrichment])],
        output_descriptions={"enrichment": "Each gene's estimate, tests and fitted model."},
        name="Test gene enrichment in genomes of uneven quality",
        description=(
            "A gene that is missing from a poor genome may only be unseen. For each gene, this "
            "fits how its presence depends on the variable together with how its detection "
            "depends on genome quality, and tests the first. The Rao, likelihood-ratio and "
            "Fisher tests, which ignore quality, are given beside it."
        ),
        citations=cite("trinh2023happi", "firth1993", "benjamini1995"),
        examples={"happi": example},
    )
