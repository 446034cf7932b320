"""One update of a scalar by stepping out and shrinking (Neal 2003)."""

from typing import Any

import numpy as np

from q2_strain.runtime.compiled import kernel

_MOST_TRIALS = 200


@kernel(inline="always")
def slice_sample(
    log_density: Any,
    context: Any,
    start: float,
    width: float,
    most_widths: int,
    rng: np.random.Generator,
) -> float:
    """The next value under the kernel `log_density(value, context)`."""
    level = log_density(start, context) - rng.standard_exponential()
    left = start - width * rng.random()
    right = left + width
    left_steps = int(most_widths * rng.random())
    right_steps = most_widths - 1 - left_steps
    for _ in range(_MOST_TRIALS):
        trial = (
            left if left_steps else right if right_steps else left + (right - left) * rng.random()
        )
        inside = log_density(trial, context) > level
        if left_steps:
            left, left_steps = (left - width, left_steps - 1) if inside else (left, 0)
        elif right_steps:
            right, right_steps = (right + width, right_steps - 1) if inside else (right, 0)
        elif inside:
            return trial
        elif trial < start:
            left = trial
        else:
            right = trial
    return start
