"""A species' sequencing depth in each sample, and the terms that adjust a model for it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

DEPTH, CORE_SHARE = "(depth)", "(core share)"
DEPTH_COLUMNS = ["depth", "core_share"]  # of every frame that holds samples' depths
SAMPLES_PER_POWER = 100
HIGHEST_POWER = 3
FEWEST_WITH_MISSES = 10
LEVELLED_SHARE = 0.03

DepthTerms = Callable[[pd.DataFrame], pd.DataFrame]


def depth_terms(depths: pd.DataFrame) -> pd.DataFrame:
    """Depth, its higher powers as the samples allow, and the share of the core that is seen.

    A gene's chance of being seen rises with depth and then levels off, each gene's at a depth
    that its length decides. No one straight line follows that for all of them.
    """
    depth, share = (depths[name].to_numpy() for name in DEPTH_COLUMNS)
    terms = {DEPTH: depth}
    highest = min(HIGHEST_POWER, 1 + len(depth) // SAMPLES_PER_POWER, len(np.unique(depth)) - 1)
    terms |= {
        f"{DEPTH}^{power}": (depth - depth.mean()) ** power for power in range(2, highest + 1)
    }
    # With fewer, the term would single those samples out.
    if (share < share.max()).sum() >= FEWEST_WITH_MISSES:
        terms[CORE_SHARE] = share
    return pd.DataFrame(terms, index=depths.index)


def few_depth_terms(depths: pd.DataFrame) -> pd.DataFrame:
    """Enough for a tree, since building it took `depth_terms` out of the genes.

    The lowest core shares are levelled, or a few samples would stand so far out as to slow a
    sampler.
    """
    terms = depth_terms(depths).filter([DEPTH, CORE_SHARE])
    if CORE_SHARE in terms:
        terms[CORE_SHARE] = terms[CORE_SHARE].clip(terms[CORE_SHARE].quantile(LEVELLED_SHARE))
    return terms.loc[:, (terms.nunique() > 1) | (terms.columns == DEPTH)]
