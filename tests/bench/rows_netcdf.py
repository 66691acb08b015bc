"""Rows that run netCDF-C, through netCDF4-python."""

import ctypes
import sys
from importlib import import_module

import data
import numpy as np
from row import NATIVE, Fixture, Trial, row

VARIABLES = [f"v{number}" for number in range(20)]


def dataset(path, mode="r", **dimensions):
    file = import_module("netCDF4").Dataset(path, mode)
    file.set_auto_maskandscale(False)
    for name, length in dimensions.items():
        file.createDimension(name, length)
    return file


def fields(sizes):
    return data.weather(sizes.times(30), 180, 360)


def write_records(path, records):
    with dataset(path, "w", time=None, y=180, x=360) as file:
        options = {"zlib": True, "complevel": 4, "shuffle": True}
        variables = [file.createVariable(n, "f4", ("time", "y", "x"), **options) for n in VARIABLES]
        for step, record in enumerate(records):
            for variable in variables:
                variable[step] = record


def read_records(path):
    with dataset(path) as file:
        steps = range(len(file.dimensions["time"]))
        return [[file[name][step] for name in VARIABLES] for step in steps]


def every_record(sizes):
    return [[record] * len(VARIABLES) for record in fields(sizes)]


@row("netcdf_write", 2, NATIVE)
def netcdf_write(peer, path, sizes):
    records = fields(sizes)
    return Trial(
        lambda: write_records(path, records),
        lambda: every_record(sizes),
        lambda _: read_records(path),
    )


RECORDS = Fixture("netcdf_records", lambda peer, path, sizes: write_records(path, fields(sizes)))


@row("netcdf_read", 2, NATIVE, RECORDS)
def netcdf_read(peer, path, sizes):
    return Trial(lambda: read_records(path), lambda: every_record(sizes))


def write_large(peer, path, sizes):
    axes = {f"d{axis}": side for axis, side in enumerate(sizes.grid_shape)}
    with dataset(path, "w", **axes) as file:
        variable = file.createVariable("v", sizes.dtype, tuple(axes), chunksizes=sizes.grid_chunks)
        variable[...] = data.grid(sizes)


@row("netcdf_stride", 5, NATIVE, Fixture("netcdf_large", write_large))
def netcdf_stride(peer, path, sizes):
    # netCDF4-python's own slicing may read a stride one element at a time.
    get_vars = ctypes.CDLL(f"{sys.prefix}/lib/libnetcdf.so").nc_get_vars
    shape = [len(index) for index in data.even_indices(sizes)]
    axes = ctypes.c_size_t * sizes.rank
    start, count, stride = axes(), axes(*shape), axes(*[sizes.stride] * sizes.rank)

    def run():
        result = np.empty(shape, sizes.dtype)
        with dataset(path) as file:
            into = ctypes.c_void_p(result.ctypes.data)
            assert get_vars(file._grpid, file["v"]._varid, start, count, stride, into) == 0
        return result

    return Trial(run, lambda: data.grid(sizes)[data.strides(sizes)])


def write_wide(peer, path, sizes):
    with dataset(path, "w", time=None, station=4) as file:
        file.createVariable("time", "f8", ("time",))[:] = np.arange(20_000)
        for number in range(sizes.times(200)):
            variable = file.createVariable(f"v{number}", "f4", ("time", "station"))
            variable.setncatts({"units": "K", "long_name": f"variable {number}"})
            variable[19_999] = number


@row("xarray_open", 1, NATIVE, Fixture("netcdf_wide", write_wide))
def xarray_open(peer, path, sizes):
    xarray = import_module("xarray")

    def run():
        with xarray.open_dataset(path, engine="netcdf4") as opened:
            return [len(opened.data_vars), *opened.indexes["time"][[0, -1]]]

    return Trial(run, lambda: [sizes.times(200), 0, 19_999])
