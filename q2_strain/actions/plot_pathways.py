"""The `plot-pathways` visualizer."""

from typing import Any

from q2_types.feature_data import FeatureData
from qiime2.plugin import Plugin

from q2_strain.actions import pathway_effects
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import run_example
from q2_strain.actions.parameters import signature
from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainPathwayEffects


def plot_pathways(output_dir: str, effects: ResultFolder) -> None:
    from q2_strain.reports.pathways import write_pathway_report

    write_pathway_report(output_dir, effects)


def example(use: Any) -> None:
    effects = pathway_effects.example(use)
    (report,) = run_example(use, "plot_pathways", ["visualization"], effects=effects)
    report.assert_output_type("Visualization")


def register(plugin: Plugin) -> None:
    plugin.visualizers.register_function(
        **signature(
            plot_pathways,
            effects=(FeatureData[StrainPathwayEffects], "The result of pathway-effects."),
        ),
        name="Report pathway effects",
        description=(
            "The hits across species; each species' ranked effects; and each pathway against its "
            "species' abundance, with a line for cases and one for controls."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"plot_pathways": example},
    )
