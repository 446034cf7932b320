"""Many small Gaussian systems at once.

A batch is an array (size, size + right-hand sides, systems), of which only the upper triangle is
read. The systems lie along the last axis, so that the innermost loops are long and vectorise.
"""

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel


@inner_kernel
def eliminate(batch: np.ndarray) -> None:
    """Turn each [A | h], with A = L D L', into [D L' | inverse(L) h]."""
    size, width, count = batch.shape
    for pivot in range(size):
        for row in range(pivot + 1, size):
            # The lower triangle is free to hold the multipliers.
            for k in range(count):
                batch[row, pivot, k] = batch[pivot, row, k] / batch[pivot, pivot, k]
            for column in range(row, width):
                for k in range(count):
                    batch[row, column, k] -= batch[row, pivot, k] * batch[pivot, column, k]


@kernel
def draw_eliminated(
    batch: np.ndarray, sigma: float, rng: np.random.Generator, into: np.ndarray
) -> None:
    """Draw N(inverse(A) h, sigma^2 inverse(A)) `into` (size, systems). h is the last column."""
    size, width, count = batch.shape
    for row in range(size - 1, -1, -1):
        for k in range(count):
            noise = sigma * np.sqrt(batch[row, row, k]) * rng.standard_normal()
            into[row, k] = batch[row, width - 1, k] + noise
        for column in range(row + 1, size):
            for k in range(count):
                into[row, k] -= batch[row, column, k] * into[column, k]
        for k in range(count):
            into[row, k] /= batch[row, row, k]
