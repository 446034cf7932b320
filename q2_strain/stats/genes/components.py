"""Principal components of samples' gene content, at a cost linear in both genes and samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads, sum_threads
from q2_strain.stats.row_sums import sum_squares

MOST_SAMPLES_EXACT = 500
MOST_SAMPLES_FOR_GRAM = 2500
SPARE_DIRECTIONS = 16
ITERATIONS = 3
CELLS_PER_CHUNK = 1 << 21


@dataclass(frozen=True)
class Components:
    values: np.ndarray  # eigenvalues of the samples' centred Gram matrix, descending
    vectors: np.ndarray  # samples × components, orthonormal; scores are vectors · √values
    total: float  # the sum of all eigenvalues

    def among(self, vectors: np.ndarray) -> "Components":
        """The same components, with their values in other rows, such as some of the samples."""
        return Components(self.values, vectors, self.total)


def leading_components(
    genes: np.ndarray,
    count: int,
    weights: np.ndarray | None = None,
    threads: int = 1,
    beside: np.ndarray | None = None,
) -> Components:
    """At most `count` components of genes × samples. Those with no variance are left out.

    Each gene is first centred, and regressed on `beside` (samples × terms) if that is given.
    """
    n = genes.shape[1]
    removed = None if beside is None else linalg.orth(beside - beside.mean(axis=0)).astype("f4")
    roots = np.sqrt(np.ones(len(genes)) if weights is None else weights).astype(np.float32)

    def summed(term: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        def of_centred(rows: slice) -> np.ndarray:
            part = genes[rows].astype(np.float32)
            part -= part.mean(axis=1, keepdims=True)
            if removed is not None:
                part -= part @ removed @ removed.T
            part *= roots[rows, None]
            return term(part)

        return sum_threads(of_centred, chunks(len(genes), max(256, CELLS_PER_CHUNK // n)), threads)

    if n <= MOST_SAMPLES_FOR_GRAM:
        gram = summed(lambda part: part.T @ part)
        total = float(np.trace(gram, dtype=float))
    else:
        total = float(summed(lambda part: sum_squares(part).sum(dtype=float)))

    def times_gram(basis: np.ndarray) -> np.ndarray:
        if n <= MOST_SAMPLES_FOR_GRAM:
            return np.vstack(map_threads(lambda rows: gram[rows] @ basis, chunks(n, 256), threads))
        return summed(lambda part: part.T @ (part @ basis))

    if n <= MOST_SAMPLES_EXACT:
        values, vectors = np.linalg.eigh(gram.astype(float))
    else:
        # Subspace iteration from a fixed start, so that a run repeats.
        shape = (n, min(n, count + SPARE_DIRECTIONS))
        basis = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        for _ in range(ITERATIONS):
            basis = linalg.qr(times_gram(basis), mode="economic", check_finite=False)[0]
        values, rotation = np.linalg.eigh(basis.T.astype(float) @ times_gram(basis))
        vectors = basis @ rotation
    kept = np.flatnonzero(values > 1e-6 * total)[::-1][:count]
    return Components(values[kept], vectors[:, kept], total)
