"""Random streams that depend on a name, and so not on threads, partitions or order."""

import hashlib

import numpy as np


def named_stream(seed: int, name: str) -> np.random.Generator:
    """The generator for one species (or gene). Its `spawn` gives one for each chain."""
    digest = hashlib.sha256(name.encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16], "little")])
