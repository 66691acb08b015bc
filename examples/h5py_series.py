"""An ordinary h5py program that appends a step to a series each time it runs.

h5zarr run -- python h5py_series.py series.zarr
h5zarr run -- python h5py_series.py s3://bucket/series.zarr
"""

import sys

import h5py
import numpy as np

STATIONS = 5


def append_step(file: h5py.File) -> int:
    if "level" not in file:
        level = file.create_dataset(
            "level", (0, STATIONS), "f4", maxshape=(None, STATIONS), compression="gzip"
        )
        level.attrs["units"] = "m"
    level = file["level"]
    step = len(level)
    level.resize(step + 1, axis=0)
    level[step] = step + np.arange(STATIONS) / 4
    return step


def main(name: str) -> None:
    with h5py.File(name, "a") as file:
        step = append_step(file)
        print(f"step {step}: {file['level'][step].tolist()}")


if __name__ == "__main__":
    main(sys.argv[1])
