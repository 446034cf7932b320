"""Threads over kernels that release the GIL."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import reduce
from operator import iadd
from threading import Semaphore
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Value = TypeVar("Value")

_LANES = 8
_IDLE: ContextVar[Semaphore] = ContextVar("idle")


def map_threads(work: Callable[[Item], Value], items: Iterable[Item], threads: int) -> list[Value]:
    """`work` of each item, in order.

    Nested calls share the outermost one's threads, so that one that runs out of species joins
    the chains or genes of a species that is still running.
    """
    values: list[Any] = list(items)
    if threads == 1:
        return [work(item) for item in values]
    idle, turns = _IDLE.get(Semaphore(threads - 1)), iter(range(len(values)))
    helpers: list[Future] = []

    def take_turns() -> None:
        _IDLE.set(idle)
        try:
            for turn in turns:
                if turn + 1 < len(values) and idle.acquire(blocking=False):
                    helpers.append(pool.submit(copy_context().run, take_turns))
                values[turn] = work(values[turn])
        finally:
            list(turns)  # after an error or Ctrl-C, no thread starts another item
            idle.release()

    with ThreadPoolExecutor(threads) as pool:
        try:
            copy_context().run(take_turns)
            for helper in helpers:
                helper.result()
        finally:
            idle.acquire()
    return values


def sum_threads(work: Callable[[Item], np.ndarray], items: Sequence[Item], threads: int) -> Any:
    """The sum of `work`'s fresh arrays, added in an order that the threads do not affect."""

    def total(arrays: Iterable[np.ndarray]) -> np.ndarray:
        return reduce(iadd, arrays)

    lanes = (items[first::_LANES] for first in range(min(_LANES, len(items))))
    return total(map_threads(lambda lane: total(map(work, lane)), lanes, threads))
