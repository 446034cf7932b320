"""Small positive definite systems, for kernels. Each function works on a leading block."""

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel

# These loops are short, and vectorising them costs more than it saves.
_in_order = inner_kernel(fastmath={"contract"})


@_in_order
def cholesky(matrix: np.ndarray, factor: np.ndarray, size: int) -> bool:
    """The lower factor, which may overwrite `matrix`. False if not clearly positive definite."""
    # By columns, whose entries do not wait for each other.
    for k in range(size):
        pivot = matrix[k, k]
        for m in range(k):
            pivot -= factor[k, m] * factor[k, m]
        if not pivot > 1e-13 * matrix[k, k]:
            return False
        factor[k, k] = root = np.sqrt(pivot)
        inverse = root * (1 / pivot)
        for j in range(k + 1, size):
            value = matrix[j, k]
            for m in range(k):
                value -= factor[j, m] * factor[k, m]
            factor[j, k] = value * inverse
    return True


@_in_order
def solve_lower(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    for j in range(size):
        value = vector[j]
        for k in range(j):
            value -= factor[j, k] * vector[k]
        vector[j] = value * (1 / factor[j, j])


@_in_order
def solve_upper(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    for j in range(size - 1, -1, -1):
        value = vector[j]
        for k in range(size - 1, j, -1):
            value -= factor[k, j] * vector[k]
        vector[j] = value * (1 / factor[j, j])


@_in_order
def solve_factored(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    solve_lower(factor, vector, size)
    solve_upper(factor, vector, size)


@_in_order
def inverse_row(factor: np.ndarray, j: int, row: np.ndarray) -> None:
    """Row j of the factor's inverse, up to the diagonal."""
    for k in range(j + 1):
        row[k] = k == j
    solve_upper(factor, row, j + 1)


@kernel
def draw_normal(
    rng: np.random.Generator, factor: np.ndarray, solved: np.ndarray, out: np.ndarray
) -> None:
    """Draw N(A⁻¹h, A⁻¹), from A's factor and `solve_lower` of h."""
    for j in range(len(out)):
        out[j] = solved[j] + rng.standard_normal()
    solve_upper(factor, out, len(out))
