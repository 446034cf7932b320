"""Pareto-smoothed leave-one-out (Vehtari et al. 2017), from draws that come in blocks.

ArviZ needs every draw of every tip at once. The estimate needs only each tip's largest
importance ratios and the sum of the rest, which is all that is kept here.
"""

import math
from dataclasses import dataclass

import numpy as np

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads

HIGH_PARETO_K = 0.7
UNEVEN_WEIGHT = 2.0
_TIPS_AT_ONCE = 64
_RATIOS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class LeaveOneOut:
    elpd: np.ndarray  # (n,)
    pareto_k: np.ndarray  # (n,)
    top_weight: np.ndarray  # (n,) the largest importance weight, over their mean

    @property
    def unreliable(self) -> np.ndarray:
        """k is the tail's shape whatever its size, so it can be high where weights barely vary."""
        return (self.pareto_k > HIGH_PARETO_K) & (self.top_weight > UNEVEN_WEIGHT)


class RunningLeaveOneOut:
    def __init__(self, n: int, n_draws: int) -> None:
        self._n_draws = n_draws
        self._n_tail = int(min(n_draws / 5, 3 * math.sqrt(n_draws)))
        self._largest = np.empty((n, 0))  # log ratios: the tail, and the cut-off below it
        self._log_rest = np.full(n, -np.inf)

    def add(self, log_lik: np.ndarray, threads: int = 1) -> None:
        """`log_lik` is (draws, n)."""
        before = self._largest
        width = before.shape[1] + len(log_lik)
        surplus = max(0, width - self._n_tail - 1)
        if width - surplus > before.shape[1]:
            self._largest = np.empty((len(before), width - surplus))

        def merge(tips: slice) -> None:
            ratios = np.hstack([before[tips], -log_lik[:, tips].T])
            if surplus:
                ratios.partition(surplus, axis=1)
                cut = ratios[:, surplus]
                rest = np.exp(ratios[:, :surplus] - cut[:, None]).sum(axis=1)
                self._log_rest[tips] = np.logaddexp(
                    self._log_rest[tips], cut + np.log(rest + 1e-300)
                )
            self._largest[tips] = ratios[:, surplus:]

        map_threads(merge, chunks(len(before), 1 + _RATIOS_AT_ONCE // width), threads)

    def result(self, threads: int = 1) -> LeaveOneOut:
        elpd, pareto_k, top_weight = np.empty((3, len(self._largest)))

        def fill(tips: slice) -> None:
            log_ratios = np.sort(self._largest[tips], axis=1)
            top = log_ratios[:, -1]
            ratios = np.exp(np.maximum(log_ratios - top[:, None], -700))
            cut, tail = ratios[:, :1], ratios[:, 1:]
            smoothed, pareto_k[tips] = _smooth_tail(tail - cut)
            weights = np.minimum(cut + smoothed, 1.0)
            # Below the tail a weight is one over its likelihood, so each product is 1.
            weighted = self._n_draws - self._n_tail + (weights / tail).sum(axis=1)
            total = np.exp(self._log_rest[tips] - top) + cut[:, 0] + weights.sum(axis=1)
            elpd[tips] = np.log(weighted / total) - top
            top_weight[tips] = self._n_draws / total

        map_threads(fill, chunks(len(elpd), _TIPS_AT_ONCE), threads)
        return LeaveOneOut(elpd, pareto_k, top_weight)


def _smooth_tail(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles and k of each sorted row's generalised Pareto (Zhang and Stephens 2009)."""
    m = excess.shape[1]
    n_grid = 30 + math.isqrt(m)
    with np.errstate(all="ignore"):
        offsets = 1 - np.sqrt(n_grid / (np.arange(n_grid) + 0.5))
        grid = 1 / excess[:, -1:] + offsets / (3 * excess[:, [int(m / 4 + 0.5) - 1]])
        shapes = np.log(1 - grid[:, :, None] * excess[:, None, :]).mean(axis=2)
        profile = m * (np.log(-grid / shapes) - shapes - 1)
        weights = np.exp(profile - profile.max(axis=1, keepdims=True))
        theta = (weights * grid).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        shape = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
        scale = -shape / theta
        k = (m * shape + 5) / (m + 10)  # the usual weak prior around 0.5
        quantiles = scale * np.expm1(-k * np.log1p(-(np.arange(m) + 0.5) / m)) / k
    # Ratios that are all alike have no tail to fit, and need no smoothing.
    fitted = np.isfinite(quantiles).all(axis=1, keepdims=True)
    return np.where(fitted, quantiles, excess), np.where(fitted, k, np.nan)[:, 0]
