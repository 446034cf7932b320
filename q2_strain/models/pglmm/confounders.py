"""Which column that the user did not name would remove a lineage effect."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from q2_strain.models.confounders import Confounders, linear_fit
from q2_strain.models.pglmm.posing import pose
from q2_strain.models.pglmm.units import Units
from q2_strain.models.species_loop import Skip
from q2_strain.stats.confounding import LINK_P_VALUE
from q2_strain.stats.genes.mixed_model import span
from q2_strain.stats.pglmm.correlation import DenseCorrelation
from q2_strain.stats.pglmm.engines import NativeEngine
from q2_strain.stats.pglmm.fit import Sampling, compare, verdict_of
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.score_test import score_test

FINDING_P_VALUE = 0.05
NO_GAIN = 2.0
MOST_REFITS = 3
REFIT_CHAINS, REFIT_DRAWS = 2, 400


class _OneRun(NativeEngine):
    """A refit needs only its gain, which settles long before a one-sided study's own term does."""

    max_effort = 1


def explained_by(
    confounders: Confounders,
    units: Units,
    found: dict[str, Any],
    priors: Priors,
    threads: int,
    rng: np.random.Generator,
) -> str:
    """The first column with which the finding no longer holds, and loses most of its evidence.

    `found` is the species' row. Its finding is a clear verdict, or else a small p-value.
    """
    is_clear, analysis = found["verdict"] == "clear", units.analysis
    if not is_clear and not found["p_value"] < FINDING_P_VALUE:
        return ""
    x, refits = analysis.design(group_is_fixed=True).x, 0
    plain, whiten = linear_fit(analysis, x)
    if plain is None:
        return ""
    known = span(whiten @ np.column_stack([x, analysis.scores]))
    related = units.correlation
    if analysis.visits is not None:
        related = DenseCorrelation(whiten @ related.multiply(whiten.T.toarray()), as_it_is=True)
    for name, suspect in confounders.suspects(analysis, plain, whiten).items():
        link = replace(Problem.standardized(suspect.link, False, priors), design=known)
        if not score_test(link, related, rng, threads) < LINK_P_VALUE:
            continue
        terms = pd.DataFrame(suspect.terms, analysis.y.index).add_prefix("(suspect) ")
        try:
            adjusted = replace(analysis, covariates=analysis.covariates.join(terms))
            posed = pose(adjusted, units.correlation, priors)
        except Skip:
            continue
        p_value = score_test(posed.problem, posed.correlation, rng, threads)
        if not is_clear:
            halved = special.ndtr(special.ndtri(found["p_value"]) / np.sqrt(2))
            if p_value > max(FINDING_P_VALUE, halved):
                return name
            continue
        # Another effect of the lineage, such as a biomarker, weakens it but leaves some.
        if p_value < special.ndtr(-suspect.most_z_left):
            continue
        sampling = Sampling(REFIT_CHAINS, REFIT_DRAWS, _OneRun, threads=threads)
        fit = compare(posed.problem, posed.correlation, None, sampling, rng)
        if verdict_of(fit.elpd_diff, fit.elpd_se) != "clear" and fit.elpd_diff < max(
            found["elpd_diff"] / 4, NO_GAIN
        ):
            return name
        if (refits := refits + 1) == MOST_REFITS:
            break
    return ""
