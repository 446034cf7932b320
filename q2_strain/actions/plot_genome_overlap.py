"""The `plot-genome-overlap` visualizer."""

from typing import Any

import qiime2
from q2_types.feature_table import BIOMV210Format, FeatureTable, PresenceAbsence
from qiime2.plugin import Plugin

from q2_strain.actions import gene_glm
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import run_example
from q2_strain.actions.parameters import signature
from q2_strain.actions.plot_genes import EFFECTS
from q2_strain.data.results import ResultFolder


def plot_genome_overlap(
    output_dir: str, reference_genomes: BIOMV210Format, effects: ResultFolder = None
) -> None:
    from q2_strain.models.genes.overlap import compare_genomes
    from q2_strain.reports.genome_overlap import OverlapPages, write_overlap_report
    from q2_strain.tables.table import Table

    references = Table(str(reference_genomes))
    pages = OverlapPages(references, effects)
    write_overlap_report(output_dir, references, compare_genomes(references, pages.add), pages)


def example(use: Any) -> None:
    def genomes() -> qiime2.Artifact:
        from q2_strain.simulate.reference_genomes import simulate_references

        return qiime2.Artifact.import_data("FeatureTable[PresenceAbsence]", simulate_references().T)

    inputs = {"reference_genomes": use.init_artifact("genomes", genomes)}
    inputs["effects"] = gene_glm.example(use)
    (report,) = run_example(use, "plot_genome_overlap", ["visualization"], **inputs)
    report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(
            plot_genome_overlap,
            reference_genomes=(
                FeatureTable[PresenceAbsence],
                "The genes of reference genomes, which are its samples.",
            ),
            effects=(EFFECTS[0], f"{EFFECTS[1]} Adds which genomes carry its hits."),
        ),
        name="Show the genes that reference genomes share",
        description=(
            "For each species, a genome by genome heatmap and a histogram of shared genes. They "
            "expose a species that is really two, whose differences would pass for strain effects."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"plot_genome_overlap": example},
    )
