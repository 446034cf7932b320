"""Which samples cover a species well enough that a missing gene is really absent."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

# Where along each sample's ranked genes its abundance is recorded, closer together at the ends.
CURVE_POINTS = np.array([0, 1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98, 99, 100]) / 100
MOST_GENES_UNLOGGED = 50_000
ONE_PLATEAU = 0.8
FEWEST_GENOMES_FOR_SD = 5


@dataclass(frozen=True)
class Profiles:
    """For every sample; NaN where it has no gene."""

    n_genes: np.ndarray
    curves: np.ndarray  # samples × CURVE_POINTS: log10 abundance, from the top gene down

    @property
    def median_log_abundance(self) -> np.ndarray:
        return self.curves[:, CURVE_POINTS.searchsorted(0.5)]


def profile_samples(values: sparse.csr_array) -> Profiles:
    """`values` is genes × samples, without stored zeros."""
    by_sample = values.tocsc()
    data, starts, counts = by_sample.data, by_sample.indptr[:-1], np.diff(by_sample.indptr)
    seen = np.flatnonzero(counts)
    for sample in seen:
        data[starts[sample] : starts[sample] + counts[sample]].sort()
    position = np.outer(counts[seen] - 1, 1 - CURVE_POINTS)
    below, above = (
        np.log10(data[starts[seen, None] + end(position).astype(int)])
        for end in (np.floor, np.ceil)
    )
    curves = np.full((len(counts), len(CURVE_POINTS)), np.nan)
    curves[seen] = below + (position % 1) * (above - below)
    return Profiles(counts.astype(np.int64), curves)


def kmeans_calls(n_genes: np.ndarray, depth: np.ndarray, species_genes: int) -> np.ndarray:
    """The published rule: of two clusters, the one with more genes is well covered."""
    count = np.log1p(n_genes) if species_genes > MOST_GENES_UNLOGGED else n_genes
    points = np.column_stack([_standardise(count), _standardise(depth) / 2])
    ranked = points[np.lexsort(points.T[::-1])]
    centres = ranked[[0, -1]]
    upper = np.ones(len(points), dtype=bool)
    for _ in range(100):
        low, high = (((points - centre) ** 2).sum(axis=1) for centre in centres)
        if np.array_equal(high <= low, upper):
            break
        upper = high <= low
        centres = np.array([points[~upper].mean(axis=0), points[upper].mean(axis=0)])
    return upper if tuple(centres[1]) >= tuple(centres[0]) else ~upper


def adaptive_calls(n_genes: np.ndarray, depth: np.ndarray, species_genes: int) -> np.ndarray:
    """k-means always splits, so undo a split that only cuts the plateau of full genomes."""
    covered = kmeans_calls(n_genes, depth, species_genes)
    if covered.all() or np.median(n_genes[~covered]) >= ONE_PLATEAU * np.median(n_genes[covered]):
        covered[:] = True
    return covered & (2 * n_genes >= np.median(n_genes[covered]))


def fewest_genes_in_a_genome(genome_sizes: np.ndarray) -> float:
    """The gene count under which a sample is unlike these reference genomes."""
    if len(genome_sizes) < FEWEST_GENOMES_FOR_SD:
        return float(genome_sizes.mean() * 2 / 3)
    return float(genome_sizes.mean() - 2 * genome_sizes.std(ddof=1))


def _standardise(values: np.ndarray) -> np.ndarray:
    varies = np.ptp(values) > 1e-12
    return (values - values.mean()) / values.std() if varies else np.zeros(len(values))
