"""Prints a store's arrays with zarr-python, which knows nothing of HDF5."""

import sys

import zarr


def main(store: str) -> None:
    for name, array in zarr.open_group(store, mode="r").arrays():
        print(name, array.shape, array.dtype, dict(array.attrs))
        print(array[...])


if __name__ == "__main__":
    main(sys.argv[1])
