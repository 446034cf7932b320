"""happi's test of each distinct pattern of detections, at one ε."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from q2_strain.runtime.positions import chunks
from q2_strain.stats.happi.fit import Fits, fit_genes, pose
from q2_strain.stats.happi.probabilities import detection_probability
from q2_strain.stats.happi.resampling import bootstrap_test, permutation_test
from q2_strain.stats.happi.subjects import design_effects
from q2_strain.stats.visits import Visits

TESTED = "tested"
UNBOUNDED = "no finite estimate"
BELOW_EPSILON = "seen less than epsilon"
NOT_CONVERGED = "not converged"
SEEN_IN_ALL, SEEN_IN_NONE = "seen in every genome", "seen in no genome"

# A standard error past this, in log odds for one SD of the term, means a flat likelihood.
FLAT_STD_ERROR = 50.0
GENES_AT_A_TIME = 2048
RESAMPLING_TESTS = {"permutation": permutation_test, "bootstrap": bootstrap_test}


@dataclass(frozen=True)
class Method:
    spline_df: int | None  # None for isotonic detection
    firth: bool
    test: str
    resamples: int


@dataclass(frozen=True)
class Hypothesis:
    """That the last `tested` columns of a design have no effect."""

    design: np.ndarray
    tested: int
    quality: np.ndarray  # higher is better
    visits: Visits | None = None  # whose each genome is, if some are of one subject


@dataclass(frozen=True)
class PatternTests:
    fits: Fits
    table: pd.DataFrame  # statistic, p_value, penalized_loglik, status; resamples if any
    estimates: np.ndarray  # (patterns, tested): missing where they would mislead
    std_errors: np.ndarray

    @property
    def has_p_value(self) -> np.ndarray:
        return self.table["p_value"].notna().to_numpy()


def assess_patterns(
    seen: np.ndarray,
    hypothesis: Hypothesis,
    epsilon: np.ndarray | float,
    method: Method,
    seed: int,
    threads: int,
) -> PatternTests:
    design, tested = hypothesis.design, slice(-hypothesis.tested, None)
    problem = pose(
        design,
        hypothesis.quality,
        np.eye(design.shape[1])[tested],
        epsilon=epsilon,
        spline_df=method.spline_df,
        firth=method.firth,
    )
    fits = fit_genes(problem, seen, threads)
    table = pd.DataFrame({"statistic": fits.statistic, "p_value": fits.p_value})
    errors = fits.std_errors[:, tested]
    if hypothesis.visits is not None:
        sums = hypothesis.visits.sums
        table["design_effect"] = ratio = design_effects(
            problem, design, hypothesis.quality, seen, fits, sums
        )
        table["p_value"] = special.chdtrc(hypothesis.tested, fits.statistic / ratio)
        errors = errors * np.sqrt(np.maximum(ratio, 1))[:, None]
    if method.test in RESAMPLING_TESTS:
        table["p_value"], table["resamples"] = RESAMPLING_TESTS[method.test](
            problem, seen, fits, method.resamples, seed, threads
        )

    inverted = _is_inverted(fits, problem.model.basis, problem.model.epsilon)
    determined = fits.std_errors[:, tested] * design[:, tested].std(axis=0) < FLAT_STD_ERROR
    void = inverted | ~fits.converged
    table.loc[void, ["statistic", "p_value"]] = np.nan
    table["penalized_loglik"] = fits.penalized_loglik
    table["status"] = np.select(
        [inverted, ~fits.converged, ~determined.all(axis=1)],
        [BELOW_EPSILON, NOT_CONVERGED, UNBOUNDED],
        TESTED,
    ).astype(object)
    shown = np.where(determined & ~void[:, None], 1, np.nan)
    return PatternTests(fits, table, fits.coefficients[:, tested] * shown, errors * shown)


def _is_inverted(fits: Fits, basis: np.ndarray, epsilon: np.ndarray) -> np.ndarray:
    """Whether the fit sees the gene less often where it is present than where it is absent.

    That is how the model accounts for a gene that is rarer than ε allows, and it turns the
    estimate's sign round.
    """
    inverted = np.zeros(len(fits.statistic), dtype=bool)
    if epsilon.any():
        for rows in chunks(len(inverted), GENES_AT_A_TIME):
            detection = detection_probability(fits.detection_weights[rows], basis)
            inverted[rows] = detection.mean(axis=1) <= epsilon.mean()
    return inverted
