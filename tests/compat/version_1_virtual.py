"""What version_1/virtual.zarr holds. `write` wrote it, and it is never written again."""

import h5py
import numpy as np
from version_1 import DIRECTORY
from virtual import UNLIMITED, create_virtual

STORE = DIRECTORY / "virtual.zarr"


def write(file):
    for number in range(3):
        file[f"parts/{number}"] = np.arange(4, dtype="<i4") + 10 * number
    fixed = [
        ([((0, 0), (2, 2), (2, 2))], ".", "parts/0", (4,), None),
        ([((1, 0), (1, 2)), ((2, 1), (1, 1))], ".", "parts/1", (4,), [((1,), (3,))]),
        ([((1, 2), (1, 1))], "absent.h5", "x", (1,), None),
    ]
    create_virtual(file, "fixed", (3, 3), fixed).attrs["units"] = "K"
    rows = [((0, 0), (UNLIMITED, 1), (1, 1), (1, 4))], ".", "parts/%b", (4,), None
    create_virtual(file, "numbered", (1, 4), [rows], maxshape=(UNLIMITED, 4))
    file.create_dataset("raw", (3,), ">u2", external=[("a", 1, 2), ("b", 0, h5py.h5f.UNLIMITED)])
