"""One species' model, as both engines take it, and the rule that calls a hit."""

from dataclasses import dataclass

import numpy as np

# Keeps the posterior proper when pathways follow their species exactly.
MIN_SIGMA = 1e-4
# In the default model, `sigma` counts for this many values in each pathway's own residual SD.
NOISE_DF = 4.0
# Its shift has a Cauchy prior of this scale: the mean of a few real effects is then no shift,
# while one that all pathways share can be of any size.
SHIFT_SCALE = 0.01
# Where the outcome stands among the columns of `varying`, and among their terms.
EFFECT = 1
# Where the shift stands among the columns of `fixed`.
SHIFT = 2


@dataclass(frozen=True)
class PathwayModel:
    """y[k, i] = fixed[i] . beta + varying[i] . u[k] + s[i] + noise, for pathway k in sample i.

    Either engine returns draws of `beta`, `scales` (as in `scale_names`), u's first two
    columns, `pathway_intercept` and `effect`, and each pathway's `residual_sd`.
    """

    y: np.ndarray  # (pathways, samples) centred log10 abundance; 0 where not seen
    seen: np.ndarray  # (pathways, samples)
    fixed: np.ndarray  # (samples, p): intercept, centred log10 species, [case], adjustments
    varying: np.ndarray  # (samples, q): intercept, case, adjustments
    term_of: np.ndarray  # (q,) the columns of one term share an SD
    scale_names: tuple[str, ...]  # sigma, [sd_sample], then each term's SD
    sample_effect: bool
    shrinkage_rate: float
    mean_log_pathway: float
    mean_log_species: float


def build_model(
    pathways: np.ndarray,
    species: np.ndarray,
    case: np.ndarray,
    adjustments: dict[str, np.ndarray] | None = None,
    *,
    sample_effect: bool = True,
    shrinkage_rate: float = 3.0,
) -> PathwayModel:
    """The model of abundances (pathways, samples), given the species' own, which are positive.

    Every sample must have a pathway. Each adjustment is a term: centred columns (samples, any).
    """
    terms = {"intercept": np.ones((len(case), 1)), "effect": case[:, None].astype(float)}
    terms |= {name: block for name, block in (adjustments or {}).items() if block.shape[1]}
    varying = np.hstack(list(terms.values()))
    seen = pathways > 0
    y = np.log10(pathways, where=seen, out=np.zeros(seen.shape))
    log_species = np.log10(species, dtype=float)
    mean_log_pathway = float(y.sum() / seen.sum())
    mean_log_species = float(np.average(log_species, weights=seen.sum(axis=0)))
    np.subtract(y, mean_log_pathway, where=seen, out=y)
    others = varying[:, EFFECT if sample_effect else EFFECT + 1 :]
    return PathwayModel(
        y=y,
        seen=seen,
        fixed=np.column_stack([varying[:, 0], log_species - mean_log_species, others]),
        varying=varying,
        term_of=np.repeat(np.arange(len(terms)), [block.shape[1] for block in terms.values()]),
        scale_names=("sigma", *["sd_sample"] * sample_effect, *(f"sd_{name}" for name in terms)),
        sample_effect=sample_effect,
        shrinkage_rate=float(shrinkage_rate),
        mean_log_pathway=mean_log_pathway,
        mean_log_species=mean_log_species,
    )


def profile_distances(pathways: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How unlike each pair of samples' log pathway abundances are, beside their overall level."""
    seen = pathways > 0
    logs = np.log10(pathways, where=seen, out=np.zeros(seen.shape))
    both, gaps = seen[:, first] & seen[:, second], logs[:, first] - logs[:, second]
    count = np.maximum(both.sum(axis=0), 2)
    return ((gaps - (gaps * both).sum(axis=0) / count) ** 2 * both).sum(axis=0) / (count - 1)


def call_hits(
    estimate: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    slope: float,
    effect_threshold: float,
    min_slope: float,
) -> np.ndarray:
    """The interval excludes 0, the effect is large, and pathways rise with their species."""
    return ((lower > 0) | (upper < 0)) & (np.abs(estimate) > effect_threshold) & (slope > min_slope)
