"""False discovery rates."""

import numpy as np
from numpy.typing import ArrayLike


def benjamini_hochberg(p_values: ArrayLike) -> np.ndarray:
    """The q-values. A missing p-value is no test: it stays missing and dilutes nothing."""
    p = np.asarray(p_values, dtype=float)
    tested = np.flatnonzero(~np.isnan(p))
    descending = tested[np.argsort(-p[tested])]
    ranks = np.arange(len(tested), 0, -1)
    q = np.full(p.shape, np.nan)
    q[descending] = np.minimum.accumulate(p[descending] * (len(tested) / ranks))
    return q
