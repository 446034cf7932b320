"""What a feature id says: `gene: its name|species`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Texts = Sequence[str] | np.ndarray

SOLE_SPECIES = "species"
# An annotation and its value, for rows that were 0 and 1 in their own file and so lost no depth.
MEASURE, PRESENCE = "measure", "presence"

_BOOKKEEPING = re.compile(
    r"(UNMAPPED|READS_UNMAPPED|UNGROUPED|UNINTEGRATED|Uni(Ref|Clust)\d+_unknown)(:|\||$)"
)
_TOTAL = "community totals, which belong to no species"
_UNCLASSIFIED = "unclassified, so they belong to no species"
_NOT_A_GENE = "HUMAnN's rows for unmapped, ungrouped, unintegrated or unknown reads"


@dataclass(frozen=True)
class Strata:
    rows: dict[str, np.ndarray]  # by species, in the order of their names
    skipped: dict[str, int]  # rows that are no species' gene, by reason
    stratified: bool  # whether the ids themselves name the species


def find_strata(feature_ids: Texts, species: Texts | None = None) -> Strata:
    """Group rows by species: by `species` where the table records it, else by their ids."""
    stratified = species is None and any("|" in id_ for id_ in feature_ids)
    if species is None and not stratified:
        if any(_BOOKKEEPING.match(id_) for id_ in feature_ids):
            raise ValueError(
                "This HUMAnN table has community totals only, and no `gene|species` row. "
                "Use the stratified table."
            )
        species = [SOLE_SPECIES] * len(feature_ids)

    rows: dict[str, list[int]] = {}
    skipped: Counter[str] = Counter()
    for row, id_ in enumerate(feature_ids):
        if species is not None:
            rows.setdefault(species[row], []).append(row)
            continue
        _, bar, stratum = id_.rpartition("|")
        if _BOOKKEEPING.match(id_):
            skipped[_NOT_A_GENE] += 1
        elif not bar:
            skipped[_TOTAL] += 1
        elif stratum == "unclassified":
            skipped[_UNCLASSIFIED] += 1
        else:
            rows.setdefault(stratum, []).append(row)
    return Strata({name: np.array(rows[name]) for name in sorted(rows)}, dict(skipped), stratified)


def gene_and_name(feature_id: str) -> tuple[str, str]:
    """The gene (or pathway) of a stratified id, and its name if HUMAnN gave it one."""
    gene, _, name = feature_id.rpartition("|")[0].partition(": ")
    return gene, "" if name == "NO_NAME" else name
