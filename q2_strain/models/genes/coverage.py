"""Coverage calls for each species, and the result that holds them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import Result, ResultFolder
from q2_strain.models.genes.table_checks import require_depth
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species
from q2_strain.runtime.positions import spread
from q2_strain.stats.genes import core as core_genes
from q2_strain.stats.genes import coverage as rules
from q2_strain.study.depth import DEPTH_COLUMNS
from q2_strain.tables.block import Block
from q2_strain.tables.reference_genomes import match_references
from q2_strain.tables.table import Table
from q2_strain.wording import some

MOST_CURVES = 300
CURVE_COLUMNS = [f"p{point * 100:.0f}" for point in rules.CURVE_POINTS]


@dataclass(frozen=True)
class Calls:
    """For every sample of the table. The fields are also columns of samples.tsv."""

    well_covered: np.ndarray
    n_genes: np.ndarray
    core_share: np.ndarray  # NaN in a 0/1 table, as is depth
    depth: np.ndarray
    mixed: np.ndarray  # well covered, and seems to hold several strains

    @classmethod
    def without_depth(cls, well_covered: np.ndarray, n_genes: np.ndarray) -> "Calls":
        core_share, depth = np.full((2, len(n_genes)), np.nan)
        return cls(well_covered, n_genes, core_share, depth, np.zeros(len(n_genes), dtype=bool))

    def depths(self, samples: np.ndarray) -> pd.DataFrame | None:
        frame = pd.DataFrame({name: getattr(self, name)[samples] for name in DEPTH_COLUMNS})
        return None if np.isnan(self.depth[samples]).any() else frame


class Coverage:
    """The calls of a coverage artifact, or the default ones if there is none."""

    def __init__(self, table: Table, folder: ResultFolder | None, needs_depth: bool) -> None:
        self._sample_ids, self._needs_depth = table.sample_ids, needs_depth
        self._stored: dict[str, pd.DataFrame] | None = None
        if folder is None:
            if needs_depth:
                require_depth(table)
            return
        species = folder.table("species", ["species"])["species"]
        if unknown := sorted(set(table.species) - set(species)):
            raise ValueError(
                f"The coverage has no calls for {some(unknown)}. Make it from this table."
            )
        samples = folder.table("samples")
        samples["position"] = pd.Index(table.sample_ids).get_indexer(samples["sample_id"])
        samples = samples[samples["position"] >= 0]
        self._stored = dict.fromkeys(species, samples[:0]) | dict(iter(samples.groupby("species")))

    def of(self, block: Block, threads: int = 1) -> Calls:
        if self._stored is None:
            return call_block(block, threads)
        rows, n = self._stored[block.species], len(self._sample_ids)
        calls = Calls.without_depth(np.zeros(n, dtype=bool), np.zeros(n, dtype=np.int64))
        for name, values in vars(calls).items():
            values[rows["position"]] = rows[name]
        if (uncalled := (calls.n_genes == 0) & (block.genes_per_sample > 0)).any():
            raise ValueError(
                f"The coverage has no call for {block.species} in "
                f"{some(self._sample_ids[uncalled])}. Make it from this table."
            )
        if not (rows["depth"].isna() & rows["median_log_abundance"].notna()).any():
            return calls
        # Format version 1 has only the median abundance, which is no depth in a normalised table.
        if block.is_binary and self._needs_depth:
            raise ValueError(
                "This coverage was made by q2-strain 0.1, whose depths are wrong for tables in CPM "
                "or relative abundance, and this table holds only 0 and 1. Run call-coverage again "
                "on the table that it came from."
            )
        return replace(call_block(block, threads), well_covered=calls.well_covered)


def call_block(
    block: Block, threads: int, given: np.ndarray | None = None, fewest_genes: float = 1
) -> Calls:
    """`given` are another rule's calls, which then take the place of the adaptive ones."""
    if block.is_binary or not block.values.nnz:
        counts = block.genes_per_sample
        return Calls.without_depth(counts >= max(fewest_genes, 1), counts)
    present = block.presence(np.arange(block.values.shape[1]), threads)
    counts, core = core_genes.count_genes(present), core_genes.find_core(present)
    is_uneven = core_genes.misses_follow_depth(core)
    if given is None:
        given = rules.adaptive_calls(core.share) if is_uneven else core.share > 0
    covered = given & (counts >= max(fewest_genes, 1))
    depth = core_genes.depth_from_evenness(block.values, core, is_uneven)
    mixed = core_genes.several_strains(block.values, present, core, covered)
    return Calls(covered, counts, core.share if is_uneven else 1.0 * (core.share > 0), depth, mixed)


