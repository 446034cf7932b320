"""The actions that join the results of a table's parts."""

from collections.abc import Callable
from typing import Any

from q2_types.feature_data import FeatureData
from q2_types.sample_data import SampleData
from qiime2.plugin import List, Plugin

from q2_strain.actions import call_coverage, gene_glm, pglmm
from q2_strain.actions.citations import cite
from q2_strain.actions.parameters import signature
from q2_strain.data.results import Result, ResultFolder
from q2_strain.types.results import StrainCoverage, StrainGeneEffects, StrainLineageFit


def collate_coverage(parts: ResultFolder) -> Result:
    return _collate(parts)


def collate_effects(parts: ResultFolder) -> Result:
    from q2_strain.models.genes.glm import call_across_species

    result = _collate(parts)
    if result.run["action"] == "gene-glm":
        call_across_species(result.tables, result.run["settings"]["alpha"])
    return result


def collate_fits(parts: ResultFolder, allow_empty: bool = False) -> Result:
    from q2_strain.models.pglmm.run import across_species

    result = _collate(parts, allow_empty)
    return across_species(result.tables, result.run, result.attachments)


def _collate(parts: Any, allow_empty: bool = False) -> Result:
    """The framework annotates a list of artifacts with the view of one."""
    from q2_strain.models.collate import collate
    from q2_strain.models.species_loop import require_any_fitted

    result = collate(parts)
    if not allow_empty:
        require_any_fitted(result.tables["species"])
    return result


def _example(function: Callable, output: str, make_part: Callable) -> Callable:
    def example(use: Any) -> None:
        inputs = use.UsageInputs(parts=[make_part(use)])
        names = use.UsageOutputNames(**{output: f"all_{output}"})
        use.action(use.UsageAction("strain", function.__name__), inputs, names)

    return example


def register(plugin: Plugin) -> None:
    fdr = " The q-values and calls are computed again, across all of the species."
    for function, output, kind, make_part, more in (
        (collate_coverage, "coverage", SampleData[StrainCoverage], call_coverage.example, ""),
        (collate_effects, "effects", FeatureData[StrainGeneEffects], gene_glm.example, fdr),
        (collate_fits, "fit", StrainLineageFit, pglmm.example, fdr),
    ):
        plugin.methods.register_function(
            **signature(function, parts=(List[kind], "Results for different species, made alike.")),
            outputs=[(output, kind)],
            output_descriptions={output: "One result for all of the species."},
            name=f"Join the {output} of a table's parts",
            description=f"Joins results as if their species had been in one run.{more}",
            citations=cite("benjamini1995") if more else [],
            examples={function.__name__: _example(function, output, make_part)},
        )
