"""Columns that a model cannot be adjusted for."""

import numpy as np
import pandas as pd

from q2_strain.study.columns import is_numeric
from q2_strain.study.design import build_design
from q2_strain.study.outcomes.base import Outcome

FEWEST_SAMPLES_PER_LEVEL = 3


def decides(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether the columns of x (samples × terms) leave nothing of y to explain."""
    y, x = y - y.mean(), x - x.mean(axis=0)
    x = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    return bool(np.linalg.norm(y - x @ np.linalg.lstsq(x, y, 1e-10)[0]) <= 1e-6 * np.linalg.norm(y))


def is_id_like(column: pd.Series) -> bool:
    levels, n = column.nunique(), column.count()
    many = levels == n or (levels > 5 and levels * FEWEST_SAMPLES_PER_LEVEL > n)
    return many and not is_numeric(column)


def refuse_id_like(column: pd.Series) -> None:
    if is_id_like(column):
        raise ValueError(
            f"Column {column.name!r} has {column.nunique():,} different values in "
            f"{len(column):,} samples, like an id, so it cannot be adjusted for. For repeated "
            "samples, use `subject`."
        )


def refuse_copy_of_outcome(outcome: Outcome, y: pd.Series, column: pd.Series) -> None:
    if column.nunique() < 2:
        return
    if is_numeric(column) and outcome.is_discrete:
        ranges = column.groupby(y).agg(["min", "max"]).sort_values("min").to_numpy()
        is_copy = (ranges[1:, 0] > ranges[:-1, 1]).all()
    else:
        is_copy = decides(build_design(column.to_frame()).x, y.to_numpy())
    if is_copy:
        raise ValueError(
            f"Column {column.name!r} alone decides the outcome {outcome.column!r}, so "
            "adjusting for it leaves nothing to explain. Leave it out."
        )
