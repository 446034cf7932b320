"""How every kernel is compiled."""

from typing import Any

import numba


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile `function` once, on first use. Kernels release the GIL, so plain threads scale."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return compile_ if function is None else compile_(function)
