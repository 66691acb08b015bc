"""What version_1/format_2.zarr holds. `write` wrote it, and it is never written again."""

import h5py
import numpy as np
from version_1 import DIRECTORY

STORE = DIRECTORY / "format_2.zarr"


def write(file):
    file.attrs["title"] = "Größe"
    file.create_dataset("g/masked", data=[1, -1], maxshape=(None,), fillvalue=7)
    file["g/masked"].attrs["_FillValue"] = -1
    file.create_dataset("nan", (2,), "f8", fillvalue=np.copysign(np.nan, -1))
    file.create_dataset("text", (2,), h5py.string_dtype())[:] = ["one", ""]
    file["link"] = h5py.SoftLink("/g/masked")
    reduced = h5py.h5t.STD_I16BE.copy()
    reduced.set_precision(12)
    space = h5py.h5s.create_simple((2,))
    h5py.h5d.create(file.id, b"reduced", reduced, space).write(space, space, np.array([-5, 2047]))
