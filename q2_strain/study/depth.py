"""A species' sequencing depth in each sample, and the terms that adjust a model for it."""

import numpy as np
import pandas as pd

DEPTH = "(depth)"
DEPTH_COLUMNS = ["depth", "core_share"]  # of every frame that holds samples' depths
SAMPLES_PER_POWER = 100
HIGHEST_POWER = 3
FEWEST_WITH_MISSES = 10


def depth_terms(depths: pd.DataFrame, most_powers: int = HIGHEST_POWER) -> pd.DataFrame:
    """Depth, its higher powers as the samples allow, and the share of the core that is seen.

    A gene's chance of being seen rises with depth and then levels off, each gene's at a depth
    that its length decides. No one straight line follows that for all of them.
    """
    depth, share = (depths[name].to_numpy() for name in DEPTH_COLUMNS)
    terms = {DEPTH: depth}
    highest = min(most_powers, 1 + len(depth) // SAMPLES_PER_POWER, len(np.unique(depth)) - 1)
    terms |= {
        f"{DEPTH}^{power}": (depth - depth.mean()) ** power for power in range(2, highest + 1)
    }
    # With fewer, the term would single those samples out.
    if (share < share.max()).sum() >= FEWEST_WITH_MISSES:
        terms["(core share)"] = share
    return pd.DataFrame(terms, index=depths.index)
