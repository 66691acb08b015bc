"""Reads chosen rows and columns with H5zarr_read_indexed, through ctypes.

h5zarr run -- python index_lists.py grid.zarr
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray


def load_plugin() -> ctypes.CDLL:
    directories = os.environ["HDF5_PLUGIN_PATH"].split(os.pathsep)
    paths = (Path(directory, "libh5vol_zarr.so") for directory in directories)
    return ctypes.CDLL(str(next(path for path in paths if path.exists())))


def read_indexed(dataset: h5py.Dataset, *indices: Sequence[int]) -> NDArray[Any]:
    """The same as dataset[...][np.ix_(*indices)]."""
    if len(indices) != dataset.ndim:
        raise ValueError("give one list for each axis")
    lists = [np.array(index, np.uint64) for index in indices]
    result = np.empty([len(index) for index in lists], dataset.dtype)
    memory_type = h5py.h5t.py_create(result.dtype)
    status = load_plugin().H5zarr_read_indexed(
        ctypes.c_int64(dataset.id.id),
        ctypes.c_int64(memory_type.id),
        (ctypes.c_void_p * len(lists))(*(index.ctypes.data for index in lists)),
        (ctypes.c_uint64 * len(lists))(*result.shape),
        ctypes.c_void_p(result.ctypes.data),
    )
    if status < 0:
        raise OSError(f"cannot read {dataset.name}")
    return result


def main(name: str) -> None:
    with h5py.File(name, "w") as file:
        grid = file.create_dataset("grid", data=np.arange(100).reshape(10, 10))
        print(read_indexed(grid, [7, 2, 7], [0, 9]).tolist())


if __name__ == "__main__":
    main(sys.argv[1])
