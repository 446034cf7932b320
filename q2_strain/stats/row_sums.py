"""Sums along the last axis that NumPy 1.26 has no function for."""

import numpy as np

_ONES_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], dtype=np.uint8)
_count_ones = getattr(np, "bitwise_count", _ONES_IN_BYTE.take)


def sum_bits(packed: np.ndarray) -> np.ndarray:
    """The set bits in each row of bytes."""
    return _count_ones(packed).sum(axis=-1, dtype=np.int64)


def sum_squares(rows: np.ndarray) -> np.ndarray:
    """Each row's dot product with itself, by BLAS and with no temporary array."""
    return (rows[..., None, :] @ rows[..., None])[..., 0, 0]
