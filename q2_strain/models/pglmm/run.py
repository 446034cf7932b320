"""Fit every species' PGLMM, then correct across species."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from q2_strain.data.draws import write_draws
from q2_strain.data.results import Result
from q2_strain.data.spool import Attachments, Spool
from q2_strain.models.confounders import Confounders
from q2_strain.models.pglmm.confounders import explained_by
from q2_strain.models.pglmm.posing import pose, read_analysis
from q2_strain.models.pglmm.settings import Settings
from q2_strain.models.pglmm.tables import NamedClades, species_row, species_tables
from q2_strain.models.pglmm.units import Units, relate
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species
from q2_strain.runtime.seeds import named_stream
from q2_strain.stan.runner import require_cmdstan
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.stats.pglmm.fit import TIP_STRIDE, Comparison, Sampling, compare
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.stats.posterior import Draws
from q2_strain.study.analysis import Analysis
from q2_strain.study.columns import commonest, read_levels
from q2_strain.study.matching import SampleMatch, trim_ids
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.trees.folder import SpeciesTree
from q2_strain.trees.phylogenies import Distances, Phylogenies

MAX_SAVED_TIP_DRAWS = 100_000_000
MAX_STAN_TIPS = 10_000
_DROPPED_COLUMNS = ["species", "what", "count", "reason"]


def fit_lineages(
    phylogenies: Phylogenies, metadata: pd.DataFrame, settings: Settings, threads: int = 1
) -> Result:
    """A species that cannot be fitted gets its reason, even if that leaves none."""
    if settings.engine == "stan":
        require_cmdstan()
    analysis = read_analysis(metadata, settings)
    settings = settings.resolved(analysis.is_binary)
    clades = read_levels(metadata, settings.clades) if settings.clades else None
    if settings.clades:
        analysis = replace(
            analysis, unused=analysis.unused.drop(columns=settings.clades, errors="ignore")
        )
    repeats, confounders = Repeats.suspected(analysis, settings.independent), Confounders(analysis)
    skipped = dict(phylogenies.skipped_species)
    matched: dict[str, tuple[SpeciesTree | Distances, SampleMatch]] = {}
    # Every tree is matched before any is fitted, so that a fault in the ids is told at once.
    for species, read in phylogenies.readers.items():
        source = read()
        try:
            matched[species] = source, _match(source, analysis, settings.trim_pattern, species)
        except Skip as skip:
            skipped[species] = str(skip)
    spool = Spool()

    def fit(species: str) -> SpeciesFit:
        if species in skipped:
            raise Skip(skipped[species])
        source, found_ids = matched[species]
        counts = {"n_tips": found_ids.counts["data"], "n_samples": len(found_ids.ids)}
        labels, origin = clades, source.source if isinstance(source, SpeciesTree) else "distances"
        if clades is not None and analysis.subject is not None:
            labels = commonest(clades[found_ids.ids], analysis.subject[found_ids.ids])
        try:
            units = relate(source, found_ids, analysis, settings.root, settings.adjust_depth)
            repeats.refuse_if_alike(units.analysis.y.index, units.tree.distances)
            named = NamedClades.of(units, labels)
            done = _fit_units(species, origin, units, named, confounders, settings, threads, spool)
        except Skip as skip:
            raise Skip(str(skip), **counts) from None
        if analysis.subject is not None:
            counts["n_subjects"] = len(units.tree.names)
        return SpeciesFit(counts | done.summary, done.tables)

    work = {species: len(found_ids.ids) for species, (_, found_ids) in matched.items()}
    tables = fit_each_species(dict.fromkeys(skipped, 0) | work, fit, threads)
    dropped = [
        {"species": species, **entry}
        for species, (_, found_ids) in matched.items()
        for entry in found_ids.dropped
    ]
    tables["dropped"] = pd.DataFrame(dropped, columns=_DROPPED_COLUMNS).astype({"count": int})
    run = {
        "action": "pglmm",
        "settings": {name: value for name, value in asdict(settings).items() if value is not None},
        "outcome": asdict(analysis.outcome),
        "skipped_files": dict(phylogenies.skipped_files),
    }
    return across_species(tables, run, spool.attachments())


def across_species(
    tables: Mapping[str, pd.DataFrame], run: Mapping[str, Any], attachments: Attachments
) -> Result:
    """All that depends on which species are in the run: q-values, and the totals of what was left
    out. `tables` may be several partitions' stacked, with any one's `run`.
    """
    species = tables["species"].copy()
    if "p_value" in species:
        species["q_value"] = benjamini_hochberg(species["p_value"])
    # A sample that is in the metadata but lacks a species has not been left out of anything.
    lost = tables["dropped"].query("not reason.str.startswith('in the metadata')", engine="python")
    scope = "" if len(species) == 1 else " (summed over species)"
    totals = lost.groupby("reason")["count"].sum()
    dropped = [
        {"what": "tips", "count": int(n), "reason": why + scope} for why, n in totals.items()
    ]
    return Result({**tables, "species": species}, {**run, "dropped": dropped}, attachments)


def _match(
    source: SpeciesTree | Distances, analysis: Analysis, trim_pattern: str | None, species: str
) -> SampleMatch:
    is_matrix = isinstance(source, Distances)
    names = source.names if isinstance(source, Distances) else source.tree.names
    called = "the distance matrix" if is_matrix else "the tree"
    try:
        return analysis.match(names, trim_pattern, called)
    except ValueError as error:
        ids = list(trim_ids(names, trim_pattern, called))
        if analysis.y.index.isin(ids).any() or analysis.unusable.index.isin(ids).any():
            prefix = "" if species == SOLE_SPECIES else f"{species}: "
            raise ValueError(f"{prefix}{error}") from None
        raise Skip(str(error)) from None  # it may be a species that only other cohorts carry


def _fit_units(
    species: str,
    origin: str,
    units: Units,
    named: NamedClades,
    confounders: Confounders,
    settings: Settings,
    threads: int,
    spool: Spool,
) -> SpeciesFit:
    problem, labels, note = pose(units.analysis, settings.priors())
    _refuse_too_large(len(problem.outcome), settings)
    for_fit, for_test, for_refits = named_stream(settings.random_seed, species).spawn(3)
    fit = compare(problem, units.correlation, named.clades, settings.sampling(threads), for_fit)
    row = species_row(fit, score_test(problem, units.correlation, for_test, threads))
    if problem.is_binary:
        row = {"n_cases": int(problem.outcome.sum())} | row
    is_tree = units.correlation.rotation.size == 0
    row |= {"root": units.rooting, "layout": "tree" if is_tree else "clustering", "note": note}
    sampling = Sampling(settings.chains, settings.draws, threads=threads)
    cause = explained_by(confounders, units, row, settings.priors(), sampling, for_refits)
    row |= {"tree_source": origin, "explained_by": cause}
    if settings.save_draws:
        _save_draws(spool, species, units, fit, labels)
    return SpeciesFit(row, species_tables(units, named, fit, labels))


def _refuse_too_large(n: int, settings: Settings) -> None:
    if settings.engine == "stan" and n > MAX_STAN_TIPS:
        raise Skip(f"the stan engine takes at most {MAX_STAN_TIPS:,} tips; use the native one")
    if (
        settings.save_draws
        and n * settings.chains * settings.draws > TIP_STRIDE * MAX_SAVED_TIP_DRAWS
    ):
        raise Skip(
            f"saving would take over {MAX_SAVED_TIP_DRAWS:,} draws of tips, the limit; "
            "lower `draws`, or turn `save_draws` off"
        )


def _save_draws(
    spool: Spool, species: str, units: Units, fit: Comparison, labels: Mapping[str, list[str]]
) -> None:
    assert fit.pglmm.effect_draws is not None
    stride = fit.pglmm.plan.stride
    at_tip_draws = {
        name: values[:, stride - 1 :: stride] for name, values in fit.pglmm.draws.variables.items()
    }
    contents = {
        "draws": fit.pglmm.draws,
        "draws-base": fit.base.draws,
        "draws-tips": Draws(at_tip_draws | {"effect": fit.pglmm.effect_draws}),
    }
    dims = {"coefficient": ["term"], "group_effect": ["group"], "effect": ["sample_id"]}
    coords = {
        "term": labels["coefficient"],
        "group": labels["group_effect"],
        "sample_id": units.tree.names,
    }
    for folder, draws in contents.items():
        write_draws(spool.path(folder, species, ".nc"), draws, dims, coords)
