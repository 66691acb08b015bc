"""A part of a store that is opened as a store of its own, under consolidated metadata or not."""

import ctypes
import os
import re

import h5py
import numpy as np
import pytest
import zarr
from harness import libhdf5, store_file
from s3_server import refuse
from stores import is_one_file, keys_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=["disk", "s3"])
def top(request, tmp_path):
    return request.getfixturevalue("s3_store") if request.param == "s3" else f"{tmp_path}/a.zarr"


def write_tree(top, writer, consolidated=True):
    if writer == "connector":
        with h5py.File(top, "w") as file:
            file["g/h/x"] = [1, 2]
        return
    root = zarr.create_group(top, zarr_format=writer)
    root.create_group("g").create_group("h").create_array("x", data=np.array([1, 2]))
    if consolidated:
        zarr.consolidate_metadata(top)


def delete(name):
    if libhdf5.H5Fdelete(name.encode(), ctypes.c_int64(0)) < 0:
        raise OSError("H5Fdelete failed")


@pytest.mark.parametrize("writer", ["connector", 2, 3])
def test_a_part_is_read_but_not_changed(top, writer):
    write_tree(top, writer)
    before = dict(keys_of(top))
    for part, mode in [("g", "r+"), ("g/h", "a"), ("g/h/x", "r+"), ("g/", "w"), ("g/b.zarr", "x")]:
        with pytest.raises(OSError, match=f"open {re.escape(top)}, and change /{part.rstrip('/')}"):
            h5py.File(f"{top}/{part}", mode)
    with pytest.raises(OSError):
        delete(f"{top}/g/h")
    assert dict(keys_of(top)) == before and not os.path.exists(f"{top}/g/b.zarr")
    with h5py.File(f"{top}/g") as file:
        assert file["h/x"][:].tolist() == [1, 2]


@pytest.mark.parametrize("writer", [2, 3])
def test_a_part_is_changed_until_the_top_is_consolidated(top, writer):
    write_tree(top, writer, consolidated=False)
    with h5py.File(f"{top}/g", "r+") as file:
        file["y"] = [3]
    h5py.File(f"{top}/g/b.zarr", "w").close()
    assert zarr.open_group(top, mode="r")["g/y"][:].tolist() == [3]
    zarr.consolidate_metadata(top)
    with pytest.raises(OSError, match="part of a larger store"):
        h5py.File(f"{top}/g/b.zarr", "r+")


def test_a_plain_folder_in_a_store_holds_stores_of_its_own(top):
    write_tree(top, "connector")
    keys_of(top)["notes/README"] = b"text"
    for mode in ("w", "r+", "w"):
        h5py.File(f"{top}/notes/b.zarr", mode).close()
    delete(f"{top}/notes/b.zarr")


def test_a_store_that_is_copied_into_another_is_a_part_of_it(top):
    outer = top.removesuffix(".zarr")
    write_tree(top, "connector")
    zarr.create_group(outer)
    keys_of(f"{outer}/a.zarr").update(keys_of(top))
    zarr.consolidate_metadata(outer)
    with pytest.raises(OSError, match=f"open {re.escape(outer)}, "):
        h5py.File(f"{outer}/a.zarr", "r+")


def test_one_file_is_no_part_of_the_store_around_it(tmp_path):
    write_tree(f"{tmp_path}/a.zarr", "connector")
    for mode in ("w", "r+"):
        h5py.File(tmp_path / "a.zarr/b.h5", mode).close()
    assert is_one_file(tmp_path / "a.zarr/b.h5")


def test_a_writer_that_ignores_consolidated_metadata_may_open_a_part(top):
    write_tree(top, "connector")
    store_file(f"{top}/g", "r+", "consolidated=off").close()


def test_prefixes_that_may_not_be_read_are_passed_over(s3, s3_store):
    s3.inject(refuse(403), r"(GET|HEAD) (?!.*a\.zarr)", 100)
    with h5py.File(s3_store, "w") as file:
        file["x"] = [1]
    assert any(request.status == 403 for request in s3.requests)


def test_a_top_of_ours_is_opened_with_no_look_above_it(s3, s3_store):
    write_tree(s3_store, "connector")
    s3.reset()
    h5py.File(s3_store, "r+").close()
    assert all("a.zarr" in repr(request) for request in s3.requests)
