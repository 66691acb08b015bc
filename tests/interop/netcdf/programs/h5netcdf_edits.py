"""Creates, appends to and reads a netCDF file with h5netcdf."""

import sys

import h5netcdf
import h5py
import numpy as np

with h5netcdf.File(sys.argv[1], "w") as file:
    file.dimensions = {"time": None, "x": 3, "y": 2}
    file.create_variable("x", ("x",), "f4", data=[1, 2, 3])
    file.create_variable("y", ("x",), "i4", data=[4, 5, 6])
    file.create_variable("names", ("y",), h5py.string_dtype())[:] = ["a", "bé"]
    field = file.create_variable("field", ("time", "x"), "f8", fillvalue=-1, compression="gzip")
    field.attrs["units"] = "K"
    file.create_variable("/inner/counts", ("time", "y"), "i2")
    file.resize_dimension("time", 2)
    field[:] = np.arange(6).reshape(2, 3)

with h5netcdf.File(sys.argv[1], "a") as file:
    file.resize_dimension("time", 4)
    file["field"][3, ::2] = 9
    file["inner/counts"][:] = 1
    file.create_variable("time", ("time",), "i8", data=np.arange(4))

with h5netcdf.File(sys.argv[1]) as file:
    print({name: dimension.size for name, dimension in file.dimensions.items()})
    for name in [*file.variables, "inner/counts"]:
        print(name, file[name].dimensions, dict(file[name].attrs), file[name][...].tolist())
