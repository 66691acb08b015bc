"""Rows that time whole commands: `h5zarr convert` beside the tools that rewrite a native file.

Each reads shuffled and deflated netCDF-4, and compresses it again at the same level.
"""

import os
import sys
from functools import partial
from importlib import import_module

import data
import numpy as np
from row import NATIVE, Trial, row

STEPS, ROWS, COLUMNS = 120, 361, 720
LEVEL = 4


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


def run_natively(*command):
    """Gives the command's peak memory in MiB."""
    variables = {name: value for name, value in os.environ.items() if name != "HDF5_VOL_CONNECTOR"}
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, variables), 0)
    assert status == 0, f"{command[0]} failed"
    return usage.ru_maxrss / 1024


def sources(path, sizes, count):
    """Native files beside `path`, which every peer shares."""
    names = [f"{path}-{sizes.scale}-{number}-of-{count}.nc" for number in range(count)]
    if not os.path.exists(names[-1]):
        run_natively(sys.executable, __file__, str(sizes.scale), *names)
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
    # With no filter named, h5repack copies the chunks without decoding them.
    filters = ["-f", "v:SHUF", "-f", f"v:GZIP={LEVEL}"]
    return race(peer, path, sizes, names, ["h5repack", *filters, *names])


@row("convert_join", 2, NATIVE)
def convert_join(peer, path, sizes):
    """Maps, one for each step, become time series. nccopy is given them joined already."""
    names = sources(path, sizes, sizes.times(12))
    chunks = {"time": sizes.times(STEPS), "y": 20, "x": 20}.items()
    ours = ["--append-dim=time", "--chunks=" + ",".join(f"{d}={n}" for d, n in chunks)]
    # Its cache holds every chunk.
    theirs = ["nccopy", "-h", "1G", "-e", "10007", "-c", ",".join(f"{d}/{n}" for d, n in chunks)]
    return race(peer, path, sizes, [*ours, *names], [*theirs, *sources(path, sizes, 1)])


if __name__ == "__main__":
    write_sources(sys.argv[2:], data.Sizes(scale=float(sys.argv[1])))
