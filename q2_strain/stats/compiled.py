"""How every kernel is compiled."""

from typing import Any

import numba

# Reordered sums and fused multiply-adds let loops vectorise; NaN and infinity keep their meaning.
VECTORISED = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile `function` once, on first use. Kernels release the GIL, so plain threads scale."""
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    compile_ = numba.njit(cache=True, nogil=True, **options)
    return compile_ if function is None else compile_(function)


def inner_kernel(function: Any = None, **options: Any) -> Any:
    """A kernel that allocates nothing, and so is spared the counting of references."""
    return kernel(function, **{"_nrt": False, "fastmath": VECTORISED, **options})
