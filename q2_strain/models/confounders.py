"""Trying findings against the metadata columns that the user did not name."""

import numpy as np
import pandas as pd

from q2_strain.stats.confounding import Suspect, as_suspect
from q2_strain.stats.genes.mixed_model import NullModel
from q2_strain.study.analysis import Analysis
from q2_strain.study.columns import is_numeric
from q2_strain.study.unused_columns import possible_confounders


class Confounders:
    """Codes a study's unused columns once, and then serves one species at a time."""

    def __init__(self, analysis: Analysis) -> None:
        ids = analysis.y.index if analysis.subject is None else pd.Index(analysis.subject.unique())
        self._ids = ids
        self._columns = [
            (str(c.name), c.reindex(ids).to_numpy() if is_numeric(c) else _codes(c.reindex(ids)))
            for c in possible_confounders(analysis)
        ]

    def suspects(self, ids: pd.Index, plain: NullModel) -> dict[str, Suspect]:
        """The columns that go with the outcome in these samples or subjects, strongest first."""
        rows = self._ids.get_indexer(ids)
        tried = [(name, as_suspect(plain, _terms(values[rows]))) for name, values in self._columns]
        found = [(name, suspect) for name, suspect in tried if suspect]
        strongest: dict[str, Suspect] = {}
        for name, suspect in sorted(found, key=lambda pair: pair[1].p_value):
            strongest.setdefault(name, suspect)
        return strongest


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
