"""Fit every species' PGLMM, then correct across species."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.alignment import Alignment, trim_ids
from q2_strain.data.columns import is_numeric, read_levels
from q2_strain.data.draws import draws_file_name, write_draws
from q2_strain.data.features import SOLE_SPECIES
from q2_strain.data.phylogenies import Distances, Phylogenies
from q2_strain.data.results import Result
from q2_strain.data.study import Study, build_study, refuse_id_like
from q2_strain.data.tree_folder import SpeciesTree
from q2_strain.models.pglmm.settings import Settings
from q2_strain.models.pglmm.tables import NamedClades, species_row, species_tables
from q2_strain.models.pglmm.units import Units, relate
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species
from q2_strain.stan.runner import require_cmdstan
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.stats.pglmm.fit import TIP_STRIDE, Comparison, compare
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.stats.posterior import Draws
from q2_strain.stats.seeds import named_stream

MAX_COLUMNS = 200
MAX_LOG_ODDS = 30
MAX_SAVED_TIP_DRAWS = 100_000_000
MAX_STAN_TIPS = 10_000
_DROPPED_COLUMNS = ["species", "what", "count", "reason"]

Attachments = dict[str, Callable[[Path], object]]


def fit_lineages(
    phylogenies: Phylogenies, metadata: pd.DataFrame, settings: Settings, threads: int = 1
) -> Result:
    """A species that cannot be fitted gets its reason, even if that leaves none."""
    if settings.engine == "stan":
        require_cmdstan()
    study = _read_study(metadata, settings)
    settings = settings.resolved(study.is_binary)
    clades = read_levels(metadata, settings.clades) if settings.clades else None
    skipped = dict(phylogenies.skipped_species)
    matched: dict[str, tuple[SpeciesTree | Distances, Alignment]] = {}
    # Every tree is matched before any is fitted, so that a fault in the ids is told at once.
    for species, read in phylogenies.readers.items():
        source = read()
        try:
            matched[species] = source, _match(source, study, settings.trim_pattern, species)
        except Skip as skip:
            skipped[species] = str(skip)
    attachments: Attachments = {}

    def fit(species: str, threads: int) -> SpeciesFit:
        if species in skipped:
            raise Skip(skipped[species])
        source, alignment = matched[species]
        counts = {"n_tips": alignment.counts["data"], "n_samples": len(alignment.ids)}
        labels = clades
        if clades is not None and study.subject is not None:
            labels = _commonest(clades[alignment.ids], study.subject[alignment.ids])
        try:
            units = relate(source, alignment, study, settings.root, settings.adjust_depth)
            named = NamedClades.of(units, labels)
            done = _fit_units(species, units, named, settings, threads, attachments)
        except Skip as skip:
            raise Skip(str(skip), **counts) from None
        if study.subject is not None:
            counts["n_subjects"] = len(units.tree.names)
        origin = {"tree_source": source.source if isinstance(source, SpeciesTree) else "distances"}
        return SpeciesFit(counts | done.summary | origin, done.tables)

    work = {species: len(alignment.ids) for species, (_, alignment) in matched.items()}
    tables = fit_each_species(dict.fromkeys(skipped, 0) | work, fit, threads)
    dropped = [
        {"species": species, **entry}
        for species, (_, alignment) in matched.items()
        for entry in alignment.dropped
    ]
    tables["dropped"] = pd.DataFrame(dropped, columns=_DROPPED_COLUMNS).astype({"count": int})
    run = {
        "action": "pglmm",
        "settings": {name: value for name, value in asdict(settings).items() if value is not None},
        "outcome": asdict(study.outcome),
        "skipped_files": dict(phylogenies.skipped_files),
    }
    return across_species(tables, run, attachments)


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
    source: SpeciesTree | Distances, study: Study, trim_pattern: str | None, species: str
) -> Alignment:
    is_matrix = isinstance(source, Distances)
    names = source.names if isinstance(source, Distances) else source.tree.names
    called = "the distance matrix" if is_matrix else "the tree"
    try:
        return study.match(names, trim_pattern, called)
    except ValueError as error:
        ids = list(trim_ids(names, trim_pattern, called))
        if study.y.index.isin(ids).any() or study.unusable.index.isin(ids).any():
            prefix = "" if species == SOLE_SPECIES else f"{species}: "
            raise ValueError(f"{prefix}{error}") from None
        raise Skip(str(error)) from None  # it may be a species that only other cohorts carry


def _read_study(metadata: pd.DataFrame, settings: Settings) -> Study:
    """The study, with the offset as numbers in its one extra column, if there is an offset."""
    study = build_study(
        metadata,
        settings.outcome,
        settings.case,
        settings.control,
        settings.covariates,
        settings.group,
        settings.subject,
        [settings.offset] if settings.offset else [],
    )
    if not settings.offset:
        return study
    offset = study.extras[settings.offset]
    if offset.name == study.outcome.column:
        raise ValueError(f"The outcome {offset.name!r} cannot also be the offset.")
    if is_numeric(offset):
        if study.is_binary and offset.abs().max() > MAX_LOG_ODDS:
            raise ValueError(
                f"The offset {offset.name!r} reaches {offset.abs().max():g}, but the offset of a "
                "binary outcome is in log odds. To adjust for it, list it under `covariates`."
            )
        return study
    if not study.is_binary:
        raise ValueError(
            f"The offset {offset.name!r} is categorical, which only a binary outcome allows. "
            "Give it as `group` or under `covariates`."
        )
    refuse_id_like(offset)
    rows = pd.DataFrame({"level": offset, "y": study.y, "subject": study.subject})
    counts = (rows if study.subject is None else rows.drop_duplicates()).groupby("level")["y"]
    log_odds = np.log((counts.sum() + 0.5) / (counts.size() - counts.sum() + 0.5))
    return replace(study, extras=offset.map(log_odds).astype(float).to_frame())


def _commonest(labels: pd.Series, subjects: pd.Series) -> pd.Series:
    votes = pd.DataFrame({"subject": subjects, "label": labels}).value_counts(sort=False)
    ranked = votes.sort_index().sort_values(ascending=False, kind="stable").reset_index()
    return ranked.drop_duplicates("subject").set_index("subject")["label"]


def _fit_units(
    species: str,
    units: Units,
    named: NamedClades,
    settings: Settings,
    threads: int,
    attachments: Attachments,
) -> SpeciesFit:
    problem, labels, note = _pose(units.study, settings.priors())
    _refuse_too_large(len(problem.outcome), settings)
    for_fit, for_test = named_stream(settings.random_seed, species).spawn(2)
    fit = compare(problem, units.correlation, named.clades, settings.sampling(threads), for_fit)
    row = species_row(fit, score_test(problem, units.correlation, for_test))
    if problem.is_binary:
        row = {"n_cases": int(problem.outcome.sum())} | row
    is_tree = units.correlation.rotation.size == 0
    row |= {"root": units.rooting, "layout": "tree" if is_tree else "clustering", "note": note}
    if settings.save_draws:
        attachments |= _draw_files(species, units, fit, labels)
    return SpeciesFit(row, species_tables(units, named, fit, labels))


def _pose(study: Study, priors: Priors) -> tuple[Problem, dict[str, list[str]], str]:
    """The problem, the names of its coefficients and groups, and a note of what was dropped."""
    y = study.y.to_numpy()
    offset = study.extras.to_numpy(dtype=float).sum(axis=1)
    if np.ptp(y) == 0:
        kind = "is a case" if y[0] else "is a control"
        raise Skip(f"every sample {kind if study.is_binary else 'has the same outcome'}")
    design = study.design(group_is_fixed=False)
    notes, group, levels = [design.note], None, np.array([])
    if study.group is not None and study.group.nunique() > 1:
        levels, group = np.unique(study.group.to_numpy(), return_inverse=True)
    elif study.group is not None:
        notes.append(f"{study.group.name} dropped as constant")
    if len(design.terms) + len(levels) > MAX_COLUMNS:
        raise Skip(f"over {MAX_COLUMNS} coefficients and groups, the limit; merge some levels")
    if len(y) < len(design.terms) + 3:
        raise Skip(f"{len(y)} samples are too few for {len(design.terms)} coefficients")
    if not study.is_binary and _is_explained(y - offset, design.x, group):
        raise Skip("the covariates, group and offset explain the outcome exactly")
    problem = Problem.standardized(y, study.is_binary, priors, design.x[:, 1:], offset, group)
    labels = {"coefficient": list(design.terms[1:]), "group_effect": list(levels)}
    return problem, labels, "; ".join(filter(None, notes))


def _is_explained(y: np.ndarray, x: np.ndarray, group: np.ndarray | None) -> bool:
    columns = pd.DataFrame(np.column_stack([y, x[:, 1:]]))
    within = columns - columns.groupby(np.zeros(len(y)) if group is None else group).transform(
        "mean"
    )
    rest, others = within.to_numpy()[:, 0], within.to_numpy()[:, 1:]
    rest = rest - others @ np.linalg.lstsq(others, rest, rcond=None)[0]
    return bool(np.ptp(y) == 0 or rest.std() <= 1e-6 * y.std())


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


def _draw_files(
    species: str, units: Units, fit: Comparison, labels: Mapping[str, list[str]]
) -> Attachments:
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
    return {
        f"{folder}/{draws_file_name(species)}": partial(
            write_draws, draws=draws, dims=dims, coords=coords
        )
        for folder, draws in contents.items()
    }
