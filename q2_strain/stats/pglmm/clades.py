"""Clade contrasts: the mean effect inside a set of tips less the mean outside it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

MIN_AUTOMATIC_TIPS = 3
MAX_AUTOMATIC_CLADES = 10


@dataclass(frozen=True)
class Clades:
    """Subtrees, each the run of tips start:stop, followed by any other sets. None holds all."""

    start: np.ndarray
    stop: np.ndarray
    members: sparse.csr_array | None = None  # (sets, n) of ones

    def contrasts(self, effects: np.ndarray) -> np.ndarray:
        """(draws, subtrees + sets), from effects of shape (draws, n)."""
        n = effects.shape[1]
        centred = effects - effects.mean(axis=1, keepdims=True)
        running = np.zeros((len(effects), n + 1))
        np.cumsum(centred, axis=1, out=running[:, 1:])
        totals = running.take(self.stop, axis=1) - running.take(self.start, axis=1)
        sizes = self.stop - self.start
        if self.members is not None:
            totals = np.hstack([totals, (self.members @ centred.T).T])
            sizes = np.concatenate([sizes, self.members.sum(axis=1)])
        return totals * (n / (sizes * (n - sizes)))

    def strongest(self, strength: np.ndarray, n: int) -> list[int]:
        """The subtrees of greatest `strength` of which none lies within another."""
        sizes = self.stop - self.start
        is_open = np.minimum(sizes, n - sizes) >= MIN_AUTOMATIC_TIPS
        # The two halves of a root's split are one contrast; the smaller half stands for it.
        is_open &= ~((self.stop == n) & np.isin(self.start, self.stop[self.start == 0]))
        chosen: list[int] = []
        while is_open.any() and len(chosen) < MAX_AUTOMATIC_CLADES:
            best = int(np.argmax(np.where(is_open, strength[: len(sizes)], -1.0)))
            is_open &= (self.stop <= self.start[best]) | (self.start >= self.stop[best])
            chosen.append(best)
        return chosen
