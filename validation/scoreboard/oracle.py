"""What an analyst could find who was told every sample's true depth and lineage effect."""

import warnings

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
from scipy import stats

from q2_strain.simulate.studies import PLANTED_GENES, MessyStudy

FEWEST_READS = 1.0


def share_of_genes_found(study: MessyStudy, has_group: bool) -> float:
    """By Rao's score test at a false discovery rate of 5%."""
    people = study.metadata.join(study.truth).query(f"reads >= {FEWEST_READS}")
    if len(people) < 10 or people["y"].nunique() < 2:
        return 0.0
    df = min(5, 1 + len(people) // 100)
    depth = "np.log(reads)" if df < 3 else f"cr(np.log(reads), df={df + 1})"
    carriage = study.table[people.index] > 0
    carriers = carriage.sum(axis=1)
    rarest = int(0.005 * len(study.metadata))
    carriage = carriage[(carriers > rarest) & (carriers < len(people) - rarest)]
    p = _score_tests(people, f"age + {depth}" + " + study" * has_group, carriage.to_numpy(float))
    hits = carriage.index[stats.false_discovery_control(p) < 0.05]
    return hits.str.startswith("P").sum() / PLANTED_GENES


def finds_lineage(study: MessyStudy, has_group: bool) -> bool:
    """Whether the true effects, as one covariate, are worth the gain of 4 that `clear` needs."""
    people = study.metadata.join(study.truth)
    effect = people["lineage_effect"].to_numpy()[None]
    return bool(
        _score_tests(people, "age" + " + study" * has_group, effect)[0] < stats.chi2.sf(9, 1)
    )


def _score_tests(people: pd.DataFrame, formula: str, predictors: np.ndarray) -> np.ndarray:
    x, y = np.asarray(patsy.dmatrix(formula, people)), people["y"].to_numpy(float)
    family = sm.families.Binomial() if people["y"].nunique() == 2 else sm.families.Gaussian()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a small study may have one outcome only
        null = sm.GLM(y, x, family).fit()
    root = np.sqrt(family.variance(null.mu) * null.scale)
    rest = predictors * root
    rest -= rest @ np.linalg.pinv(x * root[:, None]).T @ (x * root[:, None]).T
    return stats.chi2.sf((predictors @ (y - null.mu)) ** 2 / ((rest**2).sum(axis=1) + 1e-6), 1)
