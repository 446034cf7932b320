"""The join of a HUMAnN pathway table, a table of species abundances and the metadata."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_strain.study.analysis import Analysis
from q2_strain.study.matching import SampleMatch
from q2_strain.tables.species_names import match_species, sgbs_in
from q2_strain.tables.table import Table
from q2_strain.wording import some

SPECIES_TABLE = "the species table"
_LINEAGE = re.compile(r"[a-z]__")
_STRATIFIED = re.compile(r"(?![a-z]__).*\|([gs]__|unclassified$)")
_ABOVE_SPECIES = re.compile(r"(?:.*[|;]\s*)?[dkpcofg]__[^|;.]*|unclassified|unknown", re.I)


@dataclass(frozen=True)
class SpeciesPathways:
    """The samples with both the species and a pathway of it, and the pathways seen in those."""

    feature_ids: np.ndarray
    pathways: np.ndarray
    names: np.ndarray
    sample_ids: np.ndarray
    abundances: np.ndarray  # pathways × samples
    species_abundance: np.ndarray
    n_unseen: int  # the species' other rows
    n_without_species: int  # samples that have its pathways, but 0 in the species table


class PathwayJoin:
    def __init__(
        self,
        table: Table,
        species_table: Table,
        analysis: Analysis,
        species_names: pd.DataFrame | None = None,
        trim_pattern: str | None = None,
    ) -> None:
        _refuse_swapped(table, species_table)
        self._table = table
        self.matched, columns = _shared_samples(table, species_table, analysis, trim_pattern)

        ids = species_table.feature_ids
        rows = np.flatnonzero([not _ABOVE_SPECIES.fullmatch(id_) for id_ in ids])
        if not len(rows):
            raise ValueError(
                f"No row of {SPECIES_TABLE} is a species: it has {some(ids)}. "
                "Use MetaPhlAn's profile down to the species level."
            )
        self._abundance = species_table.read(rows)[:, columns]
        self._row = {id_: row for row, id_ in enumerate(ids[rows])}
        sgbs = species_table.annotation("sgb")
        self._sgbs = {} if sgbs is None else dict(zip(ids, sgbs, strict=True))
        self.match = match_species(
            table.species,
            list(self._row),
            species_names,
            other_sgbs=self._sgbs,
            source=SPECIES_TABLE,
        )
        if not self.match.matches:
            raise ValueError(
                f"The two tables share no species. The pathway table has {some(table.species, 3)}, "
                f"and {SPECIES_TABLE} has {some(self._row, 3)}. Use the MetaPhlAn profiles that "
                "HUMAnN was run with, or map the names with species_names."
            )
        self.dropped = [
            *self.matched.dropped,
            *table.dropped_rows(),
            {
                "what": "species table rows",
                "count": len(ids) - len(rows),
                "reason": "unclassified, or above the species level",
            },
        ]

    def unmatched(self) -> pd.DataFrame:
        """Both tables' unmatched species, but for those of the species table that are all 0."""
        n_samples = np.diff(self._abundance.indptr)
        others = [name for name in self.match.unmatched_others if n_samples[self._row[name]]]
        rows = [(name, "table", reason) for name, reason in self.match.unmatched.items()]
        rows += [
            (name, "species_table", "no match in the pathway table") for name in sorted(others)
        ]
        return pd.DataFrame(rows, columns=["name", "input", "reason"], dtype=object)

    def pooled_sgbs(self, species: str) -> list[str]:
        """If this is one SGB, the others that its species' abundance includes."""
        own = sgbs_in(species)
        pooled = sgbs_in(self._sgbs.get(self.match.matches[species], ""))
        return sorted(pooled - own) if own & pooled else []

    def of_species(self, species: str) -> SpeciesPathways:
        block = self._table.block(species)
        values = block.values[:, self.matched.positions]
        abundance = self._abundance[[self._row[self.match.matches[species]]]].toarray()[0]
        has_pathway = np.bincount(values.indices, minlength=len(abundance)) > 0
        samples = np.flatnonzero(has_pathway & (abundance > 0))
        values = values[:, samples]
        # Sorted, so that the table's order changes no draw.
        rows = np.flatnonzero(np.diff(values.indptr))
        rows = rows[np.argsort(block.feature_ids[rows])]
        # Joined runs can name one pathway in two ways, and then only the whole ids differ.
        distinct = len(set(block.genes[rows])) == len(rows)
        return SpeciesPathways(
            feature_ids=block.feature_ids[rows],
            pathways=(block.genes if distinct else block.feature_ids)[rows],
            names=block.names[rows],
            sample_ids=self.matched.ids[samples],
            abundances=values[rows].toarray(),
            species_abundance=abundance[samples],
            n_unseen=len(block.rows) - len(rows),
            n_without_species=int(has_pathway.sum()) - len(samples),
        )


def _refuse_swapped(table: Table, species_table: Table) -> None:
    lineages = [id_ for id_ in table.feature_ids[:100] if _LINEAGE.match(id_)]
    strata = [id_ for id_ in species_table.feature_ids[:1000] if _STRATIFIED.match(id_)]
    faults = [f"`table` holds taxa, such as {lineages[-1]!r}"] if lineages else []
    faults += [f"`species_table` holds pathways, such as {strata[-1]!r}"] if strata else []
    if faults:
        raise ValueError(
            f"The tables seem to be swapped: {', and '.join(faults)}. Give HUMAnN's pathway "
            "abundances as `table`, and MetaPhlAn's profiles as `species_table`."
        )


def _shared_samples(
    table: Table, species_table: Table, analysis: Analysis, trim_pattern: str | None
) -> tuple[SampleMatch, np.ndarray]:
    """The pathway table's usable samples that the species table has, and their columns in it."""
    ours = analysis.match(table.sample_ids, trim_pattern, "the pathway table")
    theirs = analysis.match(species_table.sample_ids, trim_pattern, SPECIES_TABLE)
    ids, in_ours, in_theirs = np.intersect1d(ours.ids, theirs.ids, return_indices=True)
    if not len(ids):
        raise ValueError(
            "The two tables share no sample that has the outcome and covariates. The pathway table "
            f"has {some(ours.ids) or 'none'}, and {SPECIES_TABLE} has {some(theirs.ids) or 'none'}."
        )
    lacking = {
        "what": "samples",
        "count": len(ours.ids) - len(ids),
        "reason": f"in the pathway table but not in {SPECIES_TABLE}",
    }
    counts = ours.counts | {"species_table": theirs.counts["data"], "usable": len(ids)}
    matched = SampleMatch(ids, ours.positions[in_ours], counts, [*ours.dropped, lacking])
    return matched, theirs.positions[in_theirs]
