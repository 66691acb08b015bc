"""The HDF5 tools, netCDF and xarray on one bucket."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from harness import run

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part")

CLIMATE = xarray.Dataset(
    {"temp": (("time", "x"), np.arange(12.0).reshape(4, 3), {"units": "K"})},
    {"time": np.arange(4), "x": [1.5, 2.5, 3.5]},
    {"title": "à la mer"},
)


@pytest.fixture
def pointer(s3_store, tmp_path):
    run("h5zarr", "link", s3_store, tmp_path / "a.nc")
    return tmp_path / "a.nc"


def test_xarray_reads_what_netcdf_wrote(s3_store, pointer):
    CLIMATE.to_netcdf(pointer, engine="netcdf4", unlimited_dims=["time"])
    xarray.testing.assert_identical(xarray.open_zarr(s3_store).load(), CLIMATE)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_netcdf_reads_what_xarray_wrote(s3_store, pointer, zarr_format):
    CLIMATE.to_zarr(s3_store, zarr_format=zarr_format)
    with netCDF4.Dataset(pointer) as dataset:
        found = xarray.open_dataset(xarray.backends.NetCDF4DataStore(dataset)).load()
    xarray.testing.assert_identical(found, CLIMATE)
    assert "double temp(time, x)" in run("ncdump", "-h", pointer).stdout


@pytest.mark.parametrize("ending", ["", "/"])
def test_the_hdf5_tools_take_urls(s3_store, ending):
    url = f"{s3_store} é+%&=.zarr"
    with h5py.File(url, "w") as file:
        file["g/a"] = [11, 22]
    assert "/g/a " in run("h5ls", "-r", url + ending).stdout
    assert "11, 22" in run("h5dump", url + ending).stdout
    assert "11, 22" in run("h5dump", "-d", "/g/a", url + ending).stdout


def test_h5ls_finds_where_the_store_ends_in_a_url(s3_store):
    with h5py.File(s3_store, "w") as file:
        file["g/a"] = [11, 22]
    assert "Dataset {2}" in run("h5ls", f"{s3_store}/g").stdout
    assert "11, 22" in run("h5ls", "-d", f"{s3_store}/g/a").stdout
    assert run("h5ls", f"{s3_store}.typo", check=False).returncode == 1


def test_h5repack_copies_to_and_from_a_bucket(s3_store, tmp_path):
    with h5py.File(tmp_path / "a", "w") as file:
        file["a"] = np.arange(100)
    run("h5repack", tmp_path / "a", s3_store)
    run("h5repack", s3_store, tmp_path / "b")
    assert run("h5diff", "-v", s3_store, tmp_path / "b").stdout.count("0 differences found") == 2
