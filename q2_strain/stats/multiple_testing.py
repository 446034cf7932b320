"""False discovery rates."""

import numpy as np
from numpy.typing import ArrayLike


def benjamini_hochberg(p_values: ArrayLike, n_tests: int | None = None) -> np.ndarray:
    """The q-values. A missing p-value is no test: it stays missing and dilutes nothing.

    `n_tests` may count further tests, whose p-values are too large to matter.
    """
    p = np.asarray(p_values, dtype=float)
    tested = np.flatnonzero(~np.isnan(p))
    descending = tested[np.argsort(-p[tested])]
    ranks = np.arange(len(tested), 0, -1)
    q = np.full(p.shape, np.nan)
    q[descending] = np.minimum.accumulate(p[descending] * ((n_tests or len(tested)) / ranks))
    return q
