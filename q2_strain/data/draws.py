"""Posterior draws as a NetCDF-4 file, which `arviz.from_netcdf` opens."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from q2_strain.runtime.hdf5_file import new_hdf5
from q2_strain.stats.posterior import Draws


def write_draws(
    path: Path,
    draws: Draws,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write the `posterior` group.

    As in ArviZ, `dims` names a variable's axes after chain and draw, and `coords` labels an axis:
    `dims={"effect": ["gene"]}, coords={"gene": genes}`. Other axes are numbered.
    """
    dims, coords = dims or {}, coords or {}
    # NetCDF-4 is HDF5 with creation order tracked and a dimension scale on every axis.
    with new_hdf5(path, track_order=True) as (file, _):
        group = file.create_group("posterior", track_order=True)
        group.attrs["inference_library"] = "q2-strain"
        for name, values in draws.variables.items():
            own_axes = dims.get(name, [f"{name}_dim_{i}" for i in range(values.ndim - 2)])
            axes = ["chain", "draw", *own_axes]
            variable = group.create_dataset(name, data=values)
            for dimension, axis, size in zip(variable.dims, axes, values.shape, strict=True):
                if axis not in group:
                    labels = (
                        np.array(list(coords[axis]), dtype=h5py.string_dtype())
                        if axis in coords
                        else np.arange(size)
                    )
                    group.create_dataset(axis, data=labels).make_scale(axis)
                dimension.attach_scale(group[axis])
