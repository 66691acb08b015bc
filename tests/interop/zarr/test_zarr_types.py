"""What each HDF5 datatype is to a Zarr reader, as docs/format-types.md says, and the reverse."""

import json
import struct

import h5py
import numpy as np
import pytest
import zarr
from stores import keys_of, read_array, read_group, writable

pytestmark = pytest.mark.filterwarnings("ignore:::zarr")


def stored(store, values, dtype=None):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", data=values, dtype=dtype)
    return read_array(store, "a")


def read(store):
    with h5py.File(store, "r") as file:
        return file["a"][...]


def test_an_enum_is_its_base_integer(store):
    colours = h5py.enum_dtype({"red": 1, "blue": 300}, "<u2")
    array = stored(store, [300, 1], colours)
    assert array.dtype == "<u2" and array[:].tolist() == [300, 1]
    assert h5py.check_enum_dtype(read(store).dtype) == {"red": 1, "blue": 300}


def test_the_converters_that_h5py_registers_are_used(store):
    # HDF5 has no conversion of its own from an integer to an enum, or from a bitfield to one.
    with h5py.File(store, "w") as file:
        colours = file.create_dataset("a", (2,), h5py.enum_dtype({"red": 1, "blue": 300}, "<u2"))
        colours.id.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([300, 1]))
        space = h5py.h5s.create_simple((2,))
        flags = h5py.h5d.create(file.id, b"b", h5py.h5t.NATIVE_B8, space)
        flags.write(space, space, np.array([True, False]))
    group = read_group(store)
    assert group["a"][:].tolist() == [300, 1] and group["b"][:].tolist() == [1, 0]


def test_an_array_type_is_trailing_axes(store):
    values = np.arange(24.0).reshape(4, 2, 3)
    with h5py.File(store, "w") as file:
        file.create_dataset("a", (4,), ("<f8", (2, 3)))[...] = values
    assert np.array_equal(read_array(store, "a")[...], values)
    with h5py.File(store, "r") as file:
        assert file["a"].shape == (4,) and np.array_equal(file["a"][1], values[1])


def test_an_array_member_and_a_long_double_are_raw_bytes(store):
    values = np.array([([1, 2], 0.1)], [("pair", ">i2", 2), ("wide", np.longdouble)])
    array = stored(store, values)
    assert array[0]["pair"].tobytes() == b"\0\1\0\2"
    assert array[0]["wide"].tobytes()[:10] == values["wide"].tobytes()[:10]
    assert np.array_equal(read(store), values)


def test_bytes_that_are_not_utf8_are_escaped_and_come_back(store):
    values = [b"caf\xe9", "café".encode(), "\U0010fee9".encode(), b""]
    array = stored(store, values, h5py.string_dtype("ascii"))
    assert array[[0, 1, 3]].tolist() == ["caf\U0010fee9", "café", ""]
    assert read(store).tolist() == values


def test_a_sequence_is_its_packed_elements(store):
    values = np.array([np.array([1, 2], "<i4"), np.array([], "<i4")], h5py.vlen_dtype("<i4"))
    assert stored(store, values)[:].tolist() == [struct.pack("<2i", 1, 2), b""]


def test_a_variable_member_follows_its_length(store):
    values = np.array([(7, "hi")], [("id", "<u2"), ("name", h5py.string_dtype())])
    assert stored(store, values)[:].tolist() == [struct.pack("<HI2s", 7, 2, b"hi")]


def test_a_reference_is_json_with_its_targets_path(store):
    with h5py.File(store, "w") as file:
        targets = [file.create_group("runs/first").ref, h5py.Reference()]
        file.create_dataset("a", data=targets, dtype=h5py.ref_dtype)
    first, null = read_array(store, "a")[:]
    assert json.loads(first)["path"] == "/runs/first" and null == b""


def test_text_that_a_utf32_array_cannot_hold_is_refused(store):
    zarr.create_group(writable(store)).create_array("a", data=np.array(["ab", "日本"]))
    with h5py.File(store, "r+") as file:
        for text, cause in [(b"abc", "3 characters"), (b"\xe9", "not UTF-8")]:
            with pytest.raises(Exception, match=cause):
                file["a"][:1] = np.array([text], file["a"].dtype)
    assert read_array(store, "a")[:].tolist() == ["ab", "日本"]


def test_a_v2_struct_keeps_its_padding_sub_arrays_and_byte_orders(local_store):
    fields = [["id", ">u2"], ["", "|V2"], ["pair", "<f4", [2]], ["name", ">U2"]]
    metadata = {"zarr_format": 2, "shape": [1], "chunks": [1], "dtype": fields, "order": "C"}
    metadata |= {"compressor": None, "filters": None, "fill_value": None}
    keys = keys_of(local_store)
    keys[".zarray"] = json.dumps(metadata).encode()
    rest = b"\xaa\xbb" + struct.pack("<2f", 1.5, 2) + "é!".encode("utf-32-be")
    keys["0"] = b"\1\2" + rest
    with h5py.File(local_store, "r+") as file:
        element = file["data"][0]
        assert (element["id"], element["name"].decode()) == (258, "é!")
        assert element["pair"].tolist() == [1.5, 2]
        file["data"][0, "id"] = 3
    assert keys["0"] == b"\0\3" + rest


@pytest.mark.parametrize("shards", [None, (4,)])
def test_an_opaque_memory_type_reads_a_struct_as_stored(store, shards):
    values = np.array([(n, n / 2) for n in range(6)], [("id", "<i2"), ("value", "<f8")])
    zarr.create_group(writable(store)).create_array("a", data=values, chunks=(2,), shards=shards)
    raw = np.empty(6, "V10")
    with h5py.File(store, "r") as file:
        file["a"].read_direct(raw)
    assert raw.tobytes() == values.tobytes()
