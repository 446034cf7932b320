"""Non-decreasing functions of quality, whose non-negative sums make the logit of detection."""

import numpy as np
from scipy.interpolate import BSpline

DEGREE = 3


def ispline_basis(quality: np.ndarray, df: int, at: np.ndarray) -> np.ndarray:
    """The `df` cubic I-splines with knots at quantiles of `quality`, as (df, points).

    Tied values can put knots on each other or on an end; such knots are dropped.
    """
    low, high = quality.min(), quality.max()
    if low == high:
        return np.empty((0, len(at)))
    inner = np.unique(np.quantile(quality, np.linspace(0, 1, df - DEGREE + 2)[1:-1]))
    inner = inner[(inner > low) & (inner < high)]
    knots = np.r_[[low] * (DEGREE + 1), inner, [high] * (DEGREE + 1)]
    bsplines = BSpline.design_matrix(at, knots, DEGREE).toarray().T
    return np.cumsum(bsplines[::-1], axis=0)[::-1][1:]


def step_basis(quality: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A unit step at each value of `quality` but the lowest, as (steps, points)."""
    return (at >= np.unique(quality)[1:, None]).astype(float)


def quality_bases(
    quality: np.ndarray, spline_df: int | None, at: np.ndarray | None = None
) -> list[np.ndarray]:
    """Each column's splines, or its steps if `spline_df` is None.

    `quality` is (genomes, columns), higher being better. The bases are evaluated at the rows
    of `at`, by default at the genomes themselves.
    """
    return [
        step_basis(column, points)
        if spline_df is None
        else ispline_basis(column, spline_df, points)
        for column, points in zip(quality.T, (quality if at is None else at).T, strict=True)
    ]


def with_constant(bases: list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(np.vstack([np.ones(bases[0].shape[1]), *bases]))
