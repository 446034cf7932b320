"""False discovery rates, and joining independent tests."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats


def benjamini_hochberg(p_values: ArrayLike, n_tests: int | None = None) -> np.ndarray:
    """The q-values. A missing p-value is no test: it stays missing and dilutes nothing.

    `n_tests` may count further tests, whose p-values are too large to matter.
    """
    p = np.asarray(p_values, dtype=float)
    q, tested = np.full(p.shape, np.nan), ~np.isnan(p)
    if count := int(tested.sum()):
        q[tested] = stats.false_discovery_control(p[tested]) * ((n_tests or count) / count)
    return q


def z_of(p_values: ArrayLike) -> np.ndarray:
    """The |z| of two-sided p-values."""
    return -special.ndtri(np.maximum(p_values, 1e-300) / 2)


def joint_p_values(parts: Sequence[np.ndarray]) -> np.ndarray:
    """From the sum of independent tests' χ², over those of each row that are not missing."""
    if len(parts) == 1:
        return parts[0]
    squares = z_of(np.array(parts)) ** 2
    degrees = np.isfinite(squares).sum(axis=0)
    p = special.chdtrc(np.maximum(degrees, 1), np.nansum(squares, axis=0))
    return np.where(degrees > 0, p, np.nan)
