"""The Python package: File, enable and stats. No child here starts with the connector set."""

import io
import os
import re
import sys

import h5py
import h5zarr
import numpy as np
import pytest
import zarr
from harness import PLUGIN, SOURCE, assert_is_store, native_file, run
from stores import read_group


def run_script(directory, code, *arguments):
    """As a file, which spawned workers need, and with neither of the connector's variables."""
    (directory / "script.py").write_text(code)
    command = ("env", "-u", "HDF5_PLUGIN_PATH", sys.executable, "script.py", *arguments)
    return run(*command, connector=None, cwd=directory).stdout


def test_file_is_an_h5py_file_with_the_connectors_options(store):
    with h5zarr.File(store, "w", compressor="zstd:7", threads=2, track_order=True) as file:
        assert isinstance(file, h5py.File)
        file["y"] = [1, 2, 3]
        file["x"] = np.arange(1000)
        assert list(file) == ["y", "x"]
    array = read_group(store)["x"]
    assert [codec.level for codec in array.compressors] == [7]
    assert array[...].tolist() == list(range(1000))


@pytest.mark.parametrize("spell", [lambda path: path, str, os.fsencode])
def test_a_name_is_any_kind_of_path(tmp_path, spell):
    path = tmp_path / "l'été = 2 x.h5"
    with pytest.raises(FileNotFoundError):
        h5zarr.File(spell(path))
    with h5zarr.File(spell(path), "a", consolidated=np.False_, format=2, cache=None) as file:
        file["x"] = [4, 5]
    with h5zarr.File(spell(path)) as file:
        assert (file.filename, file.mode, file["x"][1]) == (str(path), "r", 5)
    assert_is_store(path, format=2)


def test_an_ordinary_file_opens_too(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["x"] = [4, 5]
    with h5zarr.File(tmp_path / "a.h5", unlimited=["time", "step"]) as file:
        assert file["x"][...].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"compresor": "zstd"}, "compresor"),
        ({"compressor": "zstd:99"}, "zstd:99"),
        ({"threads": 0}, "threads"),
        ({"threads": 1.5}, "threads"),
        ({"cache": ""}, "cache"),
        ({"sync": "maybe"}, "sync"),
        ({"compressor": "zstd format=2"}, "white space"),
        ({"compressor": "zstd\0"}, "NUL"),
        ({"unlimited": ["x,y"]}, "comma"),
        ({"format": 2, "chunks": "shard"}, "no shards"),
        ({"driver": "core"}, "driver"),
    ],
)
def test_a_bad_option_is_a_value_error_and_changes_nothing(tmp_path, capfd, options, cause):
    before = dict(os.environ)
    with pytest.raises(ValueError, match=cause):
        h5zarr.File(tmp_path / "a.zarr", "w", **options)
    with pytest.raises(ValueError, match=cause):
        h5zarr.enable(**options)
    assert (list(tmp_path.iterdir()), dict(os.environ), capfd.readouterr().err) == ([], before, "")


@pytest.mark.parametrize("names", [{"time"}, {"time": 2}.keys(), np.array(["time", "step"])])
def test_any_collection_is_a_list_of_names(tmp_path, names):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("x", shape=(2,), dtype="i4", dimension_names=["time"])
    with h5zarr.File(tmp_path / "a.zarr", unlimited=names) as file:
        assert file["x"].maxshape == (None,)


def test_a_file_object_is_no_store():
    with pytest.raises(TypeError, match="path or a URL"):
        h5zarr.File(io.BytesIO(), "w")


def test_stats_count_what_is_stored_and_read(local_store):
    start = h5zarr.stats()
    with h5zarr.File(local_store, "w") as file:
        file["x"] = np.ones(100_000)
    written = h5zarr.stats()
    with h5zarr.File(local_store) as file:
        file["x"][...]
    assert 800_000 <= written.bytes_written - start.bytes_written < 900_000
    assert 800_000 <= h5zarr.stats().bytes_read - written.bytes_read < 900_000


