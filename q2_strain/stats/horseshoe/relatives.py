"""Which genes are strongly correlated, without a genes × genes matrix.

A sketch holds the signs of a gene's random projections: the share of bits in which two sketches
differ estimates the angle between the genes. Sketches only steer proposals, so their error costs
the sampler no exactness.
"""

import numpy as np

from q2_strain.runtime.compiled import kernel
from q2_strain.stats.patterns import popcount

WORDS = 4
BITS = 64 * WORDS
# An angle of 45°, or a correlation of 0.7.
MOST_DIFFERING_BITS = BITS // 4


def sketch(genes: np.ndarray) -> np.ndarray:
    """(genes, rows) centred values to (genes, WORDS) words."""
    directions = np.random.default_rng(0).standard_normal((genes.shape[1], BITS), np.float32)
    return np.packbits(genes @ directions > 0, axis=1).view(np.uint64)


@kernel
def relation(sketches: np.ndarray, first: int, second: int) -> int:
    """1 for genes that go together, -1 for genes that exclude each other, else 0."""
    differing = np.int64(0)
    for word in range(WORDS):
        bits = sketches[first, word] ^ sketches[second, word]
        differing += popcount(bits)
    return int(differing <= MOST_DIFFERING_BITS) - int(differing >= BITS - MOST_DIFFERING_BITS)


@kernel
def list_relatives(sketches: np.ndarray, gene: int, relatives: np.ndarray) -> int:
    """Fill the start of `relatives`, the gene itself included, and return their number."""
    count = 0
    for other in range(len(sketches)):
        if relation(sketches, gene, other) != 0:
            relatives[count] = other
            count += 1
    return count


@kernel
def count_relatives(sketches: np.ndarray) -> np.ndarray:
    counts = np.empty(len(sketches), np.int64)
    relatives = np.empty(len(sketches), np.int64)
    for gene in range(len(sketches)):
        counts[gene] = list_relatives(sketches, gene, relatives)
    return counts
