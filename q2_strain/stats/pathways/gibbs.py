"""The native engine: a collapsed Gibbs sampler that works from sufficient statistics.

A sweep has two halves, and each draws the species-wide coefficients afresh, which is what lets
crossed effects mix:

1. Given the sample effects, the pathways are independent. Slice-sample the SDs with the pathway
   effects integrated out, then draw those effects and the coefficients jointly.
2. Given the pathway effects, the samples are independent. Do the same for the sample effects.
   Then draw each pathway's own residual SD, which reweights the statistics.

The published model has only the first half, whose cost does not depend on the number of samples.
"""

import numpy as np

from q2_strain.runtime.compiled import kernel
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.loops import assign
from q2_strain.stats.pathways.given_pathways import update_samples, without_sample_effects
from q2_strain.stats.pathways.given_samples import draw_pathway_effects, update_pathway_scales
from q2_strain.stats.pathways.model import EFFECT, PathwayModel
from q2_strain.stats.pathways.noise import draw_weights
from q2_strain.stats.pathways.products import Products, products_of, weighted
from q2_strain.stats.posterior import Draws

WARMUP = 100


def sample_native(
    model: PathwayModel, *, chains: int, draws: int, rng: np.random.Generator, threads: int = 1
) -> Draws:
    data = products_of(model)
    n_scales, n_pathways = len(model.scale_names), len(model.y)
    sizes = {"beta": len(data.x), "scales": n_scales}
    sizes |= dict.fromkeys(["pathway_intercept", "effect", "residual_sd"], n_pathways)
    kept = {name: np.empty((chains, draws, size)) for name, size in sizes.items()}
    streams, n_seen = rng.spawn(chains), model.seen.sum(axis=1)

    def run(chain: int) -> None:
        start = np.exp(streams[chain].uniform(-3, 0, n_scales))
        outputs = (values[chain] for values in kept.values())
        _run_chain(data, n_seen, model.sample_effect, start, streams[chain], *outputs)

    map_threads(run, range(chains), threads)
    return Draws(kept)


@kernel
def _run_chain(
    plain: Products,
    n_seen: np.ndarray,
    sample_effect: bool,
    scales: np.ndarray,
    rng: np.random.Generator,
    kept_beta: np.ndarray,
    kept_scales: np.ndarray,
    kept_intercept: np.ndarray,
    kept_effect: np.ndarray,
    kept_residual_sd: np.ndarray,
) -> None:
    data = plain
    q, p, n_pathways = data.zx.shape
    beta, u = np.zeros(p), np.zeros((q, n_pathways))
    beta[1] = 1.0
    widths = np.full((2, len(scales)), 0.2)  # of each half's slices
    zr, xr, rr = data.zy, data.xy, data.yy.sum()  # r is y less the sample effects
    for sweep in range(-WARMUP, len(kept_beta)):
        update_pathway_scales(data, zr, xr, rr, beta, scales, widths[0], sweep < 0, rng)
        draw_pathway_effects(data, zr, xr, scales, beta, u, rng)
        if sample_effect:
            s = update_samples(data, u, beta, scales, widths[1], sweep < 0, rng)
            data = weighted(plain, draw_weights(plain, n_seen, beta, u, s, scales, rng))
            zr, xr, rr = without_sample_effects(data, s)
        if sweep >= 0:
            assign(kept_beta[sweep], beta)
            assign(kept_scales[sweep], scales)
            for k in range(n_pathways):
                kept_intercept[sweep, k], kept_effect[sweep, k] = u[0, k], u[EFFECT, k]
                kept_residual_sd[sweep, k] = scales[0] / np.sqrt(data.weights[k])
