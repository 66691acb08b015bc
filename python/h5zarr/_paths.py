"""Where the compiled parts are, and where HDF5 has to look for plugins."""

import os
import sys
from importlib.util import find_spec

NATIVE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "native")
COMMAND = os.path.join(NATIVE, "bin", "h5zarr")
PLUGIN_DIRECTORY = os.path.join(NATIVE, "lib", "hdf5", "plugin")
PLUGIN = os.path.join(PLUGIN_DIRECTORY, "libh5vol_zarr.so")
SUPPORT = os.path.join(NATIVE, "lib", "vol-zarr", "libh5vol_zarr_support.so")


def filter_directories() -> list[str]:
    """The plugin path that is in effect.

    Setting HDF5_PLUGIN_PATH hides the filters that netCDF4's wheel, conda's HDF5 and other builds
    find while it is unset, so those are then named.
    """
    if given := os.environ.get("HDF5_PLUGIN_PATH"):
        return [directory for directory in given.split(":") if directory]
    netcdf = find_spec("netCDF4")
    packages = (netcdf and netcdf.submodule_search_locations) or []
    usual = [
        *(os.path.join(package, "plugins") for package in packages),
        os.path.join(sys.base_prefix, "lib", "hdf5", "plugin"),
        "/usr/local/hdf5/lib/plugin",
    ]
    return [directory for directory in usual if os.path.isdir(directory)]
