"""Runs the same commands in two folders: natively, and through the connector with no option."""

import h5py
import netCDF4  # noqa: F401 (its import warns, which from_netcdf would take for a failure)
import xarray
from harness import assert_is_store, native_file, run
from netcdf_tools import from_netcdf, from_zarr
from snapshot import assert_same


class SideBySide:
    def __init__(self, directory):
        self.native, self.stores = directory / "native", directory / "stores"
        self.native.mkdir()
        self.stores.mkdir()

    def run(self, *command):
        """Gives what both runs printed. Both must leave the same names."""
        native = run(*command, cwd=self.native, connector=None).stdout
        assert run(*command, cwd=self.stores).stdout == native
        assert names(self.stores) == names(self.native)
        return native

    def same_hdf5(self, name):
        assert_is_store(self.stores / name, "zip")
        with native_file(self.native / name) as native, h5py.File(self.stores / name) as store:
            assert_same(store, native)

    def same_netcdf(self, name):
        """Gives the dataset, which xarray reads as Zarr on one side and netCDF on the other."""
        assert_is_store(self.stores / name, "zip")
        dataset = from_zarr(self.stores / name)
        xarray.testing.assert_identical(dataset, from_netcdf(self.native / name))
        return dataset


def names(directory):
    return sorted(path.name for path in directory.iterdir())
