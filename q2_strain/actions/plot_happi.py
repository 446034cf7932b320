"""The `plot-happi` visualizer."""

from typing import Any

import qiime2
from q2_types.feature_data import FeatureData
from qiime2.plugin import Float, Int, Plugin, Range

from q2_strain.actions import happi
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import run_example
from q2_strain.actions.parameters import signature
from q2_strain.actions.plot_genes import ANNOTATIONS
from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainEnrichment


def plot_happi(
    output_dir: str,
    enrichment: ResultFolder,
    annotations: qiime2.Metadata = None,
    max_genes: int = 1000,
    max_q: float = 1.0,
    min_effect: float = 0.0,
) -> None:
    from q2_strain.reports.genes import Selection
    from q2_strain.reports.happi import write_happi_report

    known = None if annotations is None else annotations.to_dataframe()
    write_happi_report(output_dir, enrichment, known, Selection(max_genes, max_q, min_effect))


def example(use: Any) -> None:
    (report,) = run_example(use, "plot_happi", ["visualization"], enrichment=happi.example(use))
    report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(
            plot_happi,
            enrichment=(FeatureData[StrainEnrichment], "From happi."),
            annotations=ANNOTATIONS,
            max_genes=(
                Int % Range(1, None),
                "The most genes in the first page's table. Each species' page has all of its own.",
            ),
            max_q=(
                Float % Range(0, 1, inclusive_end=True),
                "That table has only genes with q_value at or under this.",
            ),
            min_effect=(
                Float % Range(0, None),
                "That table has only genes whose estimate is at least this far from 0.",
            ),
        ),
        name="Show the genes that are enriched",
        description=(
            "The ranked genes, and for any of them its detections against genome quality with "
            "the fitted curves. Also happi's p-values against those that ignore quality, quality "
            "by group, and the sensitivity to ε."
        ),
        citations=cite("trinh2023happi"),
        examples={"plot_happi": example},
    )
