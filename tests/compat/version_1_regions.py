"""What version_1/regions.zarr holds. `write` wrote it, and it is never written again.

`h5zarr convert` made the store from that native file, once the user block had been filled in.
"""

import ctypes
import struct

import h5py
import numpy as np
from low_level import DEFAULT, call
from version_1 import DIRECTORY

STORE = DIRECTORY / "regions.zarr"
USER_BLOCK = b"MATLAB 7.3 MAT-file".ljust(512, b"\0")


def write(file):
    grid = file.create_dataset("grid", data=np.arange(24).reshape(4, 6))
    corners = np.zeros(grid.shape, bool)
    corners[0, 0] = corners[3, 5] = True
    regions = file.create_dataset("regions", (5,), h5py.regionref_dtype)
    for i, region in enumerate([np.s_[1:3, ::2], corners, np.s_[[0, 1, 3], 2], np.s_[0:0]]):
        regions[i] = grid.regionref[region]
    file.attrs["row"] = grid.regionref[2]

    follow = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: -1)
    address = ctypes.cast(follow, ctypes.c_void_p).value
    call("H5Lregister", struct.pack("ii7P", 1, 187, 0, 0, 0, 0, address, 0, 0))
    call("H5Lcreate_ud", file.id, b"own", 187, b"\1\2\3", ctypes.c_size_t(3), DEFAULT, DEFAULT)
    call("H5Lunregister", 187)


def write_native(path):
    with h5py.File(path, "w", userblock_size=len(USER_BLOCK), driver="core") as file:
        write(file)
    with open(path, "r+b") as file:
        file.write(USER_BLOCK)
