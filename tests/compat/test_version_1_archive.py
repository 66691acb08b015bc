"""The archive that a release wrote opens in every later one, and so do its directories."""

import shutil
import zipfile

import h5py
import numpy as np
import pytest
import zarr
from harness import native_file, run, store_file
from snapshot import assert_same
from stores import read_group
from version_1 import CDL, DIRECTORY
from version_1_archive import ARCHIVE, LARGE, USER_BLOCK, write_archive


@pytest.fixture
def native(tmp_path):
    write_archive(tmp_path / "native.h5", native_file)
    with native_file(tmp_path / "native.h5", "r+") as file:
        yield file


def test_the_archive_reads_as_a_native_file_does(native):
    with h5py.File(ARCHIVE) as ours:
        assert_same(ours, native)
        assert ours.userblock_size == native.userblock_size


def test_the_archive_changes_as_a_native_file_does(native, tmp_path):
    copy = shutil.copy(ARCHIVE, tmp_path)
    with h5py.File(copy, "r+") as ours:
        for file in (ours, native):
            file.move("g/renamed é", "again")
            file["g/rows"][1:] = 8
            file["added"] = LARGE[::-1]
    with h5py.File(copy) as ours:
        assert_same(ours, native)
    assert (tmp_path / ARCHIVE.name).read_bytes().startswith(USER_BLOCK)
    assert zipfile.ZipFile(copy).testzip() is None
    assert np.array_equal(read_group(copy)["again"], LARGE)


def test_the_archive_that_is_written_today_is_still_version_1(tmp_path):
    """The header is the same up to its journal."""
    write_archive(tmp_path / "today.h5", store_file)
    then, today = (
        (path.read_bytes()[: len(USER_BLOCK) + 208], sorted(zipfile.ZipFile(path).namelist()))
        for path in (ARCHIVE, tmp_path / "today.h5")
    )
    assert today == then


def test_a_directory_opens_and_changes_under_the_name_of_a_file(tmp_path):
    old = shutil.copytree(DIRECTORY / "hdf5.zarr", tmp_path / "old.h5")
    with h5py.File(old, "a") as ours, h5py.File(DIRECTORY / "hdf5.zarr") as original:
        assert_same(ours["model"], original["model"])
        ours["model/sharded"][1, 5] = 9
        ours["added"] = [1, 2]
    root = zarr.open_group(old, mode="r")
    assert old.is_dir() and root["model/sharded"][1, 5] == 9 and list(root["added"][:]) == [1, 2]


def test_netcdf_opens_a_directory_under_the_name_of_a_file(tmp_path):
    run("ncgen", "-k", "nc4", "-o", tmp_path / "old.nc", CDL, connector=None)
    expected = run("ncdump", tmp_path / "old.nc", connector=None).stdout
    old = shutil.copytree(DIRECTORY / "netcdf.zarr", tmp_path / "ours" / "old.nc")
    assert run("ncdump", old).stdout == expected
