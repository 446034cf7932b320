"""What a fitted gene implies for each genome. Every result is (genes, genomes)."""

import numpy as np
from scipy import sparse
from scipy.special import expit


def presence_probability(coefficients: np.ndarray, design: np.ndarray) -> np.ndarray:
    """That the genome has the gene, before looking at it."""
    return expit(coefficients @ design.T)


def detection_probability(weights: sparse.csr_array, basis: np.ndarray) -> np.ndarray:
    """That the gene is seen, if the genome has it."""
    return expit(weights @ basis)


def seen_probability(
    presence: np.ndarray, detection: np.ndarray, epsilon: np.ndarray
) -> np.ndarray:
    return presence * detection + (1 - presence) * epsilon


def posterior_presence(
    seen: np.ndarray, presence: np.ndarray, detection: np.ndarray, epsilon: np.ndarray
) -> np.ndarray:
    """That the genome has the gene, given whether it was seen there."""
    with_gene = presence * np.where(seen, detection, 1 - detection)
    without = (1 - presence) * np.where(seen, epsilon, 1 - epsilon)
    return with_gene / (with_gene + without)
