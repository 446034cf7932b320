"""The horseshoe's Stan engine."""

import numpy as np

from q2_strain.stan import runner
from q2_strain.stats.horseshoe.problem import Regression
from q2_strain.stats.posterior import Draws


def sample_horseshoe(
    regression: Regression,
    thinning: int,
    *,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    threads: int = 1,
) -> Draws:
    """A fresh run. A longer one also takes shorter steps, against divergences."""
    n_samples, n_covariates = regression.covariates.shape
    data = {
        "n_samples": n_samples,
        "n_genes": len(regression.genes),
        "n_covariates": n_covariates,
        "genes": regression.genes.T.astype(float),
        "covariates": regression.covariates,
        "binary": int(regression.binary),
        "outcome": regression.outcome,
        "global_scale": regression.global_scale,
    }
    variables = ["effect", "tau", "slab", "intercept"]
    variables += ["coefficient"] * bool(n_covariates) + ["sigma"] * (not regression.binary)
    return runner.sample(
        "horseshoe",
        data,
        variables,
        chains=chains,
        draws=draws * thinning,
        rng=rng,
        threads=threads,
        thin=thinning,
        adapt_delta=1 - 0.05 / min(thinning, 8),
        inits=0.5,
    )
