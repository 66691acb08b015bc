"""On a full disk, whatever frees space still works."""

import sys

import h5py
import numpy as np
import pytest
import zarr
from harness import in_private_mounts
from stores import read_group, writable

FILL_THE_DISK = """
import h5py, os, sys
os.chdir("disk")
store = sys.argv[1]
with open("ballast", "wb", 0) as ballast:
    try:
        while True:
            ballast.write(bytes(4096))
    except OSError:
        pass
"""

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def run_on_full_disk(store, code):
    """Runs it on a copy of the store, and gives the path of what is left of that."""
    (store.parent / "disk").mkdir()
    script = 'cd "$1"; mount -t tmpfs -o size=4m none disk; cp -r "$2" disk; "$3" -c "$4" "$2";'
    script += "rm disk/ballast; cp -r disk after"
    in_private_mounts(script, store.parent, store.name, sys.executable, FILL_THE_DISK + code)
    return store.parent / "after" / store.name


@pytest.fixture(params=["small_root", "large_root", "version_2"])
def old_store(request, local_store):
    """A large root does not fit in the block that one deleted document frees."""
    if request.param == "version_2":
        zarr.open_group(writable(local_store), mode="w", zarr_format=2)
        zarr.consolidate_metadata(writable(local_store))
    with h5py.File(local_store, "r+" if request.param == "version_2" else "w") as file:
        file["g/old"] = np.arange(300_000.0)
        file["kept"] = [1]
        file.attrs["history"] = "x" * (10 if request.param == "small_root" else 20_000)
    return local_store


def members(store):
    group = read_group(store, use_consolidated=True)
    return {name for name, node in group.members(max_depth=None)}


def test_store_is_replaced(old_store):
    code = 'with h5py.File(store, "w") as file: file["new"] = list(range(100_000))'
    assert members(run_on_full_disk(old_store, code)) == {"new"}


def test_store_is_deleted(old_store):
    code = f"""
import ctypes
library = ctypes.CDLL("{sys.prefix}/lib/libhdf5.so")
assert library.H5Fdelete(store.encode(), ctypes.c_int64(0)) == 0
"""
    assert not list(run_on_full_disk(old_store, code).parent.iterdir())


@pytest.mark.parametrize("deleted", ["g", "g/old"])
def test_object_is_deleted_and_replaced(old_store, deleted):
    code = f"""
with h5py.File(store, "r+") as file:
    del file["{deleted}"]
    file["g/new"] = list(range(100_000))
"""
    assert members(run_on_full_disk(old_store, code)) == {"kept", "g", "g/new"}


def test_deleted_dataset_is_unlisted_before_any_flush(old_store):
    code = 'del (file := h5py.File(store, "r+"))["g/old"]; os._exit(0)'
    group = read_group(run_on_full_disk(old_store, code))
    assert list(group["g"]) == [] and group["kept"][0] == 1


WRITE_ONTO_FULL_DISK = """
import numpy as np
rows = np.arange(64 * 2000, dtype="i4").reshape(64, 2000)
os.truncate("ballast", os.path.getsize("ballast") - 200_000)
with h5py.File(store, "r+") as file:
    file["rows"][...] = rows
    file["sparse"][300] = rows[1]
    try:
        file.flush()
        sys.exit("the disk had room")
    except (OSError, RuntimeError):
        os.truncate("ballast", 0)
"""


def test_chunks_that_were_to_be_stored_together_wait_for_room(local_store):
    with h5py.File(local_store, "w") as file:
        file.create_dataset("rows", (64, 2000), "i4", chunks=(1, 2000))
        file.create_dataset("sparse", (400, 2000), "i4", chunks=(400, 2000))
    left = read_group(run_on_full_disk(local_store, WRITE_ONTO_FULL_DISK))
    assert np.array_equal(left["rows"][...].ravel(), np.arange(64 * 2000))
    assert np.array_equal(left["sparse"][300], np.arange(2000, 4000))
    assert left["sparse"][...].sum() == sum(range(2000, 4000))
