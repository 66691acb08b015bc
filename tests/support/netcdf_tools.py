"""Makes, prints and loads netCDF files and the stores that stand for them."""

import re
import warnings
from pathlib import Path

import xarray
from harness import SOURCE, assert_is_store, run

SOURCES = SOURCE / "tests" / "interop" / "netcdf" / "programs"


def both(directory, *command):
    """Runs a command natively and through the connector, with OUT as the name that it writes.

    Gives the file and the store, having checked that the two runs printed the same."""
    paths = directory / "out.nc", directory / "out.zarr"
    printed = [
        run(*[path if word == "OUT" else word for word in command], connector=connector).stdout
        for path, connector in zip(paths, (None, "zarr"), strict=True)
    ]
    assert printed[0] == printed[1]
    assert_is_store(paths[1])
    return paths


def generate(directory, name):
    return both(directory, "ncgen", "-k", "nc4", "-o", "OUT", SOURCES / f"{name}.cdl")


def dump(path, *options, connector="zarr"):
    """What ncdump prints, but for the lines that describe the file itself."""
    connector = connector if Path(path).is_dir() else None
    text = run("ncdump", "-n", "it", *options, path, connector=connector).stdout
    return re.sub(r"\t\t:_(SuperblockVersion|IsNetcdf4) = .*\n", "", text)


def open_quietly(opener, path, **options):
    """Loads with xarray, and fails on any warning that we could have avoided."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with opener(path, **options) as opened:
            return opened.load()


def from_zarr(path, **options):
    return open_quietly(xarray.open_zarr, path, chunks=None, **options)


def from_netcdf(path, **options):
    return open_quietly(xarray.open_dataset, path, engine="netcdf4", **options)
