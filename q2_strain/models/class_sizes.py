"""How few cases or controls a species may have."""

from typing import Any

import numpy as np

from q2_strain.models.species_loop import Skip

FEWEST_IN_A_CLASS = 3


def require_both_classes(y: np.ndarray, **summary: Any) -> None:
    cases, controls = int(y.sum()), int((y == 0).sum())
    if min(cases, controls) < FEWEST_IN_A_CLASS:
        reason = f"{cases} cases and {controls} controls; {FEWEST_IN_A_CLASS} of each are needed"
        raise Skip(f"too few cases or controls: {reason}", **summary)
