"""The `plot-coverage` visualizer."""

from typing import Any

from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin

from q2_strain.actions import call_coverage
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import run_example
from q2_strain.actions.parameters import Described, signature
from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainCoverage

COVERAGE: Described = (SampleData[StrainCoverage], "The calls, from call-coverage.")


def plot_coverage(output_dir: str, coverage: ResultFolder) -> None:
    from q2_strain.reports.coverage import write_coverage_report

    write_coverage_report(output_dir, coverage)


def example(use: Any) -> None:
    coverage = call_coverage.example(use)
    (report,) = run_example(use, "plot_coverage", ["visualization"], coverage=coverage)
    report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(plot_coverage, coverage=COVERAGE),
        name="Show which samples cover each species well",
        description=(
            "For each species: every sample's gene count against its median abundance, and its "
            "rank-abundance curve, coloured by the call."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"plot_coverage": example},
    )
