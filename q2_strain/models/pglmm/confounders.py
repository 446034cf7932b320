"""Which column that the user did not name would remove a lineage effect."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from q2_strain.models.confounders import Confounders
from q2_strain.models.pglmm.posing import pose
from q2_strain.models.pglmm.units import Units
from q2_strain.models.species_loop import Skip
from q2_strain.stats.confounding import LEFT_P_VALUE, LINK_P_VALUE, linear_null
from q2_strain.stats.pglmm.fit import Sampling, compare
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.score_test import score_test

FINDING_P_VALUE = 0.05
MOST_REFITS = 3


def explained_by(
    confounders: Confounders,
    units: Units,
    found: dict[str, Any],
    priors: Priors,
    sampling: Sampling,
    rng: np.random.Generator,
) -> str:
    """The first column with which the finding no longer holds, and loses half of its evidence.

    `found` is the species' row. Its finding is a clear verdict, or else a small p-value.
    """
    is_clear, analysis = found["verdict"] == "clear", units.analysis
    if not is_clear and not found["p_value"] < FINDING_P_VALUE:
        return ""
    x, y = analysis.design(group_is_fixed=True).x, analysis.y.to_numpy()
    if len(y) < x.shape[1] + 3:
        return ""
    known, refits = np.column_stack([x[:, 1:], y]), 0
    for name, suspect in confounders.suspects(analysis.y.index, linear_null(x, y)).items():
        link = Problem.standardized(suspect.link, False, priors, known)
        if not score_test(link, units.correlation, rng, sampling.threads) < LINK_P_VALUE:
            continue
        terms = pd.DataFrame(suspect.terms, analysis.y.index).add_prefix("(suspect) ")
        try:
            problem = pose(replace(analysis, covariates=analysis.covariates.join(terms)), priors)[0]
        except Skip:
            continue
        p_value = score_test(problem, units.correlation, rng, sampling.threads)
        if not is_clear:
            halved = special.ndtr(special.ndtri(found["p_value"]) / np.sqrt(2))
            if p_value > max(FINDING_P_VALUE, halved):
                return name
            continue
        # Another effect of the lineage, such as a biomarker, weakens it but leaves some.
        if p_value < LEFT_P_VALUE:
            continue
        fit = compare(problem, units.correlation, None, sampling, rng)
        if fit.verdict != "clear" and fit.elpd_diff < found["elpd_diff"] / 2:
            return name
        if (refits := refits + 1) == MOST_REFITS:
            break
    return ""
