"""Attributes between h5py and zarr-python."""

import json
import math

import h5py
import numpy as np
import pytest
import zarr
from harness import native_file, run_python
from stores import keys_of, read_array, read_group, writable


def shown(node):
    return {key: value for key, value in node.attrs.items() if key != "_nc_hdf5"}


def test_attributes_are_natural_json(store):
    with h5py.File(store, "w") as file:
        attributes = file.create_dataset("a", (2,), "f4").attrs
        attributes["count"] = np.uint64(2**64 - 1)
        attributes["one"] = np.array([7], "i2")
        attributes["single"] = np.float32(-99.9)
        attributes["grid"] = np.arange(4).reshape(2, 2)
        attributes["text"] = "Zürich"
        attributes["fixed"] = np.bytes_("abc")
        attributes["flag"] = True
        attributes["record"] = np.array((1, 2.5), [("n", "i4"), ("x", "f8")])
        attributes["limits"] = [-np.inf, np.nan]
        attributes["CLASS"] = np.bytes_("IMAGE")
    assert shown(read_array(store, "a")) == {
        "count": 2**64 - 1,
        "one": [7],
        "single": float(np.float32(-99.9)),
        "grid": [[0, 1], [2, 3]],
        "text": "Zürich",
        "fixed": "abc",
        "flag": True,
        "record": {"n": 1, "x": 2.5},
        "limits": ["-Infinity", "NaN"],
        "CLASS": "IMAGE",
    }


FOREIGN = {
    "integer": 2**53 + 1,
    "float": 1.0,
    "text": "é",
    "flag": False,
    "grid": [[1, 2.5], [3, 4]],
    "words": ["a", "bc"],
    "nested": {"a": [1, None], "b": 1.0},
    "ragged": [[1], [2, 3]],
    "nothing": None,
}


@pytest.mark.parametrize("version", [2, 3])
def test_types_are_inferred_for_other_programs_attributes(store, version):
    zarr.create_group(writable(store), zarr_format=version, attributes={**FOREIGN, "nan": math.nan})
    with h5py.File(store) as file:
        got = dict(file.attrs)
    assert list(got) == [*FOREIGN, "nan"]
    assert (got["integer"], got["integer"].dtype) == (2**53 + 1, "i8")
    assert (got["float"], got["float"].dtype) == (1, "f8")
    assert (got["text"], got["flag"].dtype, got["flag"]) == ("é", bool, False)
    assert got["grid"].tolist() == FOREIGN["grid"]
    assert got["words"].tolist() == FOREIGN["words"]
    assert math.isnan(got["nan"])
    for name in "nested", "ragged", "nothing":
        assert json.loads(got[name]) == FOREIGN[name]


@pytest.mark.parametrize("version", [2, 3])
def test_other_programs_attributes_survive_our_edits(store, version):
    zarr.create_group(writable(store), zarr_format=version, attributes=FOREIGN)
    with h5py.File(store, "r+") as file:
        file.attrs["added"] = np.int8(3)
        del file.attrs["flag"]
        h5py.h5a.rename(file.id, b"ragged", b"renamed")
    expected = {**FOREIGN, "added": 3, "renamed": FOREIGN["ragged"]}
    del expected["flag"], expected["ragged"]
    assert json.dumps(shown(read_group(store)), sort_keys=True) == json.dumps(
        expected, sort_keys=True
    )
    with h5py.File(store) as file:
        assert list(file.attrs)[:3] + list(file.attrs)[-1:] == ["integer", "float", "text", "added"]
        assert file.attrs["added"].dtype == "i1"


def test_other_programs_attributes_survive_a_copy(store):
    attributes = {**FOREIGN, "list of one": ["x"], "empty": []}
    zarr.create_group(writable(store)).create_group("original", attributes=attributes)
    with h5py.File(store, "r+") as file:
        file.copy("original", "copy")
    assert shown(read_group(store, path="copy")) == attributes


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_hint_lasts_only_while_an_edit_fits_it(store):
    with h5py.File(store, "w") as file:
        attributes = file.create_dataset("a", (2,), "f4").attrs
        for name in "fits", "large", "fraction", "longer", "text", "gone":
            attributes[name] = np.array([1, 2], "i1")
        attributes["payload"] = np.uint32(0x7FC00123).view("f4")
        attributes["missing_value"] = np.float32("nan")
    edits = {
        "fits": [3, 4],
        "large": [3, 400],
        "fraction": [3, 0.5],
        "longer": [1, 2, 3],
        "text": "none",
        "payload": 2.0,
        "missing_value": -1,
    }
    array = zarr.open_array(writable(store), path="a", mode="r+")
    array.attrs.update(edits)
    del array.attrs["gone"]
    zarr.consolidate_metadata(writable(store))
    with h5py.File(store) as file:
        got = {name: np.asarray(value) for name, value in file["a"].attrs.items()}
    assert {name: value.tolist() for name, value in got.items()} == edits
    assert [got[name].dtype for name in ("fits", "large", "payload")] == ["i1", "i8", "f4"]


