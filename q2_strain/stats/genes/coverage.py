"""Which samples cover a species well enough that a missing gene is really absent."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_strain.runtime.compiled import kernel
from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads

# Where along each sample's ranked genes its abundance is recorded, closer together at the ends.
CURVE_POINTS = np.array([0, 1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98, 99, 100]) / 100
MOST_GENES_UNLOGGED = 50_000
CELLS_PER_BAND = 1 << 21
WELL_COVERED = 0.7
FEWEST_GENOMES_FOR_SD = 5


@dataclass(frozen=True)
class Profiles:
    """For every sample; NaN where it has no gene."""

    n_genes: np.ndarray
    curves: np.ndarray  # samples × CURVE_POINTS: log10 abundance, from the top gene down

    @property
    def median_log_abundance(self) -> np.ndarray:
        return self.curves[:, CURVE_POINTS.searchsorted(0.5)]


def profile_samples(values: sparse.csr_array, threads: int = 1) -> Profiles:
    """`values` is genes × samples, without stored zeros."""
    values.sum_duplicates()  # which also sorts each row
    n_samples = values.shape[1]
    counts, curves = np.zeros(n_samples, np.int64), np.full((n_samples, len(CURVE_POINTS)), np.nan)

    def profile(band: slice) -> None:
        by_sample = np.empty((band.stop - band.start, values.shape[0]))
        _gather_band(
            values.indptr, values.indices, values.data, band.start, by_sample, counts[band]
        )
        seen = np.flatnonzero(counts[band])
        for sample in seen:
            by_sample[sample, : counts[band.start + sample]].sort()
        position = np.outer(counts[band][seen] - 1, 1 - CURVE_POINTS)
        below, above = (
            np.log10(by_sample[seen[:, None], end(position).astype(int)])
            for end in (np.floor, np.ceil)
        )
        curves[band][seen] = below + (position % 1) * (above - below)

    map_threads(profile, chunks(n_samples, max(64, CELLS_PER_BAND // values.shape[0])), threads)
    return Profiles(counts, curves)


@kernel
def _gather_band(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    first: int,
    by_sample: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Put the values of each sample from `first` on at the start of its row, and count them."""
    for gene in range(len(indptr) - 1):
        low, high = indptr[gene], indptr[gene + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if indices[middle] < first else (low, middle)
        for cell in range(low, indptr[gene + 1]):
            sample = indices[cell] - first
            if sample >= len(counts):
                break
            by_sample[sample, counts[sample]] = data[cell]
            counts[sample] += 1


def kmeans_calls(n_genes: np.ndarray, depth: np.ndarray, species_genes: int) -> np.ndarray:
    """The published rule: of two clusters, the one with more genes is well covered."""
    count = np.log1p(n_genes) if species_genes > MOST_GENES_UNLOGGED else n_genes
    points = np.column_stack([_standardise(count), _standardise(depth) / 2])
    ranked = points[np.lexsort(points.T[::-1])]
    if (ranked[0] == ranked[-1]).all():
        return np.ones(len(points), dtype=bool)
    from sklearn.cluster import KMeans  # slow to import, and only this rule needs it

    fit = KMeans(2, init=ranked[[0, -1]], n_init=1, tol=0).fit(points)
    return fit.labels_ == max((0, 1), key=lambda label: tuple(fit.cluster_centers_[label]))


def adaptive_calls(core_share: np.ndarray) -> np.ndarray:
    """The samples that show at least 70% as much of the core as most well-covered samples do.

    That is about 70% of it, or less in a study where few samples show it all.
    """
    covered = core_share >= WELL_COVERED * core_share.max()
    while True:
        wider = core_share >= WELL_COVERED * np.quantile(core_share[covered], 0.25)
        if wider.sum() <= covered.sum():
            return covered
        covered = wider


def fewest_genes_in_a_genome(genome_sizes: np.ndarray) -> float:
    """The gene count under which a sample is unlike these reference genomes."""
    if len(genome_sizes) < FEWEST_GENOMES_FOR_SD:
        return float(genome_sizes.mean() * 2 / 3)
    return float(genome_sizes.mean() - 2 * genome_sizes.std(ddof=1))


def _standardise(values: np.ndarray) -> np.ndarray:
    varies = np.ptp(values) > 1e-12
    return (values - values.mean()) / values.std() if varies else np.zeros(len(values))
