"""How related samples are, from their gene content, with mobile elements set apart."""

import numpy as np

from q2_strain.stats.genes.components import Components, leading_components

RANK = 200
FEWEST_MARKERS = 20
# A block of genes under this share of a genome may be a mobile element.
ELEMENT_SHARE = 0.1
MOST_LINEAGE_AXES = 20


def gene_kinship(
    patterns: np.ndarray,
    copies: np.ndarray,
    block_size: np.ndarray,
    genome_size: float,
    threads: int = 1,
) -> Components | None:
    """The kinship's leading components, or None for a clonal species.

    patterns: distinct carriage patterns × samples, each standing for `copies` genes.
    """
    # A small block weighs as one gene, or a causal element would make a lineage of its own.
    fullness = np.minimum(1, block_size / (ELEMENT_SHARE * genome_size))
    weight = np.where(fullness < 1, 1 / block_size, 1.0)
    varies = patterns.min(axis=1) < patterns.max(axis=1)
    if (copies * weight)[varies].sum() < FEWEST_MARKERS:
        return None
    kinship = leading_components(patterns, RANK, copies * weight, threads)

    # But a block that the other genes predict is a clade's, and regains weight with its size.
    blocks = np.flatnonzero(varies & (fullness > weight))
    clades = blocks[_share_explained(patterns[blocks], kinship) > 0.5]
    if not len(clades):
        return kinship
    rows = np.vstack([kinship.vectors.T, patterns[clades]], dtype=np.float32)
    regained = (copies * (fullness - weight))[clades]
    return leading_components(rows, RANK, np.concatenate([kinship.values, regained]), threads)


def _share_explained(patterns: np.ndarray, kinship: Components) -> np.ndarray:
    n = patterns.shape[1]
    # One gene alone can give an axis a variance of n / 4, so only far larger ones are lineage.
    count = min(MOST_LINEAGE_AXES, n // 10, int((kinship.values > n / 2).sum()))
    centred = patterns.astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    scores = centred @ kinship.vectors[:, :count].astype(np.float32)
    return (scores**2).sum(axis=1) / np.einsum("ij,ij->i", centred, centred)
