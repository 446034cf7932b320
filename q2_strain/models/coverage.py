"""Coverage calls for each species, and the result that holds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.block import Block
from q2_strain.data.reference_genomes import match_references
from q2_strain.data.results import Result, ResultFolder
from q2_strain.data.table import Table
from q2_strain.data.wording import some
from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species
from q2_strain.stats import coverage as rules
from q2_strain.stats.positions import spread

MOST_CURVES = 300
CURVE_COLUMNS = [f"p{point * 100:.0f}" for point in rules.CURVE_POINTS]


@dataclass(frozen=True)
class Calls:
    """For every sample of the table."""

    well_covered: np.ndarray
    n_genes: np.ndarray
    depth: np.ndarray  # the median log10 abundance; NaN in a 0/1 table


class Coverage:
    """The calls of a coverage artifact, or the default ones if there is none."""

    def __init__(self, table: Table, folder: ResultFolder | None) -> None:
        self._n_samples = len(table.sample_ids)
        self._stored: dict[str, pd.DataFrame] | None = None
        if folder is None:
            return
        species = folder.table("species", ["species"])["species"]
        if unknown := sorted(set(table.species) - set(species)):
            raise ValueError(
                f"The coverage has no calls for {some(unknown)}. Make it from this table."
            )
        samples = folder.table("samples")
        samples["position"] = pd.Index(table.sample_ids).get_indexer(samples["sample_id"])
        samples = samples[samples["position"] >= 0]
        self._sample_ids = table.sample_ids
        self._stored = dict.fromkeys(species, samples[:0]) | dict(iter(samples.groupby("species")))

    def of(self, block: Block, threads: int = 1) -> Calls:
        if self._stored is None:
            return call_block(block, threads)[0]
        rows, n = self._stored[block.species], self._n_samples
        calls = Calls(np.zeros(n, dtype=bool), np.zeros(n, dtype=np.int64), np.full(n, np.nan))
        calls.well_covered[rows["position"]] = rows["well_covered"]
        calls.n_genes[rows["position"]] = rows["n_genes"]
        calls.depth[rows["position"]] = rows["median_log_abundance"]
        if (uncalled := (calls.n_genes == 0) & (block.genes_per_sample > 0)).any():
            raise ValueError(
                f"The coverage has no call for {block.species} in "
                f"{some(self._sample_ids[uncalled])}. Make it from this table."
            )
        return calls


def call_block(
    block: Block, threads: int, method: str = "adaptive", fewest_genes: float = 1
) -> tuple[Calls, np.ndarray | None]:
    """The calls, and each sample's rank-abundance curve if the table has abundances."""
    if block.is_binary:
        counts = block.genes_per_sample
        return Calls(counts >= max(fewest_genes, 1), counts, np.full(len(counts), np.nan)), None
    profiles = rules.profile_samples(block.values, threads)
    counts, depth = profiles.n_genes, profiles.median_log_abundance
    covered = counts > 0
    if method != "none":
        rule = rules.adaptive_calls if method == "adaptive" else rules.kmeans_calls
        covered[counts > 0] = rule(counts[counts > 0], depth[counts > 0], len(block.rows))
    return Calls(covered & (counts >= fewest_genes), counts, depth), profiles.curves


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
        calls, curves = call_block(block, threads, method, fewest)
        seen = by_id[calls.n_genes[by_id] > 0]
        tables = {"samples": _samples_table(table.sample_ids[seen], species, calls, seen)}
        if curves is not None:
            ranked = seen[np.argsort(calls.n_genes[seen], kind="stable")]
            drawn = ranked[spread(len(seen), MOST_CURVES)]
            tables["curves"] = pd.DataFrame(curves[drawn], columns=CURVE_COLUMNS)
            tables["curves"].insert(0, "sample_id", table.sample_ids[drawn])
        well = int(calls.well_covered.sum())
        counts = {
            "n_samples": len(seen),
            "n_well_covered": well,
            "n_poorly_covered": len(seen) - well,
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


def _samples_table(ids: np.ndarray, species: str, calls: Calls, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "sample_id": ids,
            "species": species,
            "n_genes": calls.n_genes[rows],
            "median_log_abundance": calls.depth[rows],
            "well_covered": calls.well_covered[rows],
        }
    )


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
