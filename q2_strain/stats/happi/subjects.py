"""happi's test where several genomes come from one subject."""

import numpy as np
from scipy import sparse

from q2_strain.runtime.positions import chunks
from q2_strain.stats.happi.fit import Fits, Problem
from q2_strain.stats.happi.probabilities import (
    detection_probability,
    presence_probability,
    seen_probability,
)

CELLS_PER_CHUNK = 1 << 18


def design_effects(
    problem: Problem,
    design: np.ndarray,
    quality: np.ndarray,
    seen: np.ndarray,
    fits: Fits,
    subjects: sparse.csr_array,
) -> np.ndarray:
    """For each gene, how many times more variable its score is than independent genomes make it.

    This is Rao and Scott's correction: the statistic is divided by it. `design` is (genomes, p)
    with the tested columns last, `seen` is (genes, genomes), and `subjects` sums genomes.
    """
    model, held = problem.model, problem.starts.held
    nuisance = np.hstack([design[:, :-held], quality - quality.mean(axis=0)])
    nuisance = nuisance / np.maximum(np.linalg.norm(nuisance, axis=0), 1e-300)
    # Estimating the other terms flatters the residuals, by more where the subjects are few.
    n_subjects, n = subjects.shape
    flattery = (1 - min(design.shape[1] - held, n / 2) / n) / (
        1 - min(design.shape[1] - held, n_subjects / 2) / n_subjects
    )

    def of(rows: slice) -> np.ndarray:
        presence = presence_probability(fits.null_coefficients[rows], design)
        detection = detection_probability(fits.null_detection_weights[rows], model.basis)
        chance = seen_probability(presence, detection, model.epsilon)
        rise = presence * (1 - presence) * (detection - model.epsilon)
        slope = rise / np.maximum(chance * (1 - chance), 1e-12)
        weighted = (rise * slope)[:, None, :] * nuisance.T
        explained = np.linalg.pinv(weighted @ nuisance, 1e-10) @ (weighted @ design[:, -held:])
        scores = (slope * (seen[rows] - chance))[:, :, None] * (
            design[:, -held:] - nuisance @ explained
        )
        summed = np.array([subjects @ own for own in scores])
        inverse = np.linalg.pinv(scores.swapaxes(1, 2) @ scores, 1e-10)
        ratio = np.einsum("gij,gji->g", inverse, summed.swapaxes(1, 2) @ summed) / held * flattery
        # Pairs make a score less variable. The gain then goes no further than the score's own test.
        total = summed.sum(axis=1)
        own_test = np.einsum("gi,gij,gj->g", total, inverse, total) / np.maximum(ratio, 1e-12)
        return np.maximum(ratio, np.minimum(fits.statistic[rows] / np.maximum(own_test, 1e-12), 1))

    parts = chunks(len(seen), 1 + CELLS_PER_CHUNK // (n * nuisance.shape[1]))
    return np.maximum(np.concatenate([of(rows) for rows in parts]), 1e-3)
