"""Reads chosen rows and columns with the package h5zarr, which needs no variable.

python index_lists.py grid.zarr
"""

import sys

import h5zarr
import numpy as np


def main(name: str) -> None:
    with h5zarr.File(name, "w", compressor="zstd:3") as file:
        grid = file.create_dataset("grid", data=np.arange(100).reshape(10, 10))
        print(h5zarr.oindex(grid)[[7, 2, 7], [0, -1]].tolist())


if __name__ == "__main__":
    main(sys.argv[1])
