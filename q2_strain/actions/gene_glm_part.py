"""`gene-glm` as `analyze` calls it.

The recycle pool only recognises an action whose inputs all precede its parameters, which
gene-glm's optional `coverage` cannot do.
"""

from typing import Any

import qiime2
from q2_types.feature_data import FeatureData
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Plugin

from q2_strain.actions import gene_glm
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_genes, example_metadata, run_example
from q2_strain.actions.parameters import ALPHA, MIN_PREVALENCE, signature
from q2_strain.actions.plot_coverage import COVERAGE
from q2_strain.data.results import Result, ResultFolder
from q2_strain.types.results import StrainGeneEffects


def gene_glm_part(
    table: BIOMV210Format,
    coverage: ResultFolder,
    metadata: qiime2.Metadata,
    outcome: str,
    case: list[str] = None,
    control: list[str] = None,
    covariates: list[str] = None,
    group: str = None,
    subject: str = None,
    min_prevalence: float = MIN_PREVALENCE,
    adjust_depth: bool = True,
    alpha: float = ALPHA,
    trim_pattern: str = None,
    allow_empty: bool = True,
    threads: int = 1,
    independent: bool = False,
    where: str = None,
    levels: list[str] = None,
    ordered: bool = False,
) -> Result:
    return gene_glm.gene_glm(**locals())


def example(use: Any) -> None:
    table = example_genes(use)
    (coverage,) = run_example(use, "call_coverage", ["coverage"], table=table)
    model = {"metadata": example_metadata(use, "metadata", "genes"), "outcome": "status"}
    run_example(use, "gene_glm_part", ["effects"], table=table, coverage=coverage, **model)


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(gene_glm_part, coverage=COVERAGE),
        outputs=[("effects", FeatureData[StrainGeneEffects])],
        output_descriptions={"effects": "The part's genes, for collate-effects."},
        name="Test the genes of one part of a table",
        description="gene-glm as a step of analyze, which a killed run can resume from.",
        citations=cite(*gene_glm.CITED),
        examples={"gene_glm_part": example},
    )
