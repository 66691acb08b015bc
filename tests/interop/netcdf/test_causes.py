"""netCDF hides HDF5's messages, so the connector prints the cause of its own failures."""

import netCDF4
import pytest
from harness import run, run_python
from stores import keys_of


def causes(text):
    return [line for line in text.splitlines() if line.startswith("vol-zarr:")]


@pytest.fixture
def damaged(local_store):
    with netCDF4.Dataset(local_store, "w") as file:
        file.createDimension("x", 4)
        file.createVariable("v", "i4", "x", zlib=True)[:] = 1
    (chunk,) = [key for key in keys_of(local_store) if not key.endswith("zarr.json")]
    keys_of(local_store)[chunk] = b"damaged"
    return local_store


def test_a_program_that_hides_the_cause_gets_one_line(damaged):
    failed = run("ncdump", damaged, check=False)
    (line,) = causes(failed.stderr)
    assert "HDF error" in failed.stderr and "cannot read /v" in line


def test_a_failed_open_gets_one_line(tmp_path):
    run("h5zarr", "link", tmp_path / "absent.zarr", tmp_path / "pointer.nc")
    (line,) = causes(run("ncdump", tmp_path / "pointer.nc", check=False).stderr)
    assert "absent.zarr" in line


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_a_missing_directory_is_explained_once(tmp_path, name):
    path = tmp_path / "absent" / name
    failed = run_python("import sys, netCDF4; netCDF4.Dataset(sys.argv[1], 'w')", path, check=False)
    assert causes(failed.stderr) == [f"vol-zarr: cannot create {path}: No such file or directory"]


def test_a_failure_that_netcdf_handles_gets_no_line(tmp_path):
    (tmp_path / "loop.nc").symlink_to("loop.nc")
    for name in "absent.nc", "loop.nc":
        failed = run("ncdump", tmp_path / name, check=False)
        assert name in failed.stderr and not causes(failed.stderr)


def test_in_one_process_only_netcdf_gets_the_line(damaged):
    program = """
import ctypes, sys, h5py, netCDF4
def read(opener):
    try:
        opener(sys.argv[1])["v"][:]
    except (OSError, RuntimeError):
        print("<end>", file=sys.stderr)
read(h5py.File)
hdf5 = ctypes.CDLL(sys.prefix + "/lib/libhdf5.so")
hdf5.H5Eset_auto2(ctypes.c_int64(0), hdf5.H5Eprint2, None)
read(netCDF4.Dataset)
hdf5.H5Eset_auto2(ctypes.c_int64(0), None, None)
read(netCDF4.Dataset)
"""
    plain, with_stack, hidden, _ = run_python(program, damaged).stderr.split("<end>\n")
    assert plain == ""
    assert "cannot read /v" in with_stack and not causes(with_stack)
    assert len(causes(hidden)) == 1
