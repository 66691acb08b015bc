"""Zarr 2's arrays of Python objects, against numcodecs: zarr-python 3 no longer reads most."""

import json

import h5py
import numcodecs
import numpy as np
import pytest
from foreign_arrays import put_v2, read
from harness import run
from stores import keys_of


def objects(*items, shape=-1):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array.reshape(shape)


@pytest.mark.parametrize("dtype", ["<f8", ">i2", "|u1", "<c8", "|b1"])
def test_a_ragged_array_is_a_dataset_of_sequences(local_store, dtype):
    codec, zlib = numcodecs.VLenArray(dtype), numcodecs.Zlib()
    rows = [np.arange(length).astype(dtype) for length in (2, 0, 3)]
    stored = {"0": zlib.encode(codec.encode(objects(*rows)))}
    fields = {"filters": [codec.get_config()], "compressor": zlib.get_config(), "fill_value": 0}
    put_v2(local_store, "|O", [4], stored, chunks=[3], **fields)
    with h5py.File(local_store, "r+") as file:
        assert h5py.check_vlen_dtype(file["a"].dtype) == dtype
        # h5py labels the bytes of a big-endian sequence as native.
        assert [row.tobytes() for row in file["a"][...]] == [*(r.tobytes() for r in rows), b""]
        file["a"][1] = rows[1] = np.array([1, 0, 1, 1], dtype)
    written = codec.decode(zlib.decode(keys_of(local_store)["a/0"]))
    assert [row.tolist() for row in written] == [row.tolist() for row in rows]


@pytest.mark.parametrize(("name", "fill"), [("native.h5", []), ("copy.zarr", [9])])
def test_a_ragged_array_converts_with_its_fill_value(tmp_path, name, fill):
    codec = numcodecs.VLenArray("<i4")
    stored = {"0": codec.encode(objects([1, 2, 3]))}
    fields = {"chunks": [1], "filters": [codec.get_config()], "fill_value": fill}
    put_v2(tmp_path / "a.zarr", "|O", [2], stored, **fields)
    run("h5zarr", "convert", tmp_path / "a.zarr", tmp_path / name, "--verify")
    assert [row.tolist() for row in read(tmp_path / name)] == [[1, 2, 3], fill]


def test_a_row_that_ends_inside_a_number_is_damaged(tmp_path):
    stored = {"0": numcodecs.VLenBytes().encode(objects(b"12345"))}
    put_v2(tmp_path, "|O", [1], stored, filters=[{"id": "vlen-array", "dtype": "<i4"}])
    with pytest.raises(OSError, match="not valid vlen-array data"):
        read(tmp_path)


def test_json_gives_strings_as_they_are_and_other_objects_as_json(local_store):
    reference = {"path": "/acquisition/é", "source": "."}
    items = objects("µV", "", reference, [1, "x"], None, 2.5, shape=(2, 3))
    codec = numcodecs.JSON()
    fields = {"chunks": [2, 3], "filters": [codec.get_config()], "fill_value": 0}
    put_v2(local_store, "|O", [3, 3], {"0.0": codec.encode(items)}, **fields)
    texts = [item.decode() for item in read(local_store).ravel()]
    assert texts[:2] == ["µV", ""] and texts[6:] == [""] * 3
    assert [json.loads(text) for text in texts[2:6]] == list(items.ravel()[2:])


@pytest.mark.parametrize(
    "values", [np.array([[1.5, np.nan]], ">f4"), np.array(2**63 + 1, "<u8")], ids=["rows", "scalar"]
)
def test_json_may_hold_numbers(tmp_path, values):
    stored = {"0.0" if values.ndim else "0": numcodecs.JSON().encode(values)}
    put_v2(tmp_path, values.dtype.str, values.shape, stored, filters=[{"id": "json2"}])
    np.testing.assert_array_equal(read(tmp_path), values)


def test_json_is_not_written(local_store):
    stored = {"0": numcodecs.JSON().encode(objects("a", {"b": 1}))}
    put_v2(local_store, "|O", [2], stored, filters=[{"id": "json2"}])
    with h5py.File(local_store, "r+") as file:
        with pytest.raises(OSError, match="json2 is only supported for reading"):
            file["a"][0] = "c"
        with pytest.raises((OSError, RuntimeError), match="json2 is only supported for reading"):
            file["a"].resize((1,))
    assert keys_of(local_store)["a/0"] == stored["0"]
    assert read(local_store).shape == (2,)


@pytest.mark.parametrize(
    "chunk",
    [
        b'["a","|O",[1]]',
        b'["a","b","c","|O",[3]]',
        b'["a","b","|O",[3]]',
        b'["a","b","|O",[2,1]]',
        b'[["a"],["b","c"],"|O",[2,1]]',
        b'["a","b","|O"]',
        b'{"a":1,"b":2,"c":3,"d":[2]}',
        b'["a","b',
    ],
)
def test_json_that_does_not_fill_its_chunk_is_damaged(tmp_path, chunk):
    put_v2(tmp_path, "|O", [2], {"0": chunk}, filters=[{"id": "json2"}])
    with pytest.raises(OSError, match="not valid json2 data"):
        read(tmp_path)


@pytest.mark.parametrize("dtype", ["<U3", ">U3", "|O"])
def test_categories_are_read_and_written_but_never_dropped(local_store, dtype):
    codec = numcodecs.Categorize(["低", "mid", "hi"], dtype, ">u2")
    stored = {"0": codec.encode(np.array(["hi", "低", "?", "hi"], dtype))}
    put_v2(local_store, dtype, [4], stored, filters=[codec.get_config()])
    with h5py.File(local_store, "r+") as file:
        assert list(file["a"].asstr()) == ["hi", "低", "", "hi"]
        file["a"][0] = b"mid"
    with (
        pytest.raises((OSError, RuntimeError), match="outside the range of its categorize"),
        h5py.File(local_store, "r+") as file,
    ):
        file["a"][1] = b"top"
    assert list(codec.decode(keys_of(local_store)["a/0"])) == ["mid", "低", "", "hi"]


@pytest.mark.parametrize("dtype", ["|O", [["count", "<i4"], ["series", "|O"]]])
def test_pickle_is_refused_by_name(tmp_path, dtype):
    codec = numcodecs.Pickle()
    put_v2(tmp_path, dtype, [1], {"0": codec.encode(objects("a"))}, filters=[codec.get_config()])
    with pytest.raises(OSError, match="codec pickle is not supported"):
        read(tmp_path)
