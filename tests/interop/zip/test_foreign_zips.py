"""Archives that other programs made or added to, on disk, in a bucket and on a web server."""

import shutil
import zipfile

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr
from foreign_zips import (
    GRID,
    Pipe,
    assert_holds_tree,
    files_in,
    quiet,
    with_top_folder,
    write_tree,
    zipped,
)
from harness import native_file, run
from zarr.storage import ZipStore

pytestmark = quiet


@pytest.fixture(scope="module", params=[2, 3])
def tree(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tree") / "tree.zarr"
    write_tree(directory, request.param)
    return directory


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_what_zarr_python_zipped_opens(place, tmp_path, zarr_format, method):
    with ZipStore(tmp_path / "a.zip", mode="w", compression=method) as store:
        write_tree(store, zarr_format)
    assert_holds_tree(place.put("a.zarr.zip", (tmp_path / "a.zip").read_bytes()))


def by_finder(tree):
    keys = {"tree.zarr/": b"", ".DS_Store": b"\0", "tree.zarr/g/.DS_Store": b"\0"}
    for key, content in files_in(tree).items():
        folder, slash, name = key.rpartition("/")
        keys[f"tree.zarr/{key}"] = content
        keys[f"__MACOSX/tree.zarr/{folder}{slash}._{name}"] = b"\0\5\26\7"
    return zipped(keys, zipfile.ZIP_DEFLATED, stream=Pipe)


def with_zip64_everywhere(tree):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        return zipped(files_in(tree), zip64=True)


MAKERS = {
    "descriptors": lambda tree: zipped(files_in(tree), stream=Pipe),
    "zip64 descriptors": lambda tree: zipped(files_in(tree), stream=Pipe, zip64=True),
    "zip64": with_zip64_everywhere,
    "longest comment": lambda tree: zipped(files_in(tree), comment=b"c" * 65535),
    "an end in the comment": lambda tree: zipped(files_in(tree), comment=b"PK\5\6" + b"ab" * 20),
    "top folder": with_top_folder,
    "finder": by_finder,
}


@pytest.mark.parametrize("maker", MAKERS)
def test_a_zipped_directory_opens(place, tree, maker):
    assert_holds_tree(place.put("é b.zip", MAKERS[maker](tree)))


@pytest.mark.only_if(shutil.which("zip"))
@pytest.mark.parametrize("options", ["-r", "-r0", "-r -fz", "-r -fd"])
def test_what_info_zip_zipped_opens(place, tree, tmp_path, options):
    run("zip", "-q", *options.split(), tmp_path / "a.zip", tree.name, cwd=tree.parent)
    assert_holds_tree(place.put("a.zip", (tmp_path / "a.zip").read_bytes()))


@pytest.mark.parametrize("name", ["a.h5", "a.zarr", "a"])
def test_an_archive_opens_under_any_name(place, tree, name):
    assert_holds_tree(place.put(name, zipped(files_in(tree))))


@pytest.mark.parametrize("mode", ["r+", "a"])
def test_anothers_archive_is_read_only(place, tree, mode):
    content = zipped(files_in(tree))
    with pytest.raises(OSError, match="read-only"):
        h5py.File(place.put("a.zip", content), mode)
    assert place.get("a.zip") == content


def test_the_last_of_a_repeated_name_counts(place, tmp_path):
    with ZipStore(tmp_path / "a.zip", mode="w") as store:
        array = zarr.create_group(store).create_array("a", data=GRID, chunks=(4, 4096))
        array[5] = 1
        array.attrs["n"] = 1
        array.attrs["n"] = 2
        expected = array[...]
    assert zipfile.ZipFile(tmp_path / "a.zip").namelist().count("a/c/1/0") == 2
    with h5py.File(place.put("a.zip", (tmp_path / "a.zip").read_bytes())) as file:
        assert list(file) == ["a"] and file["a"].attrs["n"] == 2
        assert np.array_equal(file["a"], expected)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_lone_array_opens(place, tmp_path, zarr_format):
    zarr.create_array(tmp_path / "a.zarr", data=GRID, chunks=(4, 4096), zarr_format=zarr_format)
    with h5py.File(place.put("a.zip", with_top_folder(tmp_path / "a.zarr"))) as file:
        assert np.array_equal(file["data"], GRID)


def assert_reads_in_parts(dataset):
    for part in (np.s_[9, 5:2000], np.s_[0], np.s_[15, -3:], np.s_[::3, ::7], np.s_[...]):
        assert np.array_equal(dataset[part], GRID[part])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("stream", [None, Pipe])
def test_parts_of_shards_are_read(place, tmp_path, method, stream):
    root = zarr.create_group(tmp_path / "a.zarr")
    root.create_array("0", data=GRID, chunks=(1, 1024), shards=(8, 4096), compressors=None)
    content = zipped(files_in(tmp_path / "a.zarr"), method, zip64=True, stream=stream)
    with h5py.File(place.put("a.ozx", content)) as file:
        assert_reads_in_parts(file["0"])


TENSORSTORE_SHARDS = """
import sys, numpy, tensorstore
values = numpy.load(sys.argv[1])
sharding = {"chunk_shape": [1, 1024], "index_location": "start"}
metadata = {
    "shape": values.shape,
    "data_type": "int64",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [8, 4096]}},
    "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
}
spec = {"driver": "zarr3", "kvstore": f"file://{sys.argv[2]}", "metadata": metadata}
tensorstore.open(spec, create=True).result()[...] = values
"""


def test_tensorstores_shards_open_zipped(disk, bucket, run_tensorstore, tmp_path):
    np.save(tmp_path / "grid.npy", GRID)
    run_tensorstore(TENSORSTORE_SHARDS, tmp_path / "grid.npy", tmp_path / "a.zarr")
    for place in (disk, bucket):
        with h5py.File(place.put("a.ozx", zipped(files_in(tmp_path / "a.zarr")))) as file:
            assert_reads_in_parts(file["data"])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_netcdf_reads_what_xarray_zipped(place, tmp_path, zarr_format):
    written = xarray.Dataset({"t": (("y", "x"), GRID, {"units": "K"})}, {"y": np.arange(16.0)})
    with ZipStore(tmp_path / "a.zip", mode="w") as store:
        written.to_zarr(store, zarr_format=zarr_format)
    name = place.put("a.zarr.zip", (tmp_path / "a.zip").read_bytes())
    run("h5zarr", "link", name, tmp_path / "a.nc")
    with netCDF4.Dataset(tmp_path / "a.nc") as dataset:
        assert (dataset["t"].dimensions, dataset["t"].units) == (("y", "x"), "K")
        assert np.array_equal(dataset["t"][:], GRID)
        assert np.array_equal(dataset["y"][:], written.y)


@pytest.mark.parametrize("name", ["a.zip", "a.h5"])
def test_the_command_takes_an_archive(place, tree, tmp_path, name):
    name = place.put(name, with_top_folder(tree))
    assert "grid  int64  (16, 4096)" in run("h5zarr", "info", name).stdout
    run("h5zarr", "check", name)
    run("h5zarr", "convert", "--to", "native", name, tmp_path / "native.h5")
    with native_file(tmp_path / "native.h5") as file:
        assert np.array_equal(file["g/grid"], GRID)


@pytest.fixture(params=[0, 512, 1 << 17])
def appended(request, tmp_path):
    """Ours, with a user block of this size, after zarr-python has added to it."""
    path = tmp_path / "out.h5"
    with h5py.File(path, "w", userblock_size=request.param) as file:
        file.create_dataset("ours", data=GRID, chunks=(4, 4096))
    with ZipStore(path, mode="a") as store:
        root = zarr.open_group(store, mode="r+")
        root.create_array("theirs", data=np.arange(3))
        root["ours"][0] = 1
        root["ours"].attrs["by"] = "zarr"
    return path


def assert_holds_both(root):
    assert list(root["theirs"][...]) == [0, 1, 2]
    assert (root["ours"][0] == 1).all() and np.array_equal(root["ours"][1:], GRID[1:])
    assert root["ours"].attrs["by"] == "zarr"


def test_ours_opens_after_zarr_python_has_added_to_it(place, appended):
    with h5py.File(place.put("out.h5", appended.read_bytes())) as file:
        assert list(file) == ["ours", "theirs"]
        assert_holds_both(file)


def test_ours_is_written_again_after_zarr_python_has_added_to_it(appended):
    with h5py.File(appended, "r+") as file:
        file["again"] = [4, 5]
    with zipfile.ZipFile(appended) as archive:
        assert archive.testzip() is None
        assert len(archive.namelist()) == len(set(archive.namelist()))
    with ZipStore(appended) as store:
        root = zarr.open_consolidated(store, mode="r")
        assert sorted(root) == ["again", "ours", "theirs"]
        assert list(root["again"][...]) == [4, 5]
        assert_holds_both(root)
