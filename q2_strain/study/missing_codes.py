"""Numbers such as -9 and 999, which stand for a missing value and must not be fitted as one."""

import numpy as np
import pandas as pd

from q2_strain.study.columns import is_numeric
from q2_strain.wording import some

_LONG_CODES: list[float] = [
    digit * ones for digit in (7, 8, 9) for ones in (11, 111, 1111, 11111, 111111)
]
_LONG_CODES += [97, 98, 997, 998, 9997, 9998, 99.9, 999.9, 9999.9]
CODES = np.array([-1, -7, -8, -9, 9, *_LONG_CODES, *(-code for code in _LONG_CODES)])
FEWEST_IN_A_SPIKE = 5


def refuse_missing_codes(column: pd.Series) -> None:
    """A code is refused only where the column's other values show that it is not one of them."""
    if not is_numeric(column):
        return
    values = column.dropna().to_numpy()
    is_code = np.isin(values, CODES)
    codes, counts = np.unique(values[is_code], return_counts=True)
    # A small code is often a real value, and then helps to show what the real values are.
    is_signed = (values[~is_code] < 0).any()
    others = values[~is_code | (values == 9) | (is_signed & (np.abs(values) < 10))]
    found = [
        code
        for code, count in zip(codes, counts, strict=True)
        if _stands_apart(code, count, others[others != code])
    ]
    if found:
        rest = values[~np.isin(values, found)]
        raise ValueError(
            f"Column {column.name!r} has {some((f'{code:g}' for code in found), quote=False)} for "
            f"{some(column.index[column.isin(found)])}, and its other values run from "
            f"{rest.min():g} to {rest.max():g}. That looks like a code for a missing value: leave "
            "those cells empty. If it is a real measurement, give the column in another unit."
        )


def _stands_apart(code: float, count: int, others: np.ndarray) -> bool:
    distinct, repeats = np.unique(others, return_counts=True)
    if len(distinct) < 2:
        return False
    low, high = distinct[0], distinct[-1]
    gap = max(code - high, low - code)
    if code == 9:  # a count may well reach it
        return len(distinct) == 2 and gap > 3 * (high - low) and repeats.min() > count
    if code < 0 <= low and (code < -1 or low > 1 or (len(distinct) > 10 and distinct[0] % 1)):
        return count > 1 or gap > (high - low) / 10 or len(others) >= 30
    if code == -1:
        return False
    is_whole = not (distinct % 1).any()
    # A skewed count has a far-off maximum, which is now and then a code by chance.
    is_skewed = is_whole and len(distinct) > 2 and high - np.median(others) > 4 * others.std()
    if gap > (high - low) * (0.5 if count > 2 else 5 if is_skewed else 1):
        return True
    # Among a skewed column's real values, a code shows as one value that keeps coming back.
    near = repeats[np.abs(distinct - code) <= max(0.2 * abs(code), 5)]
    is_usual = np.isin(np.abs(code), (9, 99, 999, 9999, 99999))
    return bool(
        is_usual and count >= FEWEST_IN_A_SPIKE * near.max(initial=1) and len(distinct) > 10
    )
