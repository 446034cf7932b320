"""Threads over kernels that release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def map_threads(work: Callable[[Item], Value], items: Iterable[Item], threads: int) -> list[Value]:
    """`work` of each item, in order."""
    if threads == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def chunks(count: int, size: int) -> list[slice]:
    """Pieces of a fixed size, so that the arithmetic does not depend on the number of threads."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