@pytest.mark.parametrize("imported", ["pass", "import h5py, netCDF4; h5py.File('before.h5', 'w')"])
def test_enable_works_before_and_after_the_clients_are_imported(tmp_path, imported):
    code = f"""
import sys, h5zarr
assert "h5py" not in sys.modules and not any(h5zarr.stats())
{imported}
h5zarr.enable(create="suffix")
import h5py, netCDF4
for name in "a.zarr", "a.h5":
    with h5py.File(name, "w") as file:
        file["x"] = [1, 2]
h5zarr.enable(format=2)
with netCDF4.Dataset("b.nc", "w") as file:
    file.createDimension("n", 2)
    file.createVariable("x", "i4", "n")[:] = [3, 4]
"""
    run_script(tmp_path, code)
    assert read_group(tmp_path / "a.zarr")["x"][...].tolist() == [1, 2]
    assert read_group(tmp_path / "b.nc")["x"][...].tolist() == [3, 4]
    assert_is_store(tmp_path / "b.nc", format=2)
    native_file(tmp_path / "a.h5").close()


def test_enable_reaches_xarray_and_pandas_and_leaves_open_files_alone(tmp_path):
    code = """
import h5py, h5zarr, pandas, tables, xarray
earlier = h5py.File("earlier.h5", "w")
h5zarr.enable()
xarray.Dataset({"x": ("n", [1, 2])}).to_netcdf("a.zarr", engine="netcdf4")
pandas.DataFrame({"x": [3, 4]}).to_hdf("b.h5", key="frame")
earlier["x"] = pandas.read_hdf("b.h5").x.values
earlier.close()
"""
    run_script(tmp_path, code)
    assert read_group(tmp_path / "a.zarr")["x"][...].tolist() == [1, 2]
    assert_is_store(tmp_path / "b.h5")
    with native_file(tmp_path / "earlier.h5") as file:
        assert file["x"][...].tolist() == [3, 4]


def test_enable_keeps_the_filters_that_hdf5_would_have_found(tmp_path):
    filters = tmp_path / "netCDF4" / "plugins"  # as in its wheel
    filters.mkdir(parents=True)
    (filters.parent / "__init__.py").touch()
    code = """
import os, sys, h5zarr
for given in None, "/filters":
    if given:
        os.environ["HDF5_PLUGIN_PATH"] = given
    h5zarr.enable()
    h5zarr.enable()
    print(os.environ["HDF5_PLUGIN_PATH"])
"""
    usual, given = (line.split(":") for line in run_script(tmp_path, code).splitlines())
    assert os.path.samefile(usual[0], PLUGIN.parent)
    assert usual[1] == str(filters)
    assert given == [usual[0], "/filters"]


def test_forked_spawned_and_dask_workers_open_the_same_store(store, tmp_path):
    code = """
import multiprocessing, sys, h5py, h5zarr

def by_package(row):
    with h5zarr.File(sys.argv[1]) as file:
        return int(h5zarr.oindex(file["x"])[row, [2, 0]].sum())

def by_h5py(row):
    with h5py.File(sys.argv[1]) as file:
        return int(file["x"][row].sum())

if __name__ == "__main__":
    import dask
    with h5zarr.File(sys.argv[1], "w", compressor="zstd") as file:
        file["x"] = [[1, 2, 3], [4, 5, 6]]
    with h5zarr.File(sys.argv[1]) as held:
        held["x"][...]
        for method in "fork", "spawn":
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.map(by_package, [0, 1]))
    h5zarr.enable()
    tasks = [dask.delayed(read)(1) for read in (by_package, by_h5py)]
    for scheduler in "threads", "processes":
        print(dask.compute(*tasks, scheduler=scheduler, num_workers=2))
"""
    assert run_script(tmp_path, code, store) == "[4, 10]\n" * 2 + "(10, 15)\n" * 2
    assert_is_store(store)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_example_runs(tmp_path, page):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (SOURCE / page).read_text())
    run_script(tmp_path, code)
    assert read_group(tmp_path / "run.zarr")["x"][...].flat[2] == 3
