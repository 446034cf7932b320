"""What the gene models start from: one species' covered samples, variable genes and design."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.data.results import ResultFolder
from q2_strain.models.class_sizes import require_both_classes
from q2_strain.models.genes.coverage import Calls, Coverage
from q2_strain.models.genes.table_checks import check_limits
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import Skip
from q2_strain.stats.genes.coverage import profile_samples
from q2_strain.stats.genes.trees import gene_distances
from q2_strain.stats.patterns import count_carriers
from q2_strain.study.analysis import SUBJECTS, Analysis
from q2_strain.study.checks import decides
from q2_strain.study.design import Design
from q2_strain.study.matching import SampleMatch
from q2_strain.tables.block import Block
from q2_strain.tables.table import Table

FEWEST_SAMPLES = 10
FEWEST_SAMPLES_PER_TERM = 3


@dataclass(frozen=True)
class GeneData:
    """Its units are samples, or subjects if each has one outcome."""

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


@dataclass(frozen=True)
class SpeciesGenes:
    """A species as it is loaded, once, whatever is then asked of it."""

    block: Block
    calls: Calls


@dataclass(frozen=True)
class GeneQuestion:
    """An analysis, matched to a table's samples, and how its genes are to be chosen."""

    analysis: Analysis
    matched: SampleMatch
    repeats: Repeats
    rarest: int  # a gene must be present in more units than this, and absent in more
    adjust_depth: bool
    predictor: str

    @classmethod
    def of(
        cls,
        table: Table,
        analysis: Analysis,
        *,
        trim_pattern: str | None,
        min_prevalence: float,
        adjust_depth: bool,
        independent: bool,
        predictor: str = "presence",
    ) -> "GeneQuestion":
        if predictor != "presence" and table.is_binary:
            raise ValueError("This table holds only 0 and 1, so `predictor` must be presence.")
        matched = analysis.match(table.sample_ids, trim_pattern, "the table")
        analysis = analysis.subset(matched.ids).laid_out()
        units = len(analysis.y)
        if analysis.layout == SUBJECTS and analysis.subject is not None:
            units = analysis.subject.nunique()
        repeats, rarest = (
            Repeats.suspected(analysis, independent),
            rarest_count(min_prevalence, units),
        )
        return cls(analysis, matched, repeats, rarest, adjust_depth, predictor)

    def describe(self, table: Table) -> dict[str, Any]:
        """Its entries of run.json."""
        run = self.analysis.describe(self.matched)
        return run | {"dropped": run["dropped"] + table.dropped_rows()}

    def pose(self, species: SpeciesGenes, threads: int) -> GeneData:
        """Raises `Skip` if the species cannot be fitted."""
        block, calls = species.block, species.calls
        covered, summary = self._covered(calls)
        unit = "subjects" if self.analysis.layout == SUBJECTS else "samples"
        _require_samples(int(covered.sum()), "well-covered samples", summary)

        columns, analysis = self.matched.positions[covered], self.analysis.take(covered)
        if self.adjust_depth and (depths := calls.depths(columns)) is not None:
            analysis = analysis.with_depths(depths)
        analysis, mean_of, columns = _units(analysis, columns, unit, summary)

        def by_unit(values: np.ndarray) -> np.ndarray:
            return values if mean_of is None else values @ mean_of

        design = analysis.design(group_is_fixed=True)
        summary = {"n_samples": len(analysis.y)} | summary | {"note": design.note}
        _require_information(analysis, design, unit, summary)

        carriage = by_unit(block.presence(columns, threads))
        kept = variable_genes(carriage, self.rarest, must_vary=self.predictor == "presence")
        summary |= {"n_genes": len(kept), "n_genes_filtered": len(block.rows) - len(kept)}
        if not len(kept):
            raise Skip(f"no gene passes the prevalence filter in its {unit}", **summary)
        kept = kept[np.argsort(block.feature_ids[kept], kind="stable")]
        predictor = carriage = carriage[kept]
        if self.predictor != "presence":
            predictor = by_unit(_log_abundance(block, kept, columns, self.adjust_depth))
        self.repeats.refuse_if_alike(analysis.y.index, partial(gene_distances, carriage))
        return GeneData(
            block.species,
            block.feature_ids[kept],
            block.genes[kept],
            block.names[kept],
            predictor=predictor,
            carriage=carriage,
            analysis=analysis,
            design=design,
            depth=by_unit(calls.depth[columns]),
            mixed=by_unit(calls.mixed[columns]) > 0,
            genome_size=float(np.median(calls.n_genes[columns])),
            summary=summary,
        )

    def _covered(self, calls: Calls) -> tuple[np.ndarray, dict[str, Any]]:
        """Which of the analysis' samples to use, and the counts of the others."""
        columns = self.matched.positions
        covered, seen = calls.well_covered[columns], calls.n_genes[columns] > 0
        summary = {
            "n_undetected": int((~seen).sum()),
            "n_poorly_covered": int((seen & ~covered).sum()),
            "n_mixed": int((covered & calls.mixed[columns]).sum()),
        }
        if self.analysis.layout == SUBJECTS:
            subject = pd.factorize(self.analysis.subject)[0]
            enough = (2 * np.bincount(subject, covered) >= np.bincount(subject))[subject]
            summary["n_in_poorly_covered_subjects"] = int((covered & ~enough).sum())
            covered = covered & enough
        return covered, summary


class GeneSource:
    """A table and its coverage, which serve one species at a time."""

    def __init__(self, table: Table, coverage: ResultFolder | None, needs_depth: bool) -> None:
        check_limits(table)
        self.table, self._coverage = table, Coverage(table, coverage, needs_depth)

    def load(self, species: str, threads: int) -> SpeciesGenes:
        block = self.table.block(species, threads)
        return SpeciesGenes(block, self._coverage.of(block, threads))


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
    merged = analysis.layout == SUBJECTS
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
    one_sided = " in levels with more than one outcome" * bool(summary["n_in_one_sided_levels"])
    _require_samples(n, f"well-covered {unit}{one_sided}", summary)
    if analysis.outcome.is_binary:
        summary["n_cases"] = int(y.sum())
    require_both_classes(analysis, **summary)
    if analysis.visits is not None:
        summary["n_subjects"] = len(analysis.visits.counts)
        summary["n_changing_subjects"] = len(analysis.visits.changing(y)[1].counts)
    if n < FEWEST_SAMPLES_PER_TERM * len(design.terms):
        raise Skip(f"too few {unit} ({n}) for {len(design.terms)} model terms", **summary)
    if decides(design.x, y):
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
