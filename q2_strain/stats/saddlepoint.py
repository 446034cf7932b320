"""Saddlepoint p-values for a score: a weighted sum of independent residuals that are not normal."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from q2_strain.runtime.compiled import kernel
from q2_strain.stats.loops import gather

# The normal tail is good enough above this.
TAIL = 0.02
GRID = 400

# The score's cumulant generating function and two derivatives, at one t for each of some rows.
Cumulants = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class ResidualShape:
    """The distribution of a continuous outcome's own residuals, standardised."""

    def __init__(self, residuals: np.ndarray) -> None:
        self._values = (residuals - residuals.mean()) / residuals.std()

    def p_values(self, weights: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Twice the tail beyond each z. Row j of `weights` multiplies the residuals in score j."""
        weights = weights * (np.sign(z) / np.linalg.norm(weights, axis=1))[:, None]

        def cumulants(rows: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, ...]:
            return tuple(_interpolated_cumulants(self._table, weights, rows, t))

        return np.minimum(1, 2 * _upper_tail(cumulants, np.abs(z)))  # type: ignore[arg-type]

    @cached_property
    def _table(self) -> np.ndarray:
        """K / t², K′ / t and K″, which are smooth, on a grid that is even in t / (1 + |t|)."""
        u = np.linspace(-1, 1, 2 * GRID + 1)[1:-1]
        t = np.where(np.abs(u) < 1e-9, 1e-4, u / (1 - np.abs(u)))
        values, counts = np.unique(self._values, return_counts=True)
        table = np.zeros((2 * GRID + 1, 3))
        for part in np.array_split(np.arange(len(t)), 1 + len(values) // 200):
            peak = t[part] * np.where(t[part] > 0, values[-1], values[0])
            tilted = np.exp(np.outer(t[part], values) - peak[:, None]) * (counts / counts.sum())
            mass = tilted.sum(axis=1)
            mean = tilted @ values / mass
            table[part + 1, 0] = (peak + np.log(mass)) / t[part] ** 2
            table[part + 1, 1] = mean / t[part]
            table[part + 1, 2] = np.maximum(tilted @ values**2 / mass - mean**2, 0)
        return table


def bernoulli_p_values(weights: np.ndarray, mu: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Both tails beyond |z| of Σ weight (y − μ), plus a normal term that makes its variance one."""
    normal = np.maximum(1 - weights**2 @ (mu * (1 - mu)), 0)
    total = np.zeros(len(z))
    for signed in (weights, -weights):

        def cumulants(rows: np.ndarray, t: np.ndarray, w: np.ndarray = signed) -> tuple:
            k, slope, curve = _bernoulli_cumulants(mu, w, rows, t)
            return k + normal[rows] * t**2 / 2, slope + normal[rows] * t, curve + normal[rows]

        total += _upper_tail(cumulants, np.abs(z))
    return np.minimum(1, total)


def _upper_tail(cumulants: Cumulants, z: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's formula, at the root of K′(t) = z found by bracketed Newton steps."""
    t, low, high = z.copy(), np.zeros(len(z)), np.full(len(z), np.inf)
    exponent, spread = np.zeros(len(z)), np.zeros(len(z))
    rows = np.arange(len(z))
    for _ in range(30):
        at = t[rows]
        k, slope, curve = cumulants(rows, at)
        exponent[rows], spread[rows] = at * z[rows] - k, at * np.sqrt(curve)
        gap = z[rows] - slope
        low[rows], high[rows] = np.where(gap > 0, at, low[rows]), np.where(gap > 0, high[rows], at)
        step = np.minimum(at + gap / np.maximum(curve, 1e-12), 2 * at)
        inside = (step > low[rows]) & (step < high[rows])
        t[rows] = np.where(inside, step, (low[rows] + high[rows]) / 2)
        rows = rows[(np.abs(gap) > 1e-4) & (exponent[rows] < 700)]
        if not len(rows):
            break
    w = np.sqrt(2 * np.maximum(exponent, 1e-12))
    tail = special.ndtr(-(w + np.log(np.maximum(spread, 1e-300) / w) / w))
    # At the edge of the score's range the formula fails, but Chernoff's bound holds.
    return np.minimum(tail, np.exp(-exponent))


@kernel
def _interpolated_cumulants(
    table: np.ndarray, weights: np.ndarray, rows: np.ndarray, t: np.ndarray
) -> np.ndarray:
    out = np.empty((3, len(rows)))
    for j in range(len(rows)):
        k = slope = curve = 0.0
        for weight in weights[rows[j]]:
            s = weight * t[j]
            position = GRID * (1 + s / (1 + abs(s)))
            cell = min(int(position), 2 * GRID - 1)
            right, left = (position - cell) * weight**2, (cell + 1 - position) * weight**2
            k += left * table[cell, 0] + right * table[cell + 1, 0]
            slope += left * table[cell, 1] + right * table[cell + 1, 1]
            curve += left * table[cell, 2] + right * table[cell + 1, 2]
        out[0, j], out[1, j], out[2, j] = k * t[j] ** 2, slope * t[j], curve
    return out


@kernel
def _bernoulli_cumulants(
    mu: np.ndarray, weights: np.ndarray, rows: np.ndarray, t: np.ndarray
) -> np.ndarray:
    out = np.empty((3, len(rows)))
    for j in range(len(rows)):
        k = slope = curve = 0.0
        product = 1.0
        for i in range(len(mu)):
            weight = weights[rows[j], i]
            s = weight * t[j]
            shrink = np.exp(-abs(s))
            yes, no = (mu[i], (1 - mu[i]) * shrink) if s > 0 else (mu[i] * shrink, 1 - mu[i])
            tilted = yes / (yes + no)
            k += max(s, 0.0) - s * mu[i]
            slope += weight * (tilted - mu[i])
            curve += weight**2 * tilted * (1 - tilted)
            k, product = gather(k, product, yes + no)
        out[0, j], out[1, j], out[2, j] = k + np.log(product), slope, curve
    return out
