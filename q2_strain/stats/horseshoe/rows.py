"""Single-precision loops over the rows, in which the sampler spends its time."""

import numpy as np

from q2_strain.runtime.compiled import inner_kernel


@inner_kernel
def weighted_products(
    column: np.ndarray, weights: np.ndarray, other: np.ndarray
) -> tuple[float, float]:
    """xᵀWx and xᵀWy, for x `column` and y `other`."""
    square = cross = np.float32(0)
    for row in range(len(column)):
        weighted = weights[row] * column[row]
        square += weighted * column[row]
        cross += weighted * other[row]
    return np.float64(square), np.float64(cross)  # type: ignore[return-value]


@inner_kernel
def subtract(target: np.ndarray, multiple: float, column: np.ndarray) -> None:
    factor = np.float32(multiple)
    for row in range(len(target)):
        target[row] -= factor * column[row]


@inner_kernel
def total(values: np.ndarray) -> float:
    result = np.float32(0)
    for row in range(len(values)):
        result += values[row]
    return np.float64(result)  # type: ignore[return-value]
