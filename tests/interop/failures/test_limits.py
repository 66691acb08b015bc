"""What a store cannot hold is refused by the call that asks for it, and the close succeeds.

The limit on a document is the same in every container, and is slow to reach, so one will do."""

import json

import h5py
import numpy as np
import pytest
import zarr
from harness import run_python
from stores import keys_of, read_group, writable

ERRORS = (OSError, RuntimeError, ValueError, KeyError)


def escaped(megabytes):
    """Text that takes this much room as JSON. Spelling a character in six is slow, so few are."""
    unit = "\n" * 488 + chr(1) * 8
    return unit * (megabytes * 2**20 // (len(json.dumps(unit)) - 2))


def deepest_group(file):
    """Nests groups until not even a name of one letter fits."""
    group = file
    for length in (200, 20, 1):
        with pytest.raises(ERRORS, match="too long"):
            for _ in range(30):
                group = group.create_group("n" * length)
    return group


def test_path_is_refused_when_it_is_created(store):
    with h5py.File(store, "w") as file:
        file["kept"] = [1]
        group = deepest_group(file)
        path = group.name
        with pytest.raises(ERRORS, match="too long"):
            group.create_dataset("longer_than_any_key", data=[2])
        assert list(group) == []
        group["soft"] = h5py.SoftLink("/kept")
        group.attrs["note"] = 3
    with h5py.File(store) as file:
        assert file[path]["soft"][0] == 1
    assert read_group(store)[path].attrs["note"] == 3


def test_dataset_is_refused_unless_its_last_chunk_key_fits(store):
    with h5py.File(store, "w") as file:
        group = deepest_group(file).parent.parent.parent
        group.create_dataset("small", data=[1])
        with pytest.raises(ERRORS, match="too long"):
            group.create_dataset("large", (10**9,) * 2 + (1,), "i1", chunks=(64, 64, 1))
        path = group["small"].name
    assert read_group(store)[path][0] == 1


@pytest.mark.parametrize("reopened", [False, True])
def test_move_that_would_lengthen_a_path_below_is_refused(store, reopened):
    file = h5py.File(store, "w")
    path = deepest_group(file.create_group("top")).name
    if reopened:
        file.close()
        file = h5py.File(store, "r+")
    with file:
        with pytest.raises(ERRORS, match="too long"):
            file.move("top", "top_with_more")
        assert list(file) == ["top"]
        file.move("top", "t")
    assert path.replace("top", "t") in read_group(store)


def test_delete_that_would_move_an_object_to_too_long_a_path_is_refused(store):
    with h5py.File(store, "w") as file:
        file["short"] = [1]
        group = deepest_group(file)
        group["a_second_link_to_it"] = file["short"]
        path = group.name
        with pytest.raises(ERRORS, match="too long"):
            del file["short"]
    with h5py.File(store) as file:
        assert file[path]["a_second_link_to_it"] == file["short"]
    assert read_group(store)["short"][0] == 1


@pytest.mark.parametrize("owner", ["dataset", "type"])
def test_attribute_that_would_pass_the_limit_of_its_document_is_refused(tmp_path, owner):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file["dataset"] = np.arange(10)
        file["type"] = np.dtype("f4")
        file[owner].attrs["small"] = 1
        with pytest.raises(ERRORS, match="larger than a document may be"):
            file[owner].attrs["large"] = escaped(257)
    with h5py.File(store) as file:
        assert dict(file[owner].attrs) == {"small": 1}
    assert read_group(store)["dataset"][9] == 9


def test_numbers_past_the_limit_are_refused_in_little_memory(tmp_path):
    code = """
import h5py, numpy as np, sys
with h5py.File(sys.argv[1], "w") as file:
    file["x"] = [1]
    try:
        file["x"].attrs["large"] = np.full(13_000_000, -(2**63))
    except OSError as error:
        print(error)
# getrusage would count the parent's peak too.
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)
"""
    message, megabytes = run_python(code, tmp_path / "a.zarr").stdout.splitlines()
    assert "larger than a document may be" in message and int(megabytes) < 800
    assert zarr.open_group(tmp_path / "a.zarr", mode="r")["x"][0] == 1


def test_attributes_count_together_and_give_their_room_back(tmp_path):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        attributes = file.create_group("g").attrs
        attributes["first"] = escaped(130)
        with pytest.raises(ERRORS, match="larger than a document may be"):
            attributes["second"] = escaped(130)
        attributes.modify("first", escaped(129))
        del attributes["first"]
        attributes["second"] = escaped(130)
        attributes.modify("second", "short")
    assert read_group(store)["g"].attrs["second"] == "short"


def test_root_attribute_takes_the_room_of_consolidated_metadata(tmp_path):
    store = tmp_path / "a.zarr"
    with h5py.File(store, "w") as file:
        file.create_group("g").attrs["large"] = escaped(10)
        file.flush()
        file.attrs["large"] = escaped(250)
    root = keys_of(store)["zarr.json"]
    assert len(root) > 250 * 2**20 and b'"consolidated_metadata"' not in root


def test_node_that_is_too_deep_to_consolidate_is_stored_without_that(local_store):
    with h5py.File(local_store, "w") as file:
        file["x"] = [1]
    zarr.open_array(writable(local_store), path="x", mode="r+").attrs["deep"] = deep = json.loads(
        "[" * 125 + "]" * 125
    )
    with h5py.File(local_store, "r+") as file:
        file["x"].attrs["note"] = 2
    assert dict(read_group(local_store)["x"].attrs) == {"deep": deep, "note": 2}


def test_attribute_nested_past_the_limit_is_refused(local_store):
    nested = h5py.h5t.NATIVE_INT8
    for _ in range(5):
        nested = h5py.h5t.array_create(nested, (1,) * 30)
    with h5py.File(local_store, "w") as file:
        file["x"] = [1]
        with pytest.raises(ERRORS, match="nested past the limit"):
            h5py.h5a.create(file["x"].id, b"deep", nested, h5py.h5s.create(h5py.h5s.SCALAR))
    assert read_group(local_store)["x"][0] == 1
