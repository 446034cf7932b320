"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), for many parameters at once.

ArviZ gives the same figures, but takes one parameter at a time and holds the GIL meanwhile.
"""

from functools import lru_cache

import numpy as np
from scipy import fft, special

from q2_strain.stats.row_sums import sum_squares


def rhat_and_ess(block: np.ndarray) -> np.ndarray:
    """Two rows, for (parameters, chains, draws). They are NaN for a constant."""
    found = np.full((2, len(block)), np.nan)
    half = block.shape[2] // 2
    varies = np.ptp(block, axis=(1, 2)) > 0
    if half < 4 or not varies.any():
        return found
    split = np.concatenate([block[varies, :, :half], block[varies, :, -half:]], axis=1)
    rows = split.reshape(len(split), -1)
    bulk, ordered = _normal_scores(rows)
    median = ordered[:, [(rows.shape[1] - 1) // 2, rows.shape[1] // 2]].mean(axis=1, keepdims=True)
    tail, _ = _normal_scores(np.abs(rows - median))
    bulk, tail = bulk.reshape(split.shape), tail.reshape(split.shape)
    with np.errstate(divide="ignore", invalid="ignore"):  # a stuck chain has no variance
        within, pooled = _variances(bulk)
        tail_within, tail_pooled = _variances(tail)
        rhat = np.sqrt(np.fmax(pooled / within, tail_pooled / tail_within))
        found[:, varies] = rhat, _ess(bulk, within, pooled)
    return found


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and with that between them added."""
    n, means = chains.shape[2], chains.mean(axis=2)
    within = np.maximum(sum_squares(chains) - n * means**2, 0).mean(axis=1) / (n - 1)
    return within, within * (n - 1) / n + means.var(axis=1, ddof=1)


def _ess(chains: np.ndarray, within: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of pairs of autocorrelations."""
    count, n_chains, n = chains.shape
    padded = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(chains - chains.mean(axis=2, keepdims=True), padded)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded) / n
    correlation = 1 - (within[:, None] - covariance[:, : (n - 1) // 2 * 2]) / pooled[:, None]
    correlation[:, 0] = 1

    pairs = correlation[:, ::2] + correlation[:, 1::2]
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    counted[:, -1] = False
    stop = np.arange(count), counted.sum(axis=1)
    last = correlation[:, ::2][stop]
    time = 2 * np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=counted) - 1
    time += np.where(pairs[stop] < 0, np.maximum(last, 0), last)
    return n_chains * n / np.maximum(time, 1 / np.log10(n_chains * n))


def _normal_scores(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal quantiles of each row's ranks, ties averaged; and the rows sorted."""
    count, size = rows.shape
    order = (np.argsort(rows, axis=1) + size * np.arange(count)[:, None]).ravel()
    ordered = rows.take(order)
    is_edge = np.append(True, np.append(ordered[1:] != ordered[:-1], True))
    is_edge[::size] = True
    edges = np.flatnonzero(is_edge)
    half_ranks = (edges[:-1] + edges[1:] - 1) % (2 * size)
    scores = np.empty(rows.size)
    scores[order] = np.repeat(_scores_by_half_rank(size)[half_ranks], np.diff(edges))
    return scores.reshape(rows.shape), ordered.reshape(rows.shape)


@lru_cache(maxsize=4)
def _scores_by_half_rank(size: int) -> np.ndarray:
    """Blom's normal scores for the ranks 1, 1.5, 2, ..., size."""
    return special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
