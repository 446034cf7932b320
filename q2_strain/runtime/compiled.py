"""How every kernel is compiled, and how its machine code is found again."""

import hashlib
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

_KERNELS = Path(__file__).parents[1] / "stats"
# Reordered sums and fused multiply-adds let loops vectorise; NaN and infinity keep their meaning.
VECTORISED = {"reassoc", "contract", "nsz", "arcp"}


def _cache_key() -> str:
    """A digest of all that machine code depends on: every kernel's source, the tools, the CPU."""
    sources = [path.read_bytes() for path in [Path(__file__), *sorted(_KERNELS.rglob("[!.]*.py"))]]
    host = llvmlite.binding.get_host_cpu_name(), get_host_cpu_features()
    chosen = [getattr(numba.config, name) for name in ("CPU_NAME", "CPU_FEATURES")]
    parts = sources, numba.__version__, np.__version__, host, chosen
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


_CACHE_KEY = _cache_key()


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile `function` once, on first use. Kernels release the GIL, so plain threads scale."""
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}

    def compile_(function: Any) -> Any:
        # numba names its cache files after this. By itself it would miss a change to a callee in
        # another file, and let workers with different CPUs write to the same file.
        function.__qualname__ += f"_{_CACHE_KEY}"
        return numba.njit(cache=True, nogil=True, **options)(function)

    return compile_ if function is None else compile_(function)


def inner_kernel(function: Any = None, **options: Any) -> Any:
    """A kernel that allocates nothing, and so is spared the counting of references."""
    return kernel(function, **{"_nrt": False, "fastmath": VECTORISED, **options})


def subroutine(*, allocates: bool = False) -> Any:
    """For kernels alone to call. A way in from Python is slow to compile for large tuples."""
    return register_jitable(error_model="numpy", _nrt=allocates)
