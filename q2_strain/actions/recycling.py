"""A recycle pool for each run of a pipeline.

The CLI gives all runs of a pipeline one default pool, which the first to finish deletes. The
others then lose their finished steps, and stop recording new ones.
"""

import fcntl
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_DEFAULT_POOL = re.compile(r"recycle_strain_\w+_[0-9a-f]{40}")


@contextmanager
def own_recycle_pool(cache: Any) -> Iterator[None]:
    """Work in a new pool, which starts with whatever failed or killed runs have left.

    A pool that the user named is left as it is. Every step must have ended by the block's end.
    """
    with ExitStack() as held:
        with cache.lock:
            default = cache.named_pool
            if default is not None and _DEFAULT_POOL.fullmatch(default.name):
                held.enter_context(_in_place_of(default, cache))
        yield


@contextmanager
def _in_place_of(default: Any, cache: Any) -> Iterator[None]:
    prefix = f"{default.name}_"
    others = [key for key in cache.get_keys() if key.startswith(prefix)]
    abandoned = [key for key in others if not _is_in_use(cache, key)]
    own = cache.create_pool(prefix + uuid.uuid4().hex)
    for key in [default.name, *abandoned]:
        _copy(cache.create_pool(key, reuse=True), own)
    own.create_index()

    default.__exit__()
    with open(cache.keys / own.name, "r+") as key_file, own:
        _try_lock(key_file)  # which the system releases however the process ends
        yield
        with cache.lock:
            # The CLI deletes this one once the outputs are saved.
            _copy(own, cache.create_pool(default.name, reuse=True))
            for key in {own.name, *abandoned}.intersection(cache.get_keys()):
                cache.remove(key)


def _copy(source: Any, target: Any) -> None:
    """Pools hold links, so no data moves."""
    for result in source.get_data():
        if (source.path / result).exists():
            target.save(source.load(result))


def _is_in_use(cache: Any, key: str) -> bool:
    with open(cache.keys / key, "r+") as key_file:
        return not _try_lock(key_file)


def _try_lock(file: Any) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Where the file system has no locks, runs share their work, as in the default pool.
        return not isinstance(error, BlockingIOError)
    return True
