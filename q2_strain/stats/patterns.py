"""Genes that the same samples carry, or nearly the same."""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from q2_strain.runtime.compiled import kernel
from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.row_sums import sum_bits

BLOCK_R2 = 0.7
# With more patterns than this, block sizes are estimated from an even sample of them.
MOST_COMPARED = 30_000


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each kind, in an order that the rows' own does not affect; and each row's kind."""
    keys = np.ascontiguousarray(np.packbits(rows, axis=1) if rows.dtype == bool else rows)
    whole = keys.view(np.dtype((np.void, keys.shape[1] * keys.itemsize))).ravel()
    _, first, kind = np.unique(whole, return_index=True, return_inverse=True)
    return first, kind


def count_carriers(carriers: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """Row sums of a boolean matrix, over the columns `among` if given."""
    bits = np.packbits(carriers, axis=1)
    if among is not None:
        bits &= np.packbits(among)
    return sum_bits(bits)


def block_sizes(patterns: np.ndarray, copies: np.ndarray, threads: int = 1) -> np.ndarray:
    """For each boolean pattern, the genes with r² > 0.7 to it, counting its own `copies`."""
    count, n = patterns.shape
    bits = np.zeros((count, -(-n // 256) * 32), dtype=np.uint8)
    bits[:, : -(-n // 8)] = np.packbits(patterns, axis=1)
    words = bits.view(np.uint64)
    carriers = sum_bits(bits)
    # r² ignores which state is called present, so take the rarer. Patterns of unlike frequency
    # cannot reach the threshold, and sorting lets each skip them.
    everyone = np.zeros(bits.shape[1], dtype=np.uint8)
    everyone[: -(-n // 8)] = np.packbits(np.ones(n, dtype=bool))
    bits[2 * carriers > n] ^= everyone
    rarer = np.minimum(carriers, n - carriers)
    order = np.argsort(rarer, kind="stable")
    words, rarer = words[order], rarer[order]

    stride = -(-count // MOST_COMPARED)
    odds = rarer / (n - rarer)
    first = np.searchsorted(odds[::stride], odds * BLOCK_R2)
    stop = np.searchsorted(odds[::stride], odds / BLOCK_R2, side="right")
    others = [np.ascontiguousarray(a[::stride]) for a in (words, rarer, copies[order] * stride)]
    own = np.where(np.arange(count) % stride == 0, np.arange(count) // stride, -1)

    def neighbours(rows: slice) -> np.ndarray:
        return _count_near(words[rows], rarer[rows], own[rows], first[rows], stop[rows], n, *others)

    sizes = copies.astype(np.int64)
    sizes[order] += np.concatenate(map_threads(neighbours, chunks(count, 512), threads))
    return sizes


def _count_bits(_: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


popcount: Any = intrinsic(_count_bits)


@kernel
def _count_near(
    words: np.ndarray,
    ones: np.ndarray,
    own: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    n: int,
    other_words: np.ndarray,
    other_ones: np.ndarray,
    other_copies: np.ndarray,
) -> np.ndarray:
    near = np.zeros(len(words), dtype=np.int64)
    for g in range(len(words)):
        a = ones[g]
        # Either the patterns or their complements must agree in nearly all samples.
        slack = int(0.45 * a) + 1
        may_mirror = a > 0.4 * n
        for h in range(first[g], stop[g]):
            differ = 0
            for w in range(0, words.shape[1], 4):
                for k in range(4):
                    differ += popcount(words[g, w + k] ^ other_words[h, w + k])
                if differ > slack and (not may_mirror or 64 * (w + 4) - differ > slack + 256):
                    break
            else:
                b = other_ones[h]
                covariance = float(n * ((a + b - differ) // 2) - a * b)
                if h != own[g] and covariance**2 > BLOCK_R2 * a * (n - a) * b * (n - b):
                    near[g] += other_copies[h]
    return near
