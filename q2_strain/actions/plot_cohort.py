"""The `plot-cohort` visualizer, which is the report of `analyze`."""

from typing import Any

import qiime2
from qiime2.plugin import Plugin

from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, example_metadata, run_example
from q2_strain.actions.parameters import signature
from q2_strain.actions.plot_coverage import COVERAGE
from q2_strain.actions.plot_genes import ANNOTATIONS, EFFECTS
from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainLineageFit


def plot_cohort(
    output_dir: str,
    coverage: ResultFolder,
    effects: ResultFolder,
    fit: ResultFolder = None,
    annotations: qiime2.Metadata = None,
) -> None:
    from q2_strain.reports.cohort import write_cohort_report

    known = None if annotations is None else annotations.to_dataframe()
    write_cohort_report(output_dir, coverage, effects, fit, known)


def example(use: Any) -> None:
    table = example_genes(use)
    (coverage,) = run_example(use, "call_coverage", ["coverage"], table=table)
    model = {"metadata": example_metadata(use, "metadata", "genes"), "outcome": "status"}
    (effects,) = run_example(use, "gene_glm", ["effects"], table=table, coverage=coverage, **model)
    inputs = {"coverage": coverage, "effects": effects}
    (report,) = run_example(use, "plot_cohort", ["visualization"], **inputs)
    report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(
            plot_cohort,
            coverage=COVERAGE,
            effects=EFFECTS,
            fit=(StrainLineageFit, "From pglmm, for the same outcome."),
            annotations=ANNOTATIONS,
        ),
        name="Report on a whole cohort",
        description=(
            "Which species show a lineage effect, which genes stand on their own, and what was "
            "skipped and why. Each species links to its coverage, gene and tree pages."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"plot_cohort": example},
    )
