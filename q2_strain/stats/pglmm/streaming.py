"""Summaries of many quantities, kept as their draws go by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q2_strain.runtime.compiled import kernel

_BINS = 96
# A standardised draw x falls at x / (|x| + _SQUASH), so the bins are narrow in the middle and
# still reach any value.
_SQUASH = 2.0


@dataclass(frozen=True)
class Marginals:
    mean: np.ndarray
    sd: np.ndarray
    share_positive: np.ndarray
    quantiles: dict[float, np.ndarray]


@kernel
def _tally(
    draws: np.ndarray, centre: np.ndarray, spread: np.ndarray, sums: np.ndarray, bins: np.ndarray
) -> None:
    # A few columns at a time, so that their bins stay in the cache.
    for first in range(0, centre.size, 64):
        for row in range(draws.shape[0]):
            for i in range(first, min(first + 64, centre.size)):
                gap = draws[row, i] - centre[i]
                sums[i, 0] += gap
                sums[i, 1] += gap * gap
                sums[i, 2] += draws[row, i] > 0.0
                place = int(0.5 * _BINS * (1.0 + gap / (abs(gap) + _SQUASH * spread[i])))
                bins[i, min(max(place, 0), _BINS - 1)] += 1


class RunningMarginals:
    """Exact moments, and quantiles from a histogram that the first block lays out."""

    def __init__(self) -> None:
        self._count = 0

    def add(self, draws: np.ndarray) -> None:
        """`draws` is (draws, quantities)."""
        if not self._count:
            self._centre, self._spread = draws.mean(axis=0), draws.std(axis=0) + 1e-300
            self._sums = np.zeros((draws.shape[1], 3))
            self._bins = np.zeros((draws.shape[1], _BINS), dtype=np.int32)
        _tally(np.ascontiguousarray(draws), self._centre, self._spread, self._sums, self._bins)
        self._count += len(draws)

    def result(self, levels: Sequence[float]) -> Marginals:
        gap, square, positive = self._sums.T / self._count
        variance = np.maximum(square - gap**2, 0) * self._count / (self._count - 1)
        below = self._bins.cumsum(axis=1, dtype=np.int32)
        rows = np.arange(len(below))
        quantiles = {}
        for level in levels:
            rank = level * self._count
            place = np.argmax(below >= rank, axis=1)
            edge = place + 1 - (below[rows, place] - rank) / self._bins[rows, place]
            squashed = np.clip(2 * edge / _BINS - 1, -0.99, 0.99)
            standard = _SQUASH * squashed / (1 - np.abs(squashed))
            quantiles[level] = self._centre + self._spread * standard
        return Marginals(self._centre + gap, np.sqrt(variance), positive, quantiles)