def _calls_of_other_rule(
    method: str, profiles: rules.Profiles, species_genes: int
) -> np.ndarray | None:
    covered = profiles.n_genes > 0
    if method == "kmeans":
        counts, abundance = profiles.n_genes[covered], profiles.median_log_abundance[covered]
        covered[profiles.n_genes > 0] = rules.kmeans_calls(counts, abundance, species_genes)
    return None if method == "adaptive" else covered


def call_coverage(
    table: Table,
    references: Table | None,
    method: str,
    min_genes: int,
    threads: int,
    settings: dict[str, Any],
) -> Result:
    """Tables `samples` (those with any gene of the species), `species`, and `curves`.

    `curves` gives log10 abundance at p0 … p100 percent of the way down a sample's ranked genes,
    for at most 300 samples a species, spread evenly over their gene counts.
    """
    matched = match_references(table.species, table.genes_of, references) if references else {}
    by_id = np.argsort(table.sample_ids)

    def call_species(species: str) -> SpeciesFit:
        block = table.block(species, threads)
        summary: dict[str, Any] = {"n_genes": len(block.rows)}
        if not block.values.nnz:
            raise Skip("no sample has any of its genes", **summary)
        if references and species in matched:
            summary |= _describe_genomes(references.block(matched[species]))
        fewest = max(min_genes, summary.get("reference_threshold", 0))
        profiles = None if block.is_binary else rules.profile_samples(block.values, threads)
        given = _calls_of_other_rule(method, profiles, len(block.rows)) if profiles else None
        calls = call_block(block, threads, given, fewest)
        seen = by_id[calls.n_genes[by_id] > 0]
        samples = {
            "sample_id": table.sample_ids[seen],
            "species": species,
            "n_genes": calls.n_genes[seen],
            "median_log_abundance": profiles.median_log_abundance[seen] if profiles else np.nan,
        }
        tables = {"samples": pd.DataFrame(samples | {k: v[seen] for k, v in vars(calls).items()})}
        if profiles:
            ranked = seen[np.argsort(calls.n_genes[seen], kind="stable")]
            drawn = ranked[spread(len(seen), MOST_CURVES)]
            tables["curves"] = pd.DataFrame(profiles.curves[drawn], columns=CURVE_COLUMNS)
            tables["curves"].insert(0, "sample_id", table.sample_ids[drawn])
        well = int(calls.well_covered.sum())
        counts = {
            "n_samples": len(seen),
            "n_well_covered": well,
            "n_poorly_covered": len(seen) - well,
            "n_mixed": int(calls.mixed.sum()),
        }
        return SpeciesFit(counts | summary, tables)

    tables = fit_each_species(table.sizes, call_species, threads)
    run = {
        "action": "call-coverage",
        "settings": settings,
        "samples": {"data": len(table.sample_ids)},
        "dropped": table.dropped_rows(),
    }
    if references and (unused := len(references.species) - len(set(matched.values()))):
        reason = "they match no species of the table"
        run["dropped"] = [
            *run["dropped"],
            {"what": "reference species", "count": unused, "reason": reason},
        ]
    return Result(tables, run)


def _describe_genomes(genomes: Block) -> dict[str, float]:
    sizes = genomes.genes_per_sample[genomes.genes_per_sample > 0]
    if not len(sizes):
        return {}
    return {
        "reference_genomes": len(sizes),
        "reference_mean": sizes.mean(),
        "reference_sd": sizes.std(ddof=1) if len(sizes) > 1 else np.nan,
        "reference_threshold": rules.fewest_genes_in_a_genome(sizes),
    }
