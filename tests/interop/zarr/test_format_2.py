"""New stores in Zarr 2."""

import json

import h5py
import numpy as np
import pytest
import zarr
from harness import assert_is_store, native_file, run, run_python, store_file
from stores import keys_of, read_group, writable


def create(store, options="format=2"):
    with store_file(store, "w", options) as file:
        file.attrs["title"] = "new"
        file["group/a"] = np.arange(6.0)


def document_names(store):
    return {key.rpartition("/")[2] for key in keys_of(store)} - {"0", "c.0"}


@pytest.mark.parametrize("consolidated", [True, False])
def test_a_new_store_is_zarr_2(store, consolidated):
    create(store, f"format=2 consolidated={'on' if consolidated else 'off'}")
    assert_is_store(store, format=2)
    assert (".zmetadata" in keys_of(store)) == consolidated
    root = read_group(store, use_consolidated=consolidated)
    assert root.attrs["title"] == "new"
    assert root["group/a"][:].tolist() == list(range(6))


@pytest.mark.parametrize("new", [2, 3])
@pytest.mark.parametrize("old", [2, 3])
@pytest.mark.parametrize("is_array", [False, True])
def test_a_truncating_create_leaves_nothing_of_the_old_store(store, old, new, is_array):
    name = None if is_array else "group/old"
    zarr.create_array(writable(store), name=name, data=np.ones(3), zarr_format=old)
    create(store, f"format={new}")
    expected = {"zarr.json"} if new == 3 else {".zgroup", ".zarray", ".zattrs", ".zmetadata"}
    assert document_names(store) == expected
    assert [name for name, _ in read_group(store).members(None)] == ["group", "group/a"]


@pytest.mark.parametrize(("old", "asked"), [(2, 3), (3, 2)])
def test_an_existing_store_keeps_its_version(store, old, asked):
    create(store, f"format={old}")
    with store_file(store, "r+", f"format={asked}") as file:
        file["b"] = [1, 2]
    assert read_group(store)["b"].metadata.zarr_format == old


def test_an_interrupted_truncation_ends_in_zarr_2(store):
    create(store)
    hints = {"version": 1, "properties": {}, "clearing": True, "next_format": 2}
    root = {"zarr_format": 3, "node_type": "group", "attributes": {"_nc_hdf5": hints}}
    keys_of(store)["zarr.json"] = json.dumps(root).encode()
    with h5py.File(store) as file:
        assert list(file) == []
    with h5py.File(store, "r+") as file:
        file["b"] = [1, 2]
    assert_is_store(store, format=2)
    assert list(read_group(store, use_consolidated=True)) == ["b"]


@pytest.mark.parametrize(
    ("connector", "flags"), [("zarr format=2", []), ("zarr format=3", ["--format", "2"])]
)
def test_convert_writes_zarr_2(store, tmp_path, connector, flags):
    with native_file(tmp_path / "a.h5", "w") as file:
        file["a"] = np.arange(6)
    run("h5zarr", "convert", tmp_path / "a.h5", store, "--verify", *flags, connector=connector)
    assert_is_store(store, format=2)
    assert read_group(store, use_consolidated=True)["a"][:].tolist() == list(range(6))
    run("h5zarr", "check", store)


def test_a_writer_that_dies_after_a_move_hides_nothing(store):
    create(store)
    code = (
        "import h5py, os, sys; f = h5py.File(sys.argv[1], 'r+'); f.move('group', 'g'); os._exit(0)"
    )
    run_python(code, store)
    assert read_group(store)["g/a"][:].tolist() == list(range(6))
    with h5py.File(store, "r+") as file:
        file["b"] = 1
    assert sorted(read_group(store, use_consolidated=True)) == ["b", "g"]
