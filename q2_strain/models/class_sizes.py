"""How few samples of a class a species may have."""

from typing import Any

import numpy as np

from q2_strain.models.species_loop import Skip
from q2_strain.study.analysis import Analysis

FEWEST_IN_A_CLASS = 3


def has_both_classes(analysis: Analysis) -> bool:
    """Whether the reference has enough rows, and the other levels together have."""
    y = analysis.y.to_numpy()
    fewest = min(np.count_nonzero(y), np.count_nonzero(y == 0))
    return not analysis.outcome.is_discrete or fewest >= FEWEST_IN_A_CLASS


def require_both_classes(analysis: Analysis, **summary: Any) -> None:
    if has_both_classes(analysis):
        return
    outcome, first = analysis.outcome, int((analysis.y == 0).sum())
    others = len(analysis.y) - first
    counts = f"too few cases or controls: {others} cases and {first} controls"
    if outcome.labels and not outcome.is_binary:
        counts = f"too few of a level: {first} of {outcome.labels[0]} and {others} of the others"
    raise Skip(f"{counts}; {FEWEST_IN_A_CLASS} of each are needed", **summary)
