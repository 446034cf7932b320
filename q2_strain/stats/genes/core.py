"""What a species' core genes say about each sample, whatever the table's unit.

Every strain has the core. So the share of it that a sample shows, and how evenly, tell how deeply
the species was sequenced there. Scaling a sample's values, as CPM does, changes neither.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_strain.stats.patterns import count_carriers

CORE_SHARE_OF_A_GENOME = 0.4
MOST_DEPTH = 200.0  # reads a gene, past which depth makes no difference
FEWEST_ACCESSORY_GENES = 20
MIXED_COPY_NUMBER = 0.8
MIXED_GENE_COUNT = 1.1


@dataclass(frozen=True)
class Core:
    genes: np.ndarray  # (genes,) booleans
    share: np.ndarray  # (samples,) the share of those genes that each sample shows
    best_samples: np.ndarray  # (samples,) booleans: those that show about as much of it as any


def find_core(present: np.ndarray) -> Core:
    """The genes that the best-covered samples most often have, in boolean genes × samples.

    Genes and samples are chosen from each other in turn. Gene counts only start that off, as
    the samples with most genes may be mixtures, or one clade with a large genome.
    """
    counts = count_genes(present)
    rank = int(np.clip(np.count_nonzero(counts) // 20, 1, 5))  # so that no one sample decides
    size = np.sort(counts)[-rank]
    best = 3 * counts >= size
    for _ in range(3):
        carriers = count_carriers(present, best)
        ranked = np.sort(carriers)[::-1]
        fewest = max(ranked[int(CORE_SHARE_OF_A_GENOME * size)], 0.9 * ranked[size // 10], 1)
        genes = carriers >= fewest
        share = count_genes(present[genes]) / genes.sum()
        best = share >= 0.8 * np.sort(share)[-rank]
    return Core(genes, share, best)


def count_genes(present: np.ndarray) -> np.ndarray:
    """Column sums of boolean genes × samples. Bytes are added 255 rows at a time, for speed."""
    counts = np.zeros(present.shape[1], np.int64)
    for start in range(0, len(present), 255):
        counts += present[start : start + 255].view(np.uint8).sum(axis=0, dtype=np.uint8)
    return counts


def misses_follow_depth(core: Core) -> bool:
    """Whether some samples miss more of the core than others, past what chance would give.

    If not, its gaps are the strains' own: the table is all deep, or holds no true core.
    """
    share = core.share[core.share > 0]
    return bool(share.var() > 2 * share.mean() * (1 - share.mean()) / core.genes.sum())


def depth_from_evenness(values: sparse.csr_array, core: Core, count_misses: bool) -> np.ndarray:
    """Each sample's depth: the log10 reads a gene whose counting noise would be this uneven.

    values: genes × samples. Each core gene is taken relative to its usual abundance, x, and the
    evenness is mean(√x)² / mean(x). For r reads a gene, its log is about -1 / (4 r).
    """
    rows = values[np.flatnonzero(core.genes)]
    totals = np.ones(rows.shape[0]) @ rows
    usual = rows @ (core.best_samples / np.where(totals > 0, totals, 1))
    relative = (1 / usual) @ rows
    np.sqrt(rows.data, out=rows.data)
    counted = len(usual) * (1 if count_misses else core.share)
    evenness = (usual**-0.5 @ rows) ** 2 / np.where(totals > 0, relative * counted, 1)
    noise = -4 * np.log(np.clip(evenness, 0.5 / len(usual), 1))
    # Rounded, so that the digits that a table was saved with make no difference.
    return -np.log10(noise + 1 / MOST_DEPTH).round(3)


def several_strains(
    values: sparse.csr_array, present: np.ndarray, core: Core, covered: np.ndarray
) -> np.ndarray:
    """Which of the `covered` samples seem to hold more than one strain."""
    mixed = np.zeros(len(covered), dtype=bool)
    if covered.any():
        diluted = _has_diluted_genes(values, present, core, covered)
        mixed[covered] = diluted | _has_surplus_genes(present, core, covered)
    return mixed


def _has_diluted_genes(
    values: sparse.csr_array, present: np.ndarray, core: Core, covered: np.ndarray
) -> np.ndarray:
    """In a mixture only some cells have an accessory gene, so it is scarcer than the core."""
    carriers = count_carriers(present, covered)
    prevalence = carriers / covered.sum()
    accessory = (carriers >= 3) & (prevalence <= 0.6) & ~core.genes
    n_accessory = count_genes(present[accessory])[covered]
    judged = n_accessory >= FEWEST_ACCESSORY_GENES
    if not judged.any():
        return judged
    level = (core.genes @ values)[covered] / np.maximum(core.share[covered], 1e-9)
    weight = np.zeros(len(covered))
    weight[covered] = 1 / np.where(level > 0, level, np.inf)
    usual = (values @ weight) / np.maximum(carriers, 1)
    copies = (accessory / np.where(usual > 0, usual, 1) @ values * weight)[covered]
    copies /= np.maximum(n_accessory, 1)
    # Mixtures only lower it, so the upper half of the samples gives its value and its noise.
    typical, upper = np.quantile(copies[judged], [0.6, 0.9])
    return judged & (copies < min(MIXED_COPY_NUMBER * typical, typical - 3 * (upper - typical)))


def _has_surplus_genes(present: np.ndarray, core: Core, covered: np.ndarray) -> np.ndarray:
    """More of the ordinary strains' genes than any has. A large genome's surplus is its own."""
    share = np.maximum(core.share, 1e-9)
    size = count_genes(present) / share
    ordinary = covered & (size <= np.median(size[covered]))
    common = count_carriers(present, ordinary) >= 0.1 * ordinary.sum()
    size = (count_genes(present[common]) / share)[covered]
    typical, upper = np.quantile(size, [0.5, 0.75])
    return size > max(MIXED_GENE_COUNT * upper, typical + 5 * (upper - typical))
