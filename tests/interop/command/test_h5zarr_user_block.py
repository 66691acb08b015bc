"""convert keeps a user block in every kind of result."""

import base64

import h5py
import numpy as np
import pytest
from harness import BUILD, native_file, run
from stores import read_array, read_group

HEADER = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM\xff"
VALUES = np.arange(6.0)


def convert(*words, **options):
    return run(BUILD / "bin" / "h5zarr", "convert", *words, connector=None, **options)


def make(path, size=1024, header=HEADER):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_userblock(size)
    with native_file(path, "w", creation) as file:
        file["x"] = VALUES
    with open(path, "r+b") as file:
        file.write(header)
    return path


def assert_is_like(path, size=1024, header=HEADER):
    assert path.read_bytes()[:size] == header.ljust(size, b"\0")
    with h5py.File(path) as file:
        assert file.userblock_size == size and np.array_equal(file["x"], VALUES)


@pytest.mark.parametrize("format", [2, 3])
def test_it_comes_back_from_a_store_that_has_been_changed(tmp_path, store, format):
    convert(make(tmp_path / "a.mat"), store, "--verify", f"--format={format}")
    assert np.array_equal(read_array(store, "x"), VALUES)
    with h5py.File(store, "r+") as file:
        assert file.userblock_size == 1024
        file.attrs["note"] = "changed"
    convert(store, tmp_path / "again.zarr")
    for source, name in (store, "b.mat"), (tmp_path / "again.zarr", "c.zip"):
        convert(source, tmp_path / name, "--verify")
        assert_is_like(tmp_path / name)


@pytest.mark.parametrize("header", [b"", HEADER])
def test_a_directory_has_it_in_a_hint_until_it_is_truncated(tmp_path, header):
    store = tmp_path / "a.zarr"
    convert(make(tmp_path / "a.mat", 512, header), store)
    hint = read_group(store).attrs["_nc_hdf5"]["user_block"]
    assert hint == {"size": 512, "bytes": base64.b64encode(header).decode()}
    convert(store, tmp_path / "b.mat")
    assert_is_like(tmp_path / "b.mat", 512, header)
    h5py.File(store, "w").close()
    with h5py.File(store) as file:
        assert file.userblock_size == 0


@pytest.mark.parametrize("size", [512, 1 << 20])
def test_it_is_read_from_behind_a_url(tmp_path, remote, size):
    url = remote.put("a.mat", make(tmp_path / "a.mat", size).read_bytes())
    convert(url, tmp_path / "b.zip")
    assert_is_like(tmp_path / "b.zip", size)
    convert(remote.put("b.zip", (tmp_path / "b.zip").read_bytes()), tmp_path / "c.mat")
    assert_is_like(tmp_path / "c.mat", size)


def test_a_huge_one_needs_one_file(tmp_path):
    size = 32 << 20
    header = HEADER.ljust(size - 3, b"\0") + b"end"
    source = make(tmp_path / "a.mat", size, header)
    assert "user block over 16 MiB" in convert(source, tmp_path / "a.zarr", check=False).stderr
    assert not list(tmp_path.glob("a.zarr*"))
    convert(source, tmp_path / "a.zip")
    assert_is_like(tmp_path / "a.zip", size, header)
