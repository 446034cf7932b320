"""The loops over samples that all kernels share. A matrix has one row for each term."""

import math

import numpy as np

from q2_strain.runtime.compiled import inner_kernel

# Not a plain 0, for which numba would compile `weighted_cross` a second time.
FROM_THE_TOP = np.intp(0)


@inner_kernel
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """`target[: len(source)] = source`, which takes numba seconds to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@inner_kernel(forceinline=True)
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inner_kernel(forceinline=True)
def weighted_dot(weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += weights[i] * first[i] * second[i]
    return total


@inner_kernel
def add_rows(matrix: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add `weights` · the leading rows. Four a pass saves memory traffic."""
    count = len(weights)
    for j in range(0, count - 3, 4):
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(len(out) if a or b or c or d else 0):
            out[i] += a * matrix[j, i] + b * matrix[j + 1, i]
            out[i] += c * matrix[j + 2, i] + d * matrix[j + 3, i]
    for j in range(count - count % 4, count):
        a = weights[j]
        for i in range(len(out) if a else 0):
            out[i] += a * matrix[j, i]


@inner_kernel(forceinline=True)
def combine(matrix: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out = `weights` · the leading rows."""
    for i in range(len(out)):
        out[i] = 0.0
    add_rows(matrix, weights, out)


@inner_kernel
def products(matrix: np.ndarray, vector: np.ndarray, count: int, out: np.ndarray) -> None:
    """Each of the first `count` rows times `vector`."""
    for j in range(0, count - 3, 4):
        a = b = c = d = 0.0
        for i in range(len(vector)):
            a += matrix[j, i] * vector[i]
            b += matrix[j + 1, i] * vector[i]
            c += matrix[j + 2, i] * vector[i]
            d += matrix[j + 3, i] * vector[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = a, b, c, d
    for j in range(count - count % 4, count):
        out[j] = dot(vector, matrix[j])


@inner_kernel
def weighted_cross(
    matrix: np.ndarray, weights: np.ndarray, out: np.ndarray, scratch: np.ndarray, first: int
) -> None:
    """The lower triangle of M diag(weights) Mᵀ, from row `first` on, over len(weights) columns."""
    scaled = scratch[: len(weights)]
    for j in range(first, len(matrix)):
        for i in range(len(weights)):
            scaled[i] = weights[i] * matrix[j, i]
        products(matrix, scaled, j + 1, out[j])


@inner_kernel(fastmath=False, forceinline=True)
def gather(logarithm: float, product: float, factor: float) -> tuple[float, float]:
    """A step of a sum of logs, held as `logarithm` + log(`product`) so that few are taken."""
    product *= factor
    if 1e-150 < product < 1e150:
        return logarithm, product
    return logarithm + math.log(product), 1.0


@inner_kernel(fastmath={"contract"}, forceinline=True)
def vector_exp(x: float) -> float:
    """By a series and six squarings: unlike the C library's, it vectorises.

    The relative error is under 1e-12 up to |x| = 20, 1e-8 up to 40, and 1e-3 up to 100.
    """
    z = x / 64
    z2 = z * z
    z4 = z2 * z2
    low = (1 + z) + z2 * (1 / 2 + z * (1 / 6))
    middle = (1 / 24 + z * (1 / 120)) + z2 * (1 / 720 + z * (1 / 5040))
    high = (1 / 40320 + z * (1 / 362880)) + z2 * (1 / 3628800 + z * (1 / 39916800))
    value = low + z4 * (middle + z4 * high)
    for _ in range(6):
        value *= value
    return value
