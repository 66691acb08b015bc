"""Reads and writes one field of a compound, and reads whole records as their stored bytes.

h5zarr run -- python fields.py buoys.zarr
"""

import sys

import h5py
import numpy as np

BUOY = np.dtype([("id", "<u2"), ("depth", "<f4")])


def main(name: str) -> None:
    with h5py.File(name, "w") as file:
        buoys = file.create_dataset("buoys", data=np.array([(1, 2.5), (2, 40.0)], BUOY))
        buoys["id"] = [7, 8]
        print("depth:", buoys["depth"].tolist())

        # An opaque memory type of the record's size gives the bytes, with no conversion.
        stored = np.empty(len(buoys), f"V{BUOY.itemsize}")
        buoys.id.read(h5py.h5s.ALL, h5py.h5s.ALL, stored)
        print("bytes:", [record.tobytes().hex() for record in stored])


if __name__ == "__main__":
    main(sys.argv[1])
