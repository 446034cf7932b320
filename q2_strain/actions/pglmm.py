"""The `pglmm` action."""

from typing import Any

import qiime2
from q2_types.distance_matrix import DistanceMatrix
from q2_types.tree import Phylogeny, Rooted, Unrooted
from qiime2.plugin import Bool, Choices, Float, Plugin, Range, Str

from q2_strain.actions.analysis import analysis_of
from q2_strain.actions.citations import cite
from q2_strain.actions.examples import example_artifact, example_metadata, run_example
from q2_strain.actions.parameters import (
    RANDOM_SEED,
    options_from,
    resolve_threads,
    settings_of,
    signature,
)
from q2_strain.data.results import Result
from q2_strain.trees.phylogenies import Phylogenies
from q2_strain.types.results import StrainLineageFit
from q2_strain.types.trees import StrainTrees

Scale = Float % Range(0.001, 100, inclusive_end=True)


def pglmm(
    phylogeny: Phylogenies,
    metadata: qiime2.Metadata,
    outcome: str,
    case: list[str] | None = None,
    control: list[str] | None = None,
    covariates: list[str] | None = None,
    group: str | None = None,
    subject: str | None = None,
    offset: str | None = None,
    clades: str | None = None,
    root: str = "auto",
    adjust_depth: bool = True,
    regularize: bool = True,
    ratio_shape: float = 1.0,
    ratio_rate: float = 2.0,
    phylo_scale: float | None = None,
    resid_scale: float = 1.0,
    group_scale: float = 1.0,
    intercept_scale: float = 1.0,
    coefficient_scale: float = 1.0,
    engine: str = "native",
    chains: int = 4,
    draws: int = 1000,
    save_draws: bool = False,
    trim_pattern: str | None = None,
    random_seed: int = RANDOM_SEED,
    allow_empty: bool = False,
    threads: int = 1,
    independent: bool = False,
    where: str = None,
    levels: list[str] = None,
    ordered: bool = False,
) -> Result:
    settings = settings_of(locals())
    from q2_strain.models.pglmm.run import fit_lineages
    from q2_strain.models.pglmm.settings import Settings
    from q2_strain.models.species_loop import require_any_fitted
    from q2_strain.study.columns import read_levels

    analysis, options = analysis_of(metadata, settings), options_from(settings, Settings)
    labels = read_levels(metadata.to_dataframe(), clades) if clades else None
    result = fit_lineages(phylogeny, analysis, labels, options, resolve_threads(threads), settings)
    if not allow_empty:
        require_any_fitted(result.tables["species"])
    return result


def example(use: Any) -> Any:
    (fit,) = run_example(
        use,
        "pglmm",
        ["fit"],
        phylogeny=example_artifact(use, "trees", "lineages", "trees", "StrainTrees"),
        metadata=example_metadata(use, "metadata", "lineages"),
        outcome="disease",
        covariates=["age", "sex"],
    )
    fit.assert_output_type("StrainLineageFit")
    return fit


_UNITS = "in log odds, or in SDs of a continuous outcome"
_OWN = {
    "phylogeny": (
        Phylogeny[Rooted | Unrooted] | StrainTrees | DistanceMatrix,
        "One species' tree or distance matrix, or a tree for each species. Tips are samples.",
    ),
    "group": (
        Str,
        "A column that names each sample's study or batch, which gets a random intercept. "
        "Lineage follows geography, so without it a study's case mix can pass for a strain effect.",
    ),
    "offset": (
        Str,
        "A numeric column to add to the linear predictor. For a binary outcome it may be "
        "categorical: each level then gives its log odds among all the metadata's samples.",
    ),
    "clades": (Str, "A column whose levels are sets of samples, each to contrast with the rest."),
    "root": (
        Str % Choices("auto", "backbone", "midpoint", "as-is"),
        "`backbone` is the midpoint of the branches that have over 5% of the tips on each side, "
        "so a few long branches cannot move it. `auto` uses it, but keeps a root that has two "
        "children unless that lies on such a long branch. `midpoint` counts every branch. `as-is` "
        "takes the file's outermost node.",
    ),
    "adjust_depth": (
        Bool,
        "Adjust for each tip's depth, where the trees hold it, as those of gene-trees do. A tree "
        "of gene content partly reflects depth.",
    ),
    "regularize": (
        Bool,
        "For a continuous outcome, put a gamma prior on sigma_phylo / sigma_resid, which keeps "
        "small samples from overstating the lineage's share.",
    ),
    "ratio_shape": (Float % Range(1, 100, inclusive_end=True), "That gamma prior's shape."),
    "ratio_rate": (Scale, "That gamma prior's rate."),
    "phylo_scale": (
        Scale,
        f"The scale of sigma_phylo's prior, {_UNITS}. By default 0.333 for a binary outcome "
        "(half-normal) and 1 for a continuous one (half-t).",
    ),
    "resid_scale": (Scale, "The scale of sigma_resid's half-t prior, in SDs of the outcome."),
    "group_scale": (Scale, f"The scale of the half-t prior on the groups' SD, {_UNITS}."),
    "intercept_scale": (Scale, f"The SD of the intercept's normal prior, {_UNITS}."),
    "coefficient_scale": (
        Scale,
        f"The SD of each coefficient's normal prior, {_UNITS}, for one SD of its covariate.",
    ),
}


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        **signature(pglmm, **_OWN),
        outputs=[("fit", StrainLineageFit)],
        output_descriptions={"fit": "Each species' verdict, tip effects and clade contrasts."},
        name="Test whether lineage predicts an outcome",
        description="Fits a phylogenetic generalised linear mixed model to each species, and "
        "compares it by leave-one-out with the same model less the tree.",
        citations=cite("ghazi2025anpan", "polson2013", "vehtari2017", "carpenter2017"),
        examples={"lineage_effects": example},
    )
