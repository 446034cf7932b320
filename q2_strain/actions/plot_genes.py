"""The `plot-genes` visualizer."""

from typing import Any

import qiime2
from q2_types.feature_data import FeatureData
from qiime2.plugin import Float, Int, Metadata, Plugin, Range

from q2_strain.actions import gene_glm
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import run_example
from q2_strain.actions.parameters import Described, signature
from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainGeneEffects

EFFECTS: Described = (FeatureData[StrainGeneEffects], "From gene-glm or gene-horseshoe.")
ANNOTATIONS: Described = (
    Metadata,
    "Annotations, with genes or whole feature ids as ids. The first text column labels the "
    "figures, and every column joins the tables.",
)


def plot_genes(
    output_dir: str,
    effects: ResultFolder,
    annotations: qiime2.Metadata = None,
    max_genes: int = 20,
    max_q: float = 1.0,
    min_effect: float = 0.0,
) -> None:
    from q2_strain.reports.genes import Selection, write_gene_report

    known = None if annotations is None else annotations.to_dataframe()
    write_gene_report(output_dir, effects, known, Selection(max_genes, max_q, min_effect))


def example(use: Any) -> None:
    (report,) = run_example(use, "plot_genes", ["visualization"], effects=gene_glm.example(use))
    report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(
            plot_genes,
            effects=EFFECTS,
            annotations=ANNOTATIONS,
            max_genes=(
                Int % Range(1, 500, inclusive_end=True),
                "The most rows in each species' heatmap. Genes carried together share one.",
            ),
            max_q=(
                Float % Range(0, 1, inclusive_end=True),
                "The heatmaps show only genes with q_value or q_lineage at or under this.",
            ),
            min_effect=(
                Float % Range(0, None),
                "The heatmaps show only genes whose estimate is at least this far from 0.",
            ),
        ),
        name="Show the genes that go with the outcome",
        description=(
            "The calls of all species, with a volcano plot and p-value histograms. For each "
            "species, the carriage of its top genes under outcome and covariate bars, beside "
            "their effects."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"plot_genes": example},
    )
