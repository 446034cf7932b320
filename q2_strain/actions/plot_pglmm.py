"""The `plot-pglmm` visualizer."""

from typing import Any

from qiime2.plugin import Plugin

from q2_strain.actions import pglmm
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import run_example
from q2_strain.actions.parameters import signature
from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainLineageFit


def plot_pglmm(output_dir: str, fit: ResultFolder) -> None:
    from q2_strain.reports.pglmm import write_lineage_report

    write_lineage_report(output_dir, fit)


def example(use: Any) -> None:
    run_example(use, "plot_pglmm", ["visualization"], fit=pglmm.example(use))


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(plot_pglmm, fit=(StrainLineageFit, "The result of pglmm.")),
        name="Report lineage effects",
        description="Each species' gain in prediction, and its tree with outcomes, tip effects "
        "and clade contrasts, predictive checks and diagnostics.",
        citations=cite("ghazi2025anpan"),
        examples={"lineage_report": example},
    )
