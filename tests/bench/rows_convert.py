"""Rows that time whole commands: `h5zarr convert` beside the tools that would do its work.

Beside a native tool, both read shuffled and deflated netCDF-4, and write it with the same filters.
Beside xarray, both join a year of daily files, and write zarr-python's default codec.
"""

import os
import sys
from datetime import date, timedelta
from functools import partial
from importlib import import_module

import data
import numpy as np
from row import NATIVE, Trial, row

STEPS, ROWS, COLUMNS = 120, 361, 720
LEVEL = 4
DAYS, HOURS, DAILY_GRID = 365, (0, 6, 12, 18), (91, 180)
VARIABLES = ("t2m", "u10", "v10", "msl")


def fields(sizes):
    return data.weather(sizes.times(STEPS), ROWS, COLUMNS)


def write_sources(names, sizes):
    netcdf = import_module("netCDF4")
    for name, part in zip(names, np.array_split(fields(sizes), len(names)), strict=True):
        with netcdf.Dataset(name, "w") as file:
            for dimension, length in {"time": None, "y": ROWS, "x": COLUMNS}.items():
                file.createDimension(dimension, length)
            options = {"zlib": True, "complevel": LEVEL, "shuffle": True}
            file.createVariable("v", "f4", ("time", "y", "x"), **options)[:] = part


def daily_fields(sizes):
    """Indexed by variable, day and hour."""
    shape = len(VARIABLES), sizes.times(DAYS), len(HOURS)
    return data.weather(int(np.prod(shape)), *DAILY_GRID).reshape(*shape, *DAILY_GRID)


def write_days(names, sizes, format):
    """Each counts time from its own midnight, as the files that xarray writes do."""
    netcdf = import_module("netCDF4")
    options = {"zlib": True, "complevel": LEVEL, "shuffle": True} if format == "NETCDF4" else {}
    axes = {"time": HOURS, "lat": np.linspace(-90, 90, DAILY_GRID[0]), "lon": range(DAILY_GRID[1])}
    fields = daily_fields(sizes)
    for day, name in enumerate(names):
        with netcdf.Dataset(name, "w", format=format) as file:
            for axis, values in axes.items():
                file.createDimension(axis, None if axis == "time" else len(values))
                file.createVariable(axis, "i4" if axis == "time" else "f8", axis)[:] = values
            file["time"].units = f"hours since {date(2021, 1, 1) + timedelta(day)}"
            for variable, values in zip(VARIABLES, fields[:, day], strict=True):
                file.createVariable(variable, "f4", tuple(axes), **options)[:] = values
                file[variable].setncatts({"long_name": variable, "units": "1"})


def run_natively(*command):
    """Gives the command's peak memory in MiB."""
    variables = {name: value for name, value in os.environ.items() if name != "HDF5_VOL_CONNECTOR"}
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, variables), 0)
    assert status == 0, f"{command[0]} failed"
    return usage.ru_maxrss / 1024


def sources(path, sizes, count, format=""):
    """Native files beside `path`, which every peer shares."""
    names = [f"{path}-{sizes.scale}-{format}{number:04}-of-{count}.nc" for number in range(count)]
    if not os.path.exists(names[-1]):
        run_natively(sys.executable, __file__, str(sizes.scale), format, *names)
        os.sync()
    return names


def race(peer, path, sizes, ours, theirs):
    command = ["h5zarr", "convert", *ours] if "HDF5_VOL_CONNECTOR" in os.environ else theirs

    def read_back(_):
        with peer.h5py.File(path) as file:
            assert (file["v"].shuffle, file["v"].compression_opts) == (True, LEVEL)
            return file["v"][...]

    run = partial(run_natively, *command, path)
    return Trial(run, lambda: fields(sizes), read_back, gives_memory=True)


@row("convert_nccopy", 2, NATIVE)
def convert_nccopy(peer, path, sizes):
    names = sources(path, sizes, 1)
    return race(peer, path, sizes, names, ["nccopy", *names])


@row("convert_h5repack", 2, NATIVE)
def convert_h5repack(peer, path, sizes):
    names = sources(path, sizes, 1)
    # Unless the chunks change, neither compresses them again.
    theirs = ["h5repack", "-l", f"v:CHUNK=2x{ROWS}x{COLUMNS}"]
    return race(peer, path, sizes, ["--chunks=time=2", *names], [*theirs, *names])


@row("convert_join", 4, NATIVE)
def convert_join(peer, path, sizes):
    """Maps, one for each step, become time series. nccopy is given them joined already."""
    names = sources(path, sizes, sizes.times(12))
    chunks = {"time": sizes.times(STEPS), "y": 20, "x": 20}.items()
    ours = ["--append-dim=time", "--chunks=" + ",".join(f"{d}={n}" for d, n in chunks)]
    # Its cache holds every chunk.
    theirs = ["nccopy", "-h", "1G", "-e", "10007", "-c", ",".join(f"{d}/{n}" for d, n in chunks)]
    return race(peer, path, sizes, [*ours, *names], [*theirs, *sources(path, sizes, 1)])


def race_xarray(path, sizes, format):
    xarray = import_module("xarray")
    names = sources(path, sizes, sizes.times(DAYS), format)
    is_ours = "HDF5_VOL_CONNECTOR" in os.environ

    def run():
        if is_ours:
            options = "--append-dim=time", "--compressor=zstd:3"
            return run_natively("h5zarr", "convert", *options, *names, path)
        with xarray.open_mfdataset(names) as joined:
            joined.to_zarr(path)

    def read_back(_):
        with xarray.open_zarr(path, chunks=None) as joined:
            hours = (joined["time"] - np.datetime64("2021-01-01")) / np.timedelta64(1, "h")
            assert np.array_equal(hours, np.arange(len(names) * len(HOURS)) * HOURS[1])
            return np.array([joined[variable] for variable in VARIABLES]).ravel()

    return Trial(run, lambda: daily_fields(sizes).ravel(), read_back, gives_memory=is_ours)


@row("convert_days", 3, ("zarr-python",))
def convert_days(peer, path, sizes):
    return race_xarray(path, sizes, "NETCDF4")


@row("convert_days_classic", 3, ("zarr-python",))
def convert_days_classic(peer, path, sizes):
    return race_xarray(path, sizes, "NETCDF3_64BIT_OFFSET")


if __name__ == "__main__":
    scale, format, *names = sys.argv[1:]
    write = partial(write_days, format=format) if format else write_sources
    write(names, data.Sizes(scale=float(scale)))
