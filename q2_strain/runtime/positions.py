"""Pieces and even samples of a range."""

import numpy as np
from numpy.typing import NDArray


def chunks(count: int, size: int) -> list[slice]:
    """Pieces of a fixed size, so that the arithmetic does not depend on the number of threads."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def spread(total: int, most: int) -> NDArray[np.intp]:
    """At most `most` of `total` positions, evenly from the first to the last."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.intp)
