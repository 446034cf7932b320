"""The `filter-genes` action."""

from typing import Any

from q2_types.feature_table import BIOMV210Format, FeatureTable, PresenceAbsence
from qiime2.plugin import Plugin

from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, run_example
from q2_strain.actions.parameters import MIN_PREVALENCE, signature
from q2_strain.data.results import ResultFolder


def filter_genes(
    table: BIOMV210Format, coverage: ResultFolder = None, min_prevalence: float = MIN_PREVALENCE
) -> BIOMV210Format:
    from q2_strain.models.genes.presence_table import write_presence
    from q2_strain.tables.table import Table

    presence = BIOMV210Format()
    write_presence(Table(str(table)), coverage, min_prevalence, presence.path)
    return presence


def example(use: Any) -> None:
    (presence,) = run_example(use, "filter_genes", ["presence"], table=example_genes(use))
    presence.assert_output_type("FeatureTable[PresenceAbsence]")


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(filter_genes),
        outputs=[("presence", FeatureTable[PresenceAbsence])],
        output_descriptions={
            "presence": "Which genes each sample carries, with ids of the form gene|species. A "
            "sample has no gene of a species that it covers poorly, so keep the coverage with it."
        },
        name="Keep the genes that vary among well-covered samples",
        description=(
            "Writes the presence table that the gene models work from, for use in other tools. "
            "The models do this themselves, so it is no needed step. The outcome plays no part."
        ),
        citations=cite("ghazi2025anpan"),
        examples={"filter_genes": example},
    )
