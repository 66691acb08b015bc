"""Changes a netCDF file in several sessions, and prints what it reads on the way."""

import sys

import netCDF4
import numpy as np


def create(file):
    file.createDimension("time", None)
    file.createDimension("member", None)
    file.createDimension("x", 6)
    file.createDimension("y", 2)
    file.createVariable("time", "f8", "time")[:] = [0, 1]
    field = file.createVariable("field", "f4", ("time", "x"), compression="zlib", fill_value=-1)
    field[:] = np.arange(12).reshape(2, 6)
    field.units = "K"
    file.createVariable("ensemble", "i2", ("member", "time"))[:1] = [[1, 2]]
    file.createVariable("names", str, "time")[1] = "één"
    file.createGroup("inner").createVariable("counts", "u1", ("time", "y"))[0] = [3, 4]


def append(file):
    file["field"][2:5, ::2] = np.full((3, 3), 7)
    file.sync()
    file["time"][2] = 2
    file["ensemble"][2] = [5, 6, 7, 8, 9]


def define_more(file):
    file.createVariable("x", "i4", "x")[:] = np.arange(6)
    file.createVariable("y", "i4", "x")[:] = np.arange(6) * 2
    file.createDimension("z", 3)
    file.createVariable("column", "f8", ("time", "z"))[1] = [1, 2, 3]
    file["field"].units = "degC"
    file["field"].long_name = "temperature"
    file.history = "edited"


def rename_variables(file):
    file.renameVariable("field", "temperature")
    file["temperature"].renameAttribute("long_name", "title")
    file["temperature"].delncattr("units")
    file.renameGroup("inner", "nested")


def rename_dimensions(file):
    file.renameDimension("member", "run")
    file.renameDimension("z", "level")


def show(group):
    print({name: (len(d), d.isunlimited()) for name, d in group.dimensions.items()})
    for name, variable in group.variables.items():
        print(name, variable.dimensions, variable.__dict__, variable[::2].tolist())
    for inner in group.groups.values():
        show(inner)


for step in create, append, define_more, rename_variables, rename_dimensions:
    with netCDF4.Dataset(sys.argv[1], "w" if step is create else "a") as dataset:
        step(dataset)
    with netCDF4.Dataset(sys.argv[1]) as dataset:
        show(dataset)
