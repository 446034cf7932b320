"""Exact Pólya-Gamma PG(1, z) draws for compiled samplers.

This is the alternating-series sampler of Polson, Scott and Windle (2013). The
`polyagamma` package offers its C routines only as run-time addresses, which numba
cannot cache, so it serves as the tests' reference instead.
"""

import math

import numpy as np
from numpy.typing import NDArray

from q2_strain.runtime.compiled import kernel

# The density of 4 PG has one series below this point and another above it.
_CUT = 0.64
_LEVY_MASS = 2.0 * math.erfc(1.0 / math.sqrt(2.0 * _CUT))
# The series' first correction is under 0.6%, so most proposals never need it.
_SURELY_ACCEPTED = 0.994


@kernel
def _series_accepts(x: float, uniform: float) -> bool:
    rate = 0.5 * math.pi**2 * x if x > _CUT else 2.0 / x
    bound = 1.0
    n = 1
    while True:
        bound -= (2 * n + 1) * math.exp(-n * (n + 1) * rate)
        if uniform <= bound:
            return True
        bound += (2 * n + 3) * math.exp(-(n + 1) * (n + 2) * rate)
        if uniform > bound:
            return False
        n += 2


@kernel(inline="always")
def draw_polya_gamma(rng: np.random.Generator, z: float) -> float:
    """One PG(1, z) draw; NaN if z is not finite."""
    tilt = 0.5 * abs(z)
    rate = 0.125 * math.pi**2 + 0.5 * tilt * tilt
    upper_mass = 0.5 * math.pi / rate * math.exp(-rate * _CUT)
    # Below the cut the envelope is left untilted, or untruncated, and the excess is
    # rejected. That spares the two normal integrals that its exact mass would cost.
    is_gentle = tilt * _CUT < 1.0
    lower_mass = _LEVY_MASS if is_gentle else 2.0 * math.exp(-tilt)
    x = math.nan
    while tilt < math.inf:
        if rng.random() * (upper_mass + lower_mass) < upper_mass:
            x = _CUT + rng.standard_exponential() / rate
        elif is_gentle:
            excess = rng.standard_exponential()
            while _CUT * excess * excess > 2.0 * rng.standard_exponential():
                excess = rng.standard_exponential()
            x = _CUT / (1.0 + _CUT * excess) ** 2
            if rng.standard_exponential() < 0.5 * tilt * tilt * x:
                continue
        else:
            half = 0.5 * rng.standard_normal() ** 2 / tilt
            ratio = 1.0 + half + math.sqrt(half * (2.0 + half))
            is_small = rng.random() * (1.0 + ratio) < ratio
            x = (1.0 / ratio if is_small else ratio) / tilt
            if x > _CUT:
                continue
        uniform = rng.random()
        if uniform < _SURELY_ACCEPTED or _series_accepts(x, uniform):
            break
    return 0.25 * x


@kernel(inline="always")
def fill_polya_gamma(
    rng: np.random.Generator, z: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Set out[i] to a PG(1, z[i]) draw."""
    for i in range(z.size):
        out[i] = draw_polya_gamma(rng, z[i])
