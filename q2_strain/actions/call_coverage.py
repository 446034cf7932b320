"""The `call-coverage` action."""

from typing import Any

from q2_types.feature_table import BIOMV210Format, FeatureTable, PresenceAbsence
from q2_types.sample_data import SampleData
from qiime2.plugin import Choices, Int, Plugin, Range, Str

from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, run_example
from q2_strain.actions.parameters import resolve_threads, settings_of, signature
from q2_strain.data.results import Result
from q2_strain.types.results import StrainCoverage


def call_coverage(
    table: BIOMV210Format,
    reference_genomes: BIOMV210Format = None,
    method: str = "adaptive",
    min_genes: int = 1,
    allow_empty: bool = False,
    threads: int = 1,
) -> Result:
    settings = settings_of(locals())
    from q2_strain.models.genes import coverage
    from q2_strain.models.species_loop import require_any_fitted
    from q2_strain.tables.table import Table

    references = Table(str(reference_genomes)) if reference_genomes else None
    result = coverage.call_coverage(
        Table(str(table)), references, method, min_genes, resolve_threads(threads), settings
    )
    if not allow_empty:
        require_any_fitted(result.tables["species"])
    return result


def example(use: Any) -> Any:
    (coverage,) = run_example(use, "call_coverage", ["coverage"], table=example_genes(use))
    coverage.assert_output_type("SampleData[StrainCoverage]")
    return coverage


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(
            call_coverage,
            reference_genomes=(
                FeatureTable[PresenceAbsence],
                "The genes of reference genomes, which are its samples. A metagenome with far "
                "fewer genes of a species than its genomes have is poorly covered.",
            ),
            method=(
                Str % Choices("adaptive", "kmeans", "none"),
                "`adaptive` keeps the samples that show most of the species' core genes. `kmeans` "
                "splits them in two by gene count and abundance, as anpan does. `none` keeps "
                "every sample with a gene.",
            ),
            min_genes=(Int % Range(1, None), "A sample with fewer genes is poorly covered."),
        ),
        outputs=[("coverage", SampleData[StrainCoverage])],
        output_descriptions={"coverage": "A call for each species in each sample."},
        name="Find the samples that cover each species well",
        description=(
            "A gene that was not seen is only absent if the species was sequenced deeply enough. "
            "This calls each species well or poorly covered in each sample, from the share of "
            "its core genes that were seen, and marks samples that hold several strains. Metadata "
            "plays no part."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"call_coverage": example},
    )
