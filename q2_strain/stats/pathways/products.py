"""The sums of squares and products that the sampler works from."""

from typing import NamedTuple

import numpy as np

from q2_strain.stats.pathways.model import PathwayModel


class Products(NamedTuple):
    """x is the fixed design and z the varying one, both with samples along the last axis."""

    x: np.ndarray  # (p, samples)
    z: np.ndarray  # (q, samples)
    seen: np.ndarray  # (pathways, samples) 0/1
    counts: np.ndarray  # (samples,) pathways seen
    sample_sums: np.ndarray  # (samples,) of y
    zz: np.ndarray  # (q, q, pathways)
    zx: np.ndarray  # (q, p, pathways)
    xx: np.ndarray  # (p, p)
    zy: np.ndarray  # (q, pathways)
    xy: np.ndarray  # (p,)
    yy: float
    n_values: int
    term_of: np.ndarray  # (q,)
    first_term: int  # where the terms' SDs start among the scales
    shrinkage_rate: float


def products_of(model: PathwayModel) -> Products:
    x, z = np.ascontiguousarray(model.fixed.T), np.ascontiguousarray(model.varying.T)
    seen = np.ascontiguousarray(model.seen, dtype=float)
    counts, sample_sums = model.seen.sum(axis=0), model.y.sum(axis=0)
    return Products(
        x=x,
        z=z,
        seen=seen,
        counts=counts,
        sample_sums=sample_sums,
        zz=np.array([(z * column) @ seen.T for column in z]),
        zx=np.array([(x * column) @ seen.T for column in z]),
        xx=(x * counts) @ x.T,
        zy=z @ model.y.T,
        xy=x @ sample_sums,
        yy=float(np.vdot(model.y, model.y)),
        n_values=int(counts.sum()),
        term_of=model.term_of,
        first_term=1 + model.sample_effect,
        shrinkage_rate=model.shrinkage_rate,
    )
