"""Makes, prints and loads netCDF files and the stores that stand for them."""

import re
import warnings
import zipfile
from pathlib import Path

import xarray
from harness import SOURCE, assert_is_store, run
from stores import readable

SOURCES = SOURCE / "tests" / "interop" / "netcdf" / "programs"


def both(store, *command):
    """Runs a command natively and through the connector, with OUT as the name that it writes.

    Gives the native file and the store, having checked that the two runs printed the same."""
    paths = Path(store).with_name("native.nc"), store
    results = [
        run(*[path if word == "OUT" else word for word in command], connector=connector)
        for path, connector in zip(paths, (None, "zarr"), strict=True)
    ]
    assert results[0].stdout == results[1].stdout
    assert "vol-zarr:" not in results[1].stderr
    assert_is_store(paths[1])
    return paths


def generate(store, name):
    return both(store, "ncgen", "-k", "nc4", "-o", "OUT", SOURCES / f"{name}.cdl")


def dump(path, *options, connector="zarr"):
    """What ncdump prints, but for the lines that describe the file itself."""
    connector = connector if Path(path).is_dir() or zipfile.is_zipfile(path) else None
    text = run("ncdump", "-n", "it", *options, path, connector=connector).stdout
    return re.sub(r"\t\t:_(SuperblockVersion|IsNetcdf4) = .*\n", "", text)


def open_quietly(opener, path, **options):
    """Loads with xarray, and fails on any warning that we could have avoided."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with opener(path, **options) as opened:
            return opened.load()


def from_zarr(path, **options):
    return open_quietly(xarray.open_zarr, readable(path), chunks=None, **options)


def from_netcdf(path, **options):
    return open_quietly(xarray.open_dataset, path, engine="netcdf4", **options)


def tree_from_zarr(path):
    return open_quietly(xarray.open_datatree, readable(path), engine="zarr")


def tree_from_netcdf(path):
    return open_quietly(xarray.open_datatree, path, engine="netcdf4")