@pytest.mark.usefixtures("no_file_locking")
def test_a_flush_keeps_what_another_writer_stored_meanwhile(store):
    with h5py.File(store, "w") as file:
        file.attrs.update(theirs=0, ours=0, doomed=0)
    with h5py.File(store, "r+") as file:
        file.attrs["ours"] = np.int8(1)
        run_python(
            "import h5py, numpy, sys\n"
            "with h5py.File(sys.argv[1], 'r+') as file:\n"
            "    file.attrs.update(theirs=numpy.int16(2), new=numpy.float32(3))\n"
            "    del file.attrs['doomed']",
            store,
        )
    with h5py.File(store) as file:
        got = {name: (value, value.dtype.str) for name, value in file.attrs.items()}
    assert got == {"ours": (1, "|i1"), "theirs": (2, "<i2"), "new": (3, "<f4")}


@pytest.mark.parametrize(
    "hint",
    [
        7,
        {"name": "x"},
        {"name": "x", "order": -5, "type": "nonsense"},
        {"name": "x", "order": 0, "type": "<i2", "shape": [2**40, 2**40]},
        {"name": "x", "order": 0, "type": "<i2", "shape": [1] * 40},
        {"name": "x", "order": 0, "type": "<i2", "shape": [2], "maximum": [1]},
        {"name": "x", "order": 0, "type": "<i2", "shape": [2], "bytes": ["?"]},
        {"name": "x", "order": 0, "type": "<i2", "shape": [2], "committed": [3]},
        {"name": "x", "order": 2**63 - 1, "type": "<i2", "shape": None},
    ],
)
def test_a_damaged_hint_does_not_hide_the_value(local_store, hint):
    with h5py.File(local_store, "w") as file:
        file.create_dataset("a", (2,), "f4").attrs["x"] = [1, 2]
    document = json.loads(keys_of(local_store)["a/zarr.json"])
    document["hdf5"]["configuration"]["attributes"] = [hint, hint]
    keys_of(local_store)["a/zarr.json"] = json.dumps(document).encode()
    with h5py.File(local_store) as file:
        assert {name: value.tolist() for name, value in file["a"].attrs.items()} == {"x": [1, 2]}


def users_of_a_busy_scale(file):
    def users():
        return [(file[user].name, axis) for user, axis in scale.attrs["REFERENCE_LIST"]]

    scale = file.create_dataset("x", data=[1, 2])
    scale.make_scale("x")
    for name in "abcd":
        file.create_dataset(name, (2, 2), "u1").dims[name in "bd"].attach_scale(scale)
    file.move("a", "moved")
    file["b"].dims[1].detach_scale(scale)
    seen = [users()]
    file.flush()
    file["b"].dims[0].attach_scale(scale)
    return [*seen, users()]


def test_a_scale_lists_its_users_as_natively_before_and_after_it_is_stored(store, tmp_path):
    with native_file(tmp_path / "n.h5", "w") as native, h5py.File(store, "w") as ours:
        expected = users_of_a_busy_scale(native)
        assert users_of_a_busy_scale(ours) == expected
    with h5py.File(store) as file:
        stored = file["x"].attrs["REFERENCE_LIST"]
        assert [(file[user].name, axis) for user, axis in stored] == expected[-1]
    assert read_group(store)["d"].metadata.dimension_names == ("dim_2", "x")


def test_a_list_of_one_stays_a_list(store):
    given = {"columns": ["only"], "shape": [5], "grid": [[0.5]], "flag": [True], "scalar": 5}
    payload = np.array([0x7FC00001], "u4").view("f4")
    with h5py.File(store, "w", track_order=True) as file:
        file.attrs.update(given)
        file["v"] = [1]
        file["v"].attrs.update(scale_factor=[0.5], payload=payload)
    group = read_group(store)
    assert {name: group.attrs[name] for name in given} == given
    assert dict(group["v"].attrs) == {"scale_factor": 0.5, "payload": ["NaN"]}
    with h5py.File(store) as file:
        assert {name: file.attrs[name].tolist() for name in given} == given
        assert file["v"].attrs["payload"].tobytes() == payload.tobytes()
