"""How every kernel is compiled."""

import gc
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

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


def subroutine(*, allocates: bool = False) -> Any:
    """For kernels alone to call. A way in from Python is slow to compile for large tuples."""
    return register_jitable(error_model="numpy", _nrt=allocates)


class _PauseCollector(event.Listener):
    """Searching QIIME 2's large heap for cycles would take a tenth of the time to compile."""

    def __init__(self) -> None:
        self._was_on: list[bool] = []

    def on_start(self, _: event.Event) -> None:
        self._was_on.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: event.Event) -> None:
        if self._was_on.pop():
            gc.enable()


event.register("numba:compile", _PauseCollector())
