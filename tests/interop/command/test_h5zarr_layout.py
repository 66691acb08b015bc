"""The layout that h5zarr convert gives its result, as zarr-python and xarray see it."""

import collections

import h5py
import numpy as np
import pytest
import xarray
import zarr
from harness import BUILD, native_file, run, run_python
from stores import keys_of, read_array, readable

H5ZARR = BUILD / "bin" / "h5zarr"


def convert(*words, **options):
    return run(H5ZARR, "convert", *words, connector=None, **options)


def assert_refused(*words, because, code=1):
    result = convert(*words, check=False)
    assert result.returncode == code and because in result.stderr, result.stderr
    assert result.stderr.count("\n") == 1


MAKE_DAYS = """
import sys, netCDF4, numpy as np
for day, name in enumerate(sys.argv[1:]):
    with netCDF4.Dataset(name, "w") as file:
        for dimension, length in [("time", None), ("lat", 6), ("lon", 10), ("side", 2)]:
            file.createDimension(dimension, length)
        steps = np.arange(4 * day, 4 * day + 4)
        file.createVariable("time", "f8", "time")[:] = steps
        file["time"].setncatts({"units": "days since 2000-01-01", "bounds": "edges"})
        file.createVariable("edges", "f8", ("time", "side"))[:] = steps[:, None] + [0, 1]
        file.createVariable("lat", "f4", "lat")[:] = np.arange(6)
        values = np.arange(240).reshape(4, 6, 10) + 1000 * day
        file.createVariable("t", "f4", ("time", "lat", "lon"), zlib=True)[:] = values
"""


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    directory = tmp_path_factory.mktemp("days")
    names = [directory / f"{day}.nc" for day in range(3)]
    run_python(MAKE_DAYS, *names, connector=None)
    return names


@pytest.mark.parametrize("make", [native_file, h5py.File])
def test_invented_dimension_names_choose_chunks_and_joins(tmp_path, make):
    sources = [tmp_path / "a.h5", tmp_path / "b.h5"]
    parts = [np.arange(rows * 3600, dtype="f4").reshape(rows, 60, 60) for rows in (7, 4)]
    for name, part in zip(sources, parts, strict=True):
        with make(name, "w") as file:
            file["x"] = part
            file.create_dataset("g/log", data=part[:, 0], maxshape=(None, 60))
    convert(sources[0], tmp_path / "a.zarr")
    rows, _, columns = read_array(tmp_path / "a.zarr", "x").metadata.dimension_names
    growing = read_array(tmp_path / "a.zarr", "g/log").metadata.dimension_names[0]

    convert(sources[0], tmp_path / "b.zarr", "--chunks", f"{rows}=2,{columns}=30,{growing}=500")
    assert read_array(tmp_path / "b.zarr", "x").chunks == (2, 60, 30)
    assert read_array(tmp_path / "b.zarr", "g/log").chunks[0] == 500

    for name in sources:
        with make(name, "r+") as file:
            del file["g"]
    convert(*sources, tmp_path / "c.zarr", "--append-dim", rows, "--verify")
    np.testing.assert_array_equal(read_array(tmp_path / "c.zarr", "x"), np.concatenate(parts))


@pytest.mark.parametrize(
    ("flags", "chunks", "shards"),
    [
        ("--chunks time=-1,lat=2", (12, 2, 10), None),
        ("--chunks time=2,lon=5 --shards time=8,lon=-1", (2, 6, 5), (8, 6, 10)),
        ("--chunks time=5 --shards time=-1", (5, 6, 10), (15, 6, 10)),
        ("--shards time=6,lon=4", (1, 6, 4), (6, 6, 4)),
    ],
)
def test_chunks_and_shards_are_as_asked(days, store, flags, chunks, shards):
    convert(*days, store, "--append-dim", "time", "--verify", *flags.split())
    array = read_array(store, "t")
    assert (array.chunks, array.shards) == (chunks, shards)
    parts = [xarray.load_dataset(name, engine="netcdf4") for name in days]
    joined = xarray.concat(parts, "time", data_vars="minimal")
    xarray.testing.assert_equal(xarray.open_zarr(readable(store), chunks=None), joined)
    for coordinate in "time", "edges":
        assert read_array(store, coordinate).nchunks == 1


def test_a_layout_that_cannot_be_had_is_refused(days, tmp_path):
    words = days[0], tmp_path / "a.zarr"
    assert_refused(*words, "--shards", "time=4", "--format", "2", because="Zarr 2 has no", code=2)
    assert_refused(days[0], tmp_path / "a.h5", "--shards", "time=4", because="native", code=2)
    assert_refused(*words, "--shards", "time=-2", because="--shards takes NAME=LENGTH", code=2)
    assert_refused(*words, "--shards", "tim=4", because="no dimension is named tim; it has time, ")
    assert_refused(*words, "--shards", "time=4", "--chunks", "time=3", because="no multiple of 3")
    assert_refused(*words, "--shards", "time=100000000", because="the limit is 4 GiB")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "chunks", "shards"),
    [
        ("", (4, 4), (32, 64)),
        ("--chunks y=3", (3, 4), (33, 64)),
        ("--chunks y=-1,x=1", (100, 1), (100, 32)),
        ("--shards y=8", (4, 4), (8, 64)),
        ("--shards none --chunks y=4", (4, 4), None),
        ("--format 2 --chunks y=4", (4, 4), None),
    ],
)
def test_a_sharded_source_stays_sharded_unless_told_otherwise(tmp_path, flags, chunks, shards):
    values = np.arange(6000, dtype="i4").reshape(100, 60)
    zarr.create_group(tmp_path / "a.zarr").create_array(
        "a", data=values, chunks=(4, 4), shards=(32, 64), dimension_names=["y", "x"]
    )
    convert(tmp_path / "a.zarr", tmp_path / "b.zarr", "--verify", *flags.split())
    array = read_array(tmp_path / "b.zarr", "a")
    assert (array.chunks, array.shards) == (chunks, shards)
    np.testing.assert_array_equal(array, values)


@pytest.mark.parametrize("step", [1, 3])
def test_each_shard_is_stored_once_though_the_cache_is_small(s3, s3_store, tmp_path, step):
    with native_file(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("a", (256, 1536), "i4", chunks=(32, 64))
        for start in range(0, 1536, 64 * step):
            dataset[:, start : start + 64] = start + 1
        values = dataset[:]
    shards = "dim_256=-1,dim_1536=192"
    run(
        H5ZARR,
        "convert",
        tmp_path / "a.h5",
        s3_store,
        "--shards",
        shards,
        connector="zarr cache=150K",
    )
    stored = collections.Counter(each.target for each in s3.requests if each.method == "PUT")
    assert {count for key, count in stored.items() if "/a/c/" in key} == {1}
    assert sum(key.startswith("a/c/") for key in keys_of(s3_store)) == 8
    np.testing.assert_array_equal(read_array(s3_store, "a"), values)


@pytest.mark.parametrize("suffix", [".h5ad", ".nwb", ".nxs", ".he5", ".mat", ".HDF5"])
def test_a_destination_named_like_an_hdf5_file_is_native(tmp_path, suffix):
    zarr.create_group(tmp_path / "a.zarr").create_array("a", data=np.arange(3))
    convert(tmp_path / "a.zarr", tmp_path / f"b{suffix}")
    with native_file(tmp_path / f"b{suffix}") as file:
        assert file["a"][:].tolist() == [0, 1, 2]
