"""A tree of samples from their gene content."""

import numpy as np

from q2_strain.stats.genes.components import leading_components
from q2_strain.stats.genes.neighbor_joining import join_neighbors
from q2_strain.stats.patterns import distinct_rows

LAST_EIGENVALUE_SHARE = 0.1
MOST_COMPONENTS = 100
MOST_GENES_COMPARED = 1000


def principal_scores(
    carriage: np.ndarray, threads: int = 1, beside: np.ndarray | None = None
) -> np.ndarray:
    """Samples × components, stopping before the first with under a tenth of the largest eigenvalue.

    That one is often a small mobile element, which would then pass for a clade.
    """
    components = leading_components(carriage, MOST_COMPONENTS, threads=threads, beside=beside)
    kept = int((components.values >= LAST_EIGENVALUE_SHARE * components.values[0]).sum())
    return components.vectors[:, :kept] * np.sqrt(components.values[:kept])


def gene_distances(carriage: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One less the correlation of each pair of samples, over the genes that vary most."""
    prevalence = carriage.mean(axis=1)
    telling = np.argsort(np.abs(prevalence - 0.5), kind="stable")[:MOST_GENES_COMPARED]
    # A shallow sample lacks every gene more often, in step with the gene's prevalence.
    usual = np.linalg.qr(prevalence[telling, None])[0]

    def profiles(samples: np.ndarray) -> np.ndarray:
        rest = carriage[np.ix_(telling, samples)].astype(float)
        rest -= usual @ (usual.T @ rest)
        return rest / np.maximum(np.linalg.norm(rest, axis=0), 1e-9)

    return 1 - (profiles(first) * profiles(second)).sum(axis=0).round(9)


def gene_tree(
    carriage: np.ndarray, threads: int = 1, beside: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's parent (-1 at the root) and branch length, for genes × samples that vary.

    The samples are the first nodes. Identical ones are joined as one, and hang from that node by
    branches of length 0. What `beside` (samples × terms) explains of the genes is left out.
    """
    first, kind = distinct_rows(carriage.T)
    parent, length = join_neighbors(principal_scores(carriage, threads, beside)[first])
    n_samples = len(kind)
    return (
        np.concatenate([kind + n_samples, np.where(parent < 0, -1, parent + n_samples)]),
        np.concatenate([np.zeros(n_samples), length]),
    )
