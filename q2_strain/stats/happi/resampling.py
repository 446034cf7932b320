"""P-values by permutation or by the parametric bootstrap."""

from collections.abc import Callable

import numpy as np

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.happi.fit import Fits, Problem, find_maxima
from q2_strain.stats.happi.probabilities import (
    detection_probability,
    presence_probability,
    seen_probability,
)

GENES_PER_TASK = 16
# Statistics this close are one value, reached by two climbs.
TIE = 1e-5
# A gene stops once this many resamples have matched it and its p-value is, by three standard
# errors, above PLAINLY_NULL. Smaller p-values always come from every resample.
ENOUGH_MATCHES = 20
PLAINLY_NULL = 0.1

# The statistics of the listed genes of a task, under one more resample.
Resample = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def permutation_test(
    problem: Problem, seen: np.ndarray, fits: Fits, resamples: int, seed: int, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffle the design's rows. Returns each gene's p-value, and the resamples that it took."""
    model = problem.model

    def resampler(rows: slice) -> Resample:
        def resample(genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            row_of = rng.permutation(model.row_of)
            shuffled = model._replace(row_of=row_of, design=model.rows.take(row_of, axis=1))
            return find_maxima(shuffled, problem.starts, seen[rows][genes]).statistic

        return resample

    return _count_matches(resampler, fits.statistic, resamples, seed, threads)


def bootstrap_test(
    problem: Problem, seen: np.ndarray, fits: Fits, resamples: int, seed: int, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate detections from each gene's null fit, which keeps the design's tie to quality."""
    model = problem.model
    design = np.linalg.solve(problem.to_coefficients.T, model.design).T

    def resampler(rows: slice) -> Resample:
        chance = seen_probability(
            presence_probability(fits.null_coefficients[rows], design),
            detection_probability(fits.null_detection_weights[rows], model.basis),
            model.epsilon,
        )

        def resample(genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            simulated = rng.random(seen.shape[1]) < chance[genes]
            return find_maxima(model, problem.starts, simulated).statistic

        return resample

    return _count_matches(resampler, fits.statistic, resamples, seed, threads)


def _count_matches(
    resampler: Callable[[slice], Resample],
    observed: np.ndarray,
    resamples: int,
    seed: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    def count(rows: slice) -> np.ndarray:
        # Every task repeats one stream, so a gene's p-value does not depend on the other genes.
        rng = np.random.default_rng(seed)
        resample, threshold = resampler(rows), observed[rows] - TIE
        matches, drawn = counts = np.zeros((2, len(threshold)), dtype=int)
        genes = np.arange(len(threshold))
        for done in range(1, resamples + 1):
            # A resample that could not be fitted counts against the gene.
            matches[genes] += ~(resample(genes, rng) < threshold[genes])
            drawn[genes] = done
            k = matches[genes]
            genes = genes[(k < ENOUGH_MATCHES) | (k - 3 * np.sqrt(k) <= PLAINLY_NULL * done)]
            if not len(genes):
                break
        return counts

    matches, drawn = np.hstack(map_threads(count, chunks(len(observed), GENES_PER_TASK), threads))
    return (1 + matches) / (1 + drawn), drawn
