"""Trying findings against the metadata columns that the user did not name."""

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.stats.confounding import Suspect, as_suspect
from q2_strain.stats.genes.mixed_model import NullModel, linear_null
from q2_strain.study.analysis import SUBJECTS, Analysis
from q2_strain.study.columns import is_numeric
from q2_strain.study.unused_columns import possible_confounders


class Confounders:
    """Codes a study's unused columns once, and then serves one species at a time."""

    def __init__(self, analysis: Analysis) -> None:
        ids = analysis.y.index
        if analysis.layout == SUBJECTS and analysis.subject is not None:
            ids = pd.Index(analysis.subject.unique())
        self._ids = ids
        self._columns = [
            (str(c.name), c.reindex(ids).to_numpy() if is_numeric(c) else _codes(c.reindex(ids)))
            for c in possible_confounders(analysis)
        ]

    def suspects(
        self, analysis: Analysis, plain: NullModel, whiten: sparse.csr_array
    ) -> dict[str, Suspect]:
        """The columns that go with the outcome in one species' analysis, strongest first.

        `plain` and `whiten` are those of `linear_fit`.
        """
        rows = self._ids.get_indexer(analysis.y.index)
        terms = ((name, _terms(values[rows])) for name, values in self._columns)
        tried = [(name, as_suspect(plain, own, whiten)) for name, own in terms]
        found = [(name, suspect) for name, suspect in tried if suspect]
        strongest: dict[str, Suspect] = {}
        for name, suspect in sorted(found, key=lambda pair: pair[1].p_value):
            strongest.setdefault(name, suspect)
        return strongest


def linear_fit(analysis: Analysis, x: np.ndarray) -> tuple[NullModel | None, sparse.csr_array]:
    """Least squares of the outcome on x, if that leaves anything; and the matrix that took the
    samples to the independent rows that it was fitted in.
    """
    y, whiten = analysis.scores, sparse.csr_array(sparse.identity(len(x)))
    if analysis.visits is not None:
        whiten = analysis.visits.whitening(x, y, analysis.outcome.is_discrete)[0]
    return linear_null(whiten @ x, whiten @ y), whiten


def _codes(levels: pd.Series) -> np.ndarray:
    return pd.factorize(levels, sort=True)[0]


def _terms(values: np.ndarray) -> np.ndarray:
    """Centred, with 0 for a missing value: a column that only cases have must not name them."""
    if values.dtype.kind == "f":
        known, terms = ~np.isnan(values), np.nan_to_num(values)[:, None]
    else:
        known = values >= 0
        terms = (values[:, None] == np.unique(values[known])[1:]).astype(float)
    return (terms - terms.sum(axis=0) / max(known.sum(), 1)) * known[:, None]
