"""On a full disk, whatever frees space still works."""

import sys

import h5py
import numpy as np
import pytest
import zarr
from harness import in_private_mounts

FILL_THE_DISK = """
import h5py, os, sys
os.chdir(sys.argv[1])
with open("ballast", "wb", 0) as ballast:
    try:
        while True:
            ballast.write(bytes(4096))
    except OSError:
        pass
"""

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def run_on_full_disk(tmp_path, code):
    """Runs it beside a copy of a.zarr, and gives the directory that holds what is left."""
    (tmp_path / "disk").mkdir()
    script = 'cd "$1"; mount -t tmpfs -o size=4m none disk; cp -r a.zarr disk; "$2" -c "$3" disk;'
    script += "rm disk/ballast; cp -r disk after"
    in_private_mounts(script, tmp_path, sys.executable, FILL_THE_DISK + code)
    return tmp_path / "after"


@pytest.fixture(params=["small_root", "large_root", "version_2"])
def old_store(request, tmp_path):
    """A large root does not fit in the block that one deleted document frees."""
    store = tmp_path / "a.zarr"
    if request.param == "version_2":
        zarr.open_group(store, mode="w", zarr_format=2)
        zarr.consolidate_metadata(store)
    with h5py.File(store, "r+" if request.param == "version_2" else "w") as file:
        file["g/old"] = np.arange(300_000.0)
        file["kept"] = [1]
        file.attrs["history"] = "x" * (10 if request.param == "small_root" else 20_000)


def members(store):
    group = zarr.open_group(store, mode="r", use_consolidated=True)
    return {name for name, node in group.members(max_depth=None)}


def test_store_is_replaced(tmp_path, old_store):
    code = 'with h5py.File("a.zarr", "w") as file: file["new"] = list(range(100_000))'
    assert members(run_on_full_disk(tmp_path, code) / "a.zarr") == {"new"}


def test_store_is_deleted(tmp_path, old_store):
    code = f"""
import ctypes
library = ctypes.CDLL("{sys.prefix}/lib/libhdf5.so")
assert library.H5Fdelete(b"a.zarr", ctypes.c_int64(0)) == 0
"""
    assert not list(run_on_full_disk(tmp_path, code).iterdir())


@pytest.mark.parametrize("deleted", ["g", "g/old"])
def test_object_is_deleted_and_replaced(tmp_path, old_store, deleted):
    code = f"""
with h5py.File("a.zarr", "r+") as file:
    del file["{deleted}"]
    file["g/new"] = list(range(100_000))
"""
    assert members(run_on_full_disk(tmp_path, code) / "a.zarr") == {"kept", "g", "g/new"}


def test_deleted_dataset_is_unlisted_before_any_flush(tmp_path, old_store):
    code = 'del (file := h5py.File("a.zarr", "r+"))["g/old"]; os._exit(0)'
    group = zarr.open_group(run_on_full_disk(tmp_path, code) / "a.zarr", mode="r")
    assert list(group["g"]) == [] and group["kept"][0] == 1
