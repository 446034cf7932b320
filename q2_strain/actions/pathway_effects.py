"""The `pathway-effects` action."""

from typing import Any

import qiime2
from q2_types.feature_data import FeatureData
from q2_types.feature_table import BIOMV210Format, FeatureTable, Frequency, RelativeFrequency
from qiime2.plugin import Bool, Float, Int, Plugin, Range, Str

from q2_strain.actions.analysis import analysis_of
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_artifact, example_metadata, run_example
from q2_strain.actions.parameters import (
    RANDOM_SEED,
    Fraction,
    options_from,
    resolve_threads,
    settings_of,
    signature,
)
from q2_strain.data.results import Result
from q2_strain.types.results import StrainPathwayEffects


def pathway_effects(
    table: BIOMV210Format,
    species_table: BIOMV210Format,
    metadata: qiime2.Metadata,
    outcome: str,
    case: list[str] = None,
    control: list[str] = None,
    covariates: list[str] = None,
    group: str = None,
    species: list[str] = None,
    species_names: qiime2.Metadata = None,
    sample_effect: bool = True,
    interval: float = 0.98,
    effect_threshold: float = 0.25,
    min_slope: float = 0.0,
    shrinkage_rate: float = 3.0,
    min_samples: int = 5,
    engine: str = "native",
    chains: int = 4,
    draws: int = 1000,
    save_draws: bool = False,
    trim_pattern: str = None,
    random_seed: int = RANDOM_SEED,
    threads: int = 1,
    subject: str = None,
    independent: bool = False,
    where: str = None,
    levels: list[str] = None,
    ordered: bool = False,
) -> Result:
    settings = settings_of(locals())
    from q2_strain.models.pathways import run as model
    from q2_strain.models.pathways.fit import PathwayOptions
    from q2_strain.stan.runner import require_cmdstan
    from q2_strain.tables.table import Table

    if engine == "stan":
        require_cmdstan()
    return model.pathway_effects(
        Table(str(table)),
        Table(str(species_table)),
        analysis_of(metadata, settings),
        options_from(settings, PathwayOptions),
        species=species,
        species_names=None if species_names is None else species_names.to_dataframe(),
        trim_pattern=trim_pattern,
        independent=independent,
        threads=resolve_threads(threads),
        settings=settings,
    )


def example(use: Any) -> Any:
    humann = "pathabundance.tsv", "FeatureTable[Frequency]", "StrainHumannFormat"
    metaphlan = "metaphlan.tsv", "FeatureTable[RelativeFrequency]", "StrainMetaphlanFormat"
    (effects,) = run_example(
        use,
        "pathway_effects",
        ["effects"],
        table=example_artifact(use, "pathways", "pathways", *humann),
        species_table=example_artifact(use, "species", "pathways", *metaphlan),
        metadata=example_metadata(use, "metadata", "pathways"),
        outcome="disease",
        group="study",
    )
    effects.assert_output_type("FeatureData[StrainPathwayEffects]")
    return effects


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(
            pathway_effects,
            table=(
                FeatureTable[Frequency | RelativeFrequency],
                "HUMAnN's pathway abundances, with ids of the form pathway|species, in any unit.",
            ),
            species_table=(
                FeatureTable[Frequency | RelativeFrequency],
                "The species' abundances in the same samples, from MetaPhlAn, in any unit.",
            ),
            outcome=(Str, "The column that tells cases from controls, or that holds `levels`."),
            sample_effect=(
                Bool,
                "Give each sample an effect that its pathways share, the species a shift between "
                "the groups, and each pathway its own noise. Turn it off for the published model, "
                "which takes an error in a species' abundance for an effect of all its pathways.",
            ),
            interval=(Fraction, "A hit's posterior interval of this mass excludes 0."),
            effect_threshold=(
                Float % Range(0, None),
                "A hit's effect is larger than this, in log10 units: 0.25 is 1.78-fold.",
            ),
            min_slope=(
                Float,
                "A species has hits only if the slope of its log pathway abundances on its own "
                "log abundance is above this.",
            ),
            shrinkage_rate=(
                Float % Range(0, None, inclusive_start=False),
                "The rate of the exponential prior on the SD of a species' pathway effects. "
                "Higher shrinks them more.",
            ),
            min_samples=(
                Int % Range(2, None),
                "A species is fitted if this many cases, and this many controls, have it.",
            ),
        ),
        outputs=[("effects", FeatureData[StrainPathwayEffects])],
        output_descriptions={"effects": "Each pathway's effect, interval and call."},
        name="Find the pathways that a species' strains keep or lose in cases",
        description=(
            "Joins a pathway table with its species' abundances. For each species, a Bayesian "
            "mixed model estimates how much more of each pathway cases have than controls, at "
            "the same abundance of the species."
        ),
        citations=cite("ghazi2025anpan", "carpenter2017"),
        examples={"pathway_effects": example},
    )
