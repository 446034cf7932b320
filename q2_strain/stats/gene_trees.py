"""A tree of samples from their gene content."""

import numpy as np

from q2_strain.stats.components import leading_components
from q2_strain.stats.neighbor_joining import join_neighbors
from q2_strain.stats.patterns import distinct_rows

LAST_EIGENVALUE_SHARE = 0.1
MOST_COMPONENTS = 100


def principal_scores(carriage: np.ndarray, threads: int = 1) -> np.ndarray:
    """Samples × components, stopping before the first with under a tenth of the largest eigenvalue.

    That one is often a small mobile element, which would then pass for a clade.
    """
    components = leading_components(carriage, MOST_COMPONENTS, threads=threads)
    kept = int((components.values >= LAST_EIGENVALUE_SHARE * components.values[0]).sum())
    return components.vectors[:, :kept] * np.sqrt(components.values[:kept])


def gene_tree(carriage: np.ndarray, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Each node's parent (-1 at the root) and branch length, for genes × samples that vary.

    The samples are the first nodes. Identical ones are joined as one, and hang from that node by
    branches of length 0.
    """
    first, kind = distinct_rows(carriage.T)
    parent, length = join_neighbors(principal_scores(carriage, threads)[first])
    n_samples = len(kind)
    return (
        np.concatenate([kind + n_samples, np.where(parent < 0, -1, parent + n_samples)]),
        np.concatenate([np.zeros(n_samples), length]),
    )
