"""What the gene models start from: one species' covered samples, variable genes and design."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.data.results import ResultFolder
from q2_strain.models.class_sizes import require_both_classes
from q2_strain.models.genes.coverage import Coverage
from q2_strain.models.genes.table_checks import check_limits
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import Skip
from q2_strain.stats.genes.coverage import profile_samples
from q2_strain.stats.genes.trees import gene_distances
from q2_strain.stats.patterns import count_carriers
from q2_strain.study.analysis import Analysis
from q2_strain.study.design import Design
from q2_strain.tables.block import Block
from q2_strain.tables.table import Table

FEWEST_SAMPLES = 10
FEWEST_SAMPLES_PER_TERM = 3


@dataclass(frozen=True)
class GeneData:
    """Its units are samples, or subjects if the study names them."""

    species: str
    feature_ids: np.ndarray  # of the genes that pass the prevalence filter, sorted
    genes: np.ndarray
    names: np.ndarray
    predictor: np.ndarray  # genes × units: booleans, shares of a subject's samples, or logs
    carriage: np.ndarray  # genes × units: booleans, or shares of a subject's samples
    analysis: Analysis  # of these units
    design: Design  # the intercept, covariates, depth and group
    depth: np.ndarray
    mixed: np.ndarray  # whether a unit has a sample of several strains
    genome_size: float  # a typical sample's gene count
    summary: dict[str, Any]  # what was kept and dropped, for species.tsv

    @property
    def y(self) -> np.ndarray:
        return self.analysis.y.to_numpy()

    @property
    def carriers(self) -> np.ndarray:
        return self.carriage if self.carriage.dtype == bool else self.carriage >= 0.5


class GeneSource:
    """Joins a table, its coverage and a study once, and then serves one species at a time."""

    def __init__(
        self,
        table: Table,
        coverage: ResultFolder | None,
        analysis: Analysis,
        *,
        trim_pattern: str | None,
        min_prevalence: float,
        adjust_depth: bool,
        independent: bool = False,
        predictor: str = "presence",
    ) -> None:
        check_limits(table)
        self._coverage = Coverage(table, coverage, adjust_depth)
        if predictor != "presence" and table.is_binary:
            raise ValueError("This table holds only 0 and 1, so `predictor` must be presence.")
        self.table = table
        self.matched = analysis.match(table.sample_ids, trim_pattern, "the table")
        self.analysis = analysis.subset(self.matched.ids)
        self._repeats = Repeats.suspected(self.analysis, independent)
        self._adjust_depth, self._predictor = adjust_depth, predictor
        units = (
            len(self.analysis.y)
            if self.analysis.subject is None
            else self.analysis.subject.nunique()
        )
        self._fewest = rarest_count(min_prevalence, units)

    def describe(self) -> dict[str, Any]:
        """The `outcome`, `samples` and `dropped` entries of run.json."""
        run = self.analysis.describe(self.matched)
        return run | {"dropped": run["dropped"] + self.table.dropped_rows()}

    def load(self, species: str, threads: int) -> GeneData:
        """Raises `Skip` if the species cannot be fitted."""
        block = self.table.block(species, threads)
        calls, columns = self._coverage.of(block, threads), self.matched.positions
        covered, seen = calls.well_covered[columns], calls.n_genes[columns] > 0
        summary: dict[str, Any] = {
            "n_undetected": int((~seen).sum()),
            "n_poorly_covered": int((seen & ~covered).sum()),
            "n_mixed": int((covered & calls.mixed[columns]).sum()),
        }
        if self.analysis.subject is not None:
            subject = pd.factorize(self.analysis.subject)[0]
            enough = (2 * np.bincount(subject, covered) >= np.bincount(subject))[subject]
            summary["n_in_poorly_covered_subjects"] = int((covered & ~enough).sum())
            covered = covered & enough
        unit = "samples" if self.analysis.subject is None else "subjects"
        _require_samples(int(covered.sum()), "well-covered samples", summary)

        columns = columns[covered]
        analysis, depths = self.analysis.subset(self.matched.ids[covered]), calls.depths(columns)
        if self._adjust_depth and depths is not None:
            analysis = analysis.with_depths(depths)
        analysis, mean_of, columns = _units(analysis, columns, unit, summary)

        def by_unit(values: np.ndarray) -> np.ndarray:
            return values if mean_of is None else values @ mean_of

        design = analysis.design(group_is_fixed=True)
        summary = {"n_samples": len(analysis.y)} | summary | {"note": design.note}
        _require_information(analysis, design, unit, summary)

        carriage = by_unit(block.presence(columns, threads))
        kept = variable_genes(carriage, self._fewest, must_vary=self._predictor == "presence")
        summary |= {"n_genes": len(kept), "n_genes_filtered": len(block.rows) - len(kept)}
        if not len(kept):
            raise Skip(f"no gene passes the prevalence filter in its {unit}", **summary)
        kept = kept[np.argsort(block.feature_ids[kept], kind="stable")]
        predictor = carriage = carriage[kept]
        if self._predictor != "presence":
            predictor = by_unit(_log_abundance(block, kept, columns, self._adjust_depth))
        self._repeats.refuse_if_alike(analysis.y.index, partial(gene_distances, carriage))
        labels = (block.feature_ids[kept], block.genes[kept], block.names[kept])
        genome_size = float(np.median(calls.n_genes[columns]))
        depth, mixed = by_unit(calls.depth[columns]), by_unit(calls.mixed[columns]) > 0
        return GeneData(
            species,
            *labels,
            predictor,
            carriage,
            analysis,
            design,
            depth,
            mixed,
            genome_size,
            summary,
        )


def rarest_count(min_prevalence: float, n_samples: int) -> int:
    """A gene must be present in more samples than this, and absent in more."""
    return int(min_prevalence * n_samples + 1e-9)


def variable_genes(carriage: np.ndarray, rarest: int, *, must_vary: bool = True) -> np.ndarray:
    """The rows of genes × samples that pass the prevalence filter. The outcome plays no part."""
    if carriage.dtype == bool:
        present = count_carriers(carriage)
        absent = carriage.shape[1] - present
    else:
        present, absent = count_carriers(carriage > 0), count_carriers(carriage < 1 - 1e-9)
    return np.flatnonzero((present > rarest) & ((absent > rarest) | (not must_vary)))


def _units(
    analysis: Analysis, columns: np.ndarray, unit: str, summary: dict[str, Any]
) -> tuple[Analysis, sparse.csr_array | None, np.ndarray]:
    """Merge subjects and leave out one-sided levels. The matrix averages samples into subjects."""
    merged = analysis.subject is not None
    analysis, member = analysis.by_subject() if merged else (analysis, np.arange(len(columns)))
    if analysis.y.nunique() < 2:
        raise Skip(
            f"all of its {len(analysis.y):,} well-covered {unit} have one outcome", **summary
        )
    mixed = analysis.in_mixed_levels()
    summary["n_in_one_sided_levels"] = int((~mixed).sum())
    used = mixed[member]
    analysis, member = (
        analysis.subset(analysis.y.index[mixed]),
        (np.cumsum(mixed) - 1)[member[used]],
    )
    if not merged or not used.any():
        return analysis, None, columns[used]
    shares = 1 / np.bincount(member)[member]
    mean_of = sparse.csr_array((shares, (np.arange(len(member)), member)))
    return analysis, mean_of, columns[used]


def _require_samples(count: int, what: str, summary: dict[str, Any]) -> None:
    if count < FEWEST_SAMPLES:
        raise Skip(f"too few {what}: {count}, and {FEWEST_SAMPLES} are needed", **summary)


def _require_information(
    analysis: Analysis, design: Design, unit: str, summary: dict[str, Any]
) -> None:
    n, y = len(analysis.y), analysis.y.to_numpy()
    one_sided = " in levels with both cases and controls" * bool(summary["n_in_one_sided_levels"])
    _require_samples(n, f"well-covered {unit}{one_sided}", summary)
    if analysis.is_binary:
        summary["n_cases"] = int(y.sum())
        require_both_classes(y, **summary)
    if n < FEWEST_SAMPLES_PER_TERM * len(design.terms):
        raise Skip(f"too few {unit} ({n}) for {len(design.terms)} model terms", **summary)
    centred = y - y.mean()
    basis = np.linalg.qr(design.x)[0]
    if np.linalg.norm(centred - basis @ (basis.T @ centred)) <= 1e-8 * np.linalg.norm(centred):
        raise Skip(f"the covariates alone decide the outcome in its {unit}", **summary)


def _log_abundance(
    block: Block, rows: np.ndarray, columns: np.ndarray, is_relative: bool
) -> np.ndarray:
    """log10, with an absent gene at half the smallest value.

    Relative to the species' median in each sample, it is the same in every unit.
    """
    dense = block.values[rows][:, columns].toarray()
    if is_relative:
        dense /= 10 ** profile_samples(block.values).median_log_abundance[columns]
    smallest = dense.min(where=dense > 0, initial=np.inf)
    return np.log10(np.maximum(dense, smallest / 2, out=dense), out=dense)
