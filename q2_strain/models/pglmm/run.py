"""Fit every species' PGLMM, then correct across species."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from q2_strain.data.results import Result
from q2_strain.data.spool import Attachments, Spool
from q2_strain.models.confounders import Confounders
from q2_strain.models.pglmm.posing import is_in_log_odds, with_numeric_offset
from q2_strain.models.pglmm.settings import Settings
from q2_strain.models.pglmm.species import SpeciesFitter
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species, if_skipped
from q2_strain.stan.runner import require_cmdstan
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.study.analysis import Analysis
from q2_strain.study.matching import SampleMatch, lacking_from, trim_ids
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.trees.folder import SpeciesTree
from q2_strain.trees.phylogenies import Distances, Phylogenies

_DROPPED_COLUMNS = ["species", "what", "count", "reason", "in_tree"]


def fit_lineages(
    phylogenies: Phylogenies,
    analysis: Analysis,
    clades: pd.Series | None,
    settings: Settings,
    threads: int,
    recorded: dict[str, Any],
) -> Result:
    """A species that cannot be fitted gets its reason, even if that leaves none."""
    if settings.engine == "stan":
        require_cmdstan()
    analysis = with_numeric_offset(analysis)
    unused = analysis.unused.drop(columns=[settings.clades], errors="ignore")
    analysis = replace(analysis, unused=unused)
    repeats = Repeats.suspected(analysis, settings.independent)
    confounders = cache(lambda layout: Confounders(replace(analysis, layout=layout)))
    skipped = dict(phylogenies.skipped_species)
    matched: dict[str, tuple[SpeciesTree | Distances, SampleMatch]] = {}
    # Every tree is matched before any is fitted, so that a fault in the ids is told at once.
    for species, read in phylogenies.readers.items():
        source = read()
        try:
            matched[species] = source, _match(source, analysis, settings.trim_pattern, species)
        except Skip as skip:
            skipped[species] = str(skip)
    fitter = SpeciesFitter(analysis, clades, settings, repeats, confounders, Spool(), threads)

    def fit(species: str) -> SpeciesFit:
        if species in skipped:
            raise Skip(skipped[species])
        source, tips = matched[species]
        counts = {"n_tips": tips.counts["data"], "n_samples": len(tips.ids)}
        with if_skipped(counts):
            done = fitter.fit(species, source, tips)
        return SpeciesFit(counts | done.summary, done.tables)

    work = {species: len(tips.ids) for species, (_, tips) in matched.items()}
    tables = fit_each_species(dict.fromkeys(skipped, 0) | work, fit, threads)
    dropped = [
        {"species": species, **entry, "in_tree": entry["reason"] != lacking_from(_called(source))}
        for species, (source, tips) in matched.items()
        for entry in tips.dropped
    ]
    kinds = {"count": int, "in_tree": bool}
    tables["dropped"] = pd.DataFrame(dropped, columns=_DROPPED_COLUMNS).astype(kinds)
    phylo_scale = settings.resolved(is_in_log_odds(analysis)).phylo_scale
    run = {
        "action": "pglmm",
        "settings": recorded | {"phylo_scale": phylo_scale},
        "outcome": analysis.outcome.record(),
        "design": analysis.layout,
        "skipped_files": dict(phylogenies.skipped_files),
    }
    return across_species(tables, run, fitter.spool.attachments())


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
    lost = tables["dropped"][tables["dropped"]["in_tree"]]
    scope = "" if len(species) == 1 else " (summed over species)"
    totals = lost.groupby("reason")["count"].sum()
    dropped = [
        {"what": "tips", "count": int(n), "reason": why + scope} for why, n in totals.items()
    ]
    return Result({**tables, "species": species}, {**run, "dropped": dropped}, attachments)


def _called(source: SpeciesTree | Distances) -> str:
    return "the distance matrix" if isinstance(source, Distances) else "the tree"


def _match(
    source: SpeciesTree | Distances, analysis: Analysis, trim_pattern: str | None, species: str
) -> SampleMatch:
    names = source.names if isinstance(source, Distances) else source.tree.names
    called = _called(source)
    try:
        return analysis.match(names, trim_pattern, called)
    except ValueError as error:
        ids = list(trim_ids(names, trim_pattern, called))
        if analysis.y.index.isin(ids).any() or analysis.unusable.index.isin(ids).any():
            prefix = "" if species == SOLE_SPECIES else f"{species}: "
            raise ValueError(f"{prefix}{error}") from None
        raise Skip(str(error)) from None  # it may be a species that only other cohorts carry
