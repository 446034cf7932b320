"""The genes that each pair of genomes shares, and whether the genomes fall into two groups."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from q2_strain.runtime.positions import chunks

CELLS_PER_PRODUCT = 1 << 23
# Two groups stand apart when their pairs overlap less than this share of what pairs within do.
APART = 2 / 3


@dataclass(frozen=True)
class Overlap:
    shared: np.ndarray  # genomes × genomes; the diagonal is each genome's gene count
    order: np.ndarray  # puts like genomes side by side
    in_smaller_group: np.ndarray  # the deepest split of the genomes
    within: float  # median overlap of two genomes on one side of it; NaN if there are only two
    between: float

    @property
    def is_split(self) -> bool:
        return self.between < APART * self.within


def genome_overlap(presence: sparse.csr_array) -> Overlap:
    """`presence` is genes × genomes, for two or more genomes that each have a gene.

    A pair's overlap is its shared genes over the smaller genome's, so that a genome that is
    merely incomplete stays with its relatives.
    """
    n_genes, n_genomes = presence.shape
    shared = np.zeros((n_genomes, n_genomes), dtype=np.int32)
    for rows in chunks(n_genes, CELLS_PER_PRODUCT // n_genomes):
        part = (presence[rows] > 0).astype(np.float32).toarray()
        shared += (part.T @ part).astype(np.int32)

    sizes = shared.diagonal()
    smaller = squareform(np.minimum.outer(sizes, sizes), checks=False)
    overlap = squareform(shared, checks=False) / smaller
    tree = hierarchy.linkage(1 - overlap, "average")
    order = hierarchy.leaves_list(tree)
    first_child = int(tree[-1, 0])
    n_first = 1 if first_child < n_genomes else int(tree[first_child - n_genomes, 3])
    side = np.isin(np.arange(n_genomes), order[:n_first])
    across = squareform(side[:, None] != side)
    return Overlap(
        shared,
        order,
        side if 2 * n_first <= n_genomes else ~side,
        within=float(np.median(overlap[~across])) if n_genomes > 2 else np.nan,
        between=float(np.median(overlap[across])),
    )
