"""What other writers spell differently is read, and what may mean something else is refused."""

import json

import h5py
import numcodecs
import numpy as np
import pytest
from foreign_arrays import LITTLE, named, put_v2, put_v3, read
from harness import run
from s3_server import MockServer, Reply
from stores import keys_of, read_array

VALUES = np.arange(600, dtype="<i4")


def shards(**changes):
    settings = {"chunk_shape": [600], "codecs": [LITTLE], "index_codecs": [LITTLE]}
    return named("sharding_indexed", **settings | changes)


UNKNOWN_IN_V3 = [
    {"chunk_grid": named("regular", chunk_shape=[600], twist=1)},
    {"chunk_key_encoding": named("v2", twist=1)},
    {"chunk_key_encoding": {"name": "default", "twist": 1}},
    {"codecs": [named("bytes", endian="little", twist=1)]},
    {"codecs": [{"name": "bytes", "twist": "big"}]},
    {"codecs": [named("transpose", order=[0], twist=1), LITTLE]},
    {"codecs": [named("cast_value", data_type="uint32", scalar_map={"twist": []}), LITTLE]},
    {"codecs": [LITTLE, named("crc32c", twist=1)]},
    {"codecs": [LITTLE, named("numcodecs.lzma", filters=[{"id": 33, "twist": 1}])]},
    {"codecs": [shards(twist=1)]},
    {"codecs": [shards(twist=1), {"name": "crc32c"}]},
    {"codecs": [shards(codecs=[LITTLE, named("zstd", level=1, twist=1)])]},
    {"codecs": [shards(index_codecs=[named("bytes", endian="little", twist=1)])]},
]


def assert_refused(store, cause):
    before = dict(keys_of(store))
    with h5py.File(store, "r+") as file:
        assert file["a"].shape == (600,)
        with pytest.raises(OSError, match=cause):
            file["a"][...]
        with pytest.raises(OSError, match=cause):
            file["a"][0] = np.zeros((), file["a"].dtype)
    assert dict(keys_of(store)) == before


@pytest.mark.parametrize("fields", UNKNOWN_IN_V3)
def test_an_unknown_setting_is_refused_by_name(tmp_path, fields):
    put_v3(tmp_path, "int32", [600], {"0": VALUES}, **fields)
    assert_refused(tmp_path, 'unknown setting "twist"')


def test_an_unknown_setting_of_a_type_is_refused_by_name(tmp_path):
    put_v3(tmp_path, named("int32", twist=1), [600], {"0": VALUES})
    assert_refused(tmp_path, 'data type int32 has the unknown setting "twist"')


def test_settings_that_are_no_object_are_refused(tmp_path):
    put_v3(tmp_path, "int32", [600], {}, codecs=[{"name": "bytes", "configuration": "big"}])
    assert_refused(tmp_path, "settings of codec bytes are not a JSON object")


@pytest.mark.parametrize("name", sorted(numcodecs.registry.codec_registry))
def test_no_codec_of_numcodecs_passes_over_an_unknown_setting(tmp_path, name):
    put_v2(tmp_path, "<i4", [600], {"0": VALUES}, filters=[{"id": name, "twist": 1}])
    is_lacking = name in ("pickle", "msgpack2", "pcodec", "zfpy")
    assert_refused(tmp_path, f"codec {name} " + ("is not supported" if is_lacking else ".*twist"))


@pytest.mark.parametrize(
    ("settings", "compressor", "flags"),
    [
        ({"cname": "lz4", "shuffle": "BIT"}, "lz4", 4),
        ({"cname": "ZSTD", "shuffle": "none"}, "zstd", 0),
        ({"cname": "zlib", "shuffle": "BYTE"}, "zlib", 1),
        ({"cname": "lz4", "shuffle": "2", "nthreads": 1}, "lz4", 4),
    ],
)
def test_blosc_is_read_and_written_as_gdal_spells_it(tmp_path, settings, compressor, flags):
    stored = {"0": numcodecs.Blosc().encode(VALUES)}
    put_v2(tmp_path, "<i4", [600], stored, compressor={"id": "blosc", "clevel": 5} | settings)
    with h5py.File(tmp_path, "r+") as file:
        np.testing.assert_array_equal(file["a"], VALUES)
        file["a"][...] = -VALUES
    chunk = keys_of(tmp_path)["a/0"]
    assert numcodecs.Blosc().decode(chunk) == (-VALUES).tobytes()
    assert chunk[2] & 5 == flags
    assert chunk[2] >> 5 == {"lz4": 1, "zlib": 3, "zstd": 4}[compressor]


@pytest.mark.parametrize("size", [1, 16, 8192])
@pytest.mark.parametrize("name", ["blosc", "zstd", "gzip", "zlib", "bz2", "lzma", "base64"])
def test_padding_may_follow_compressed_data(tmp_path, name, size):
    codec = numcodecs.get_codec({"id": name})
    stored = {"0": bytes(codec.encode(VALUES)) + bytes(size)}
    put_v2(tmp_path, "<i4", [600], stored, compressor=codec.get_config())
    np.testing.assert_array_equal(read(tmp_path), VALUES)


@pytest.mark.parametrize("name", ["zstd", "bz2", "lzma"])
def test_padding_does_not_stand_for_a_lost_stream(tmp_path, name):
    codec = numcodecs.get_codec({"id": name})
    first, second = (bytes(codec.encode(half)) for half in np.split(VALUES, 2))
    put_v2(tmp_path, "<i4", [600], {"0": first + second + bytes(8)}, compressor={"id": name})
    np.testing.assert_array_equal(read(tmp_path), VALUES)
    keys_of(tmp_path)["a/0"] = first + bytes(len(second))
    with pytest.raises(OSError, match="too short"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("dtype", "fill", "expected"),
    [
        ("<i4", [-32767], -32767),
        (">f4", ["NaN"], np.nan),
        ("<f8", "-inf", -np.inf),
        ("<f4", "nan", np.nan),
        ("|u1", 255.0, 255),
        ("<i8", -9.223372036854776e18, -(2**63)),
        ("|b1", [True], True),
        ("|S2", ["aGk="], b"hi"),
        ("|V1", [7], np.void(b"\7")),
    ],
)
def test_fill_values_may_be_lists_or_decimals(tmp_path, dtype, fill, expected):
    put_v2(tmp_path, dtype, [1], {}, fill_value=fill)
    np.testing.assert_array_equal(read(tmp_path), np.array([expected], dtype))


@pytest.mark.parametrize("fill", [[1, 2], [], [[1]], 1.5])
def test_a_fill_value_with_no_one_meaning_is_refused(tmp_path, fill):
    put_v2(tmp_path, "<i4", [600], {}, fill_value=fill)
    assert_refused(tmp_path, "fill value does not fit")


def test_an_array_with_a_bare_shape_is_read_grown_and_shrunk(store):
    put_v2(store, "|u1", 3, {"0": b"\1\2", "1": b"\3\0"}, chunks=2, fill_value=0)
    with h5py.File(store, "r+") as file:
        assert list(file["a"]) == [1, 2, 3]
        file["a"].resize((5,))
        file["a"][3:] = [4, 5]
    assert list(read_array(store, "a")[...]) == [1, 2, 3, 4, 5]
    put_v2(store, "|u1", 5, {}, chunks=2, fill_value=0)
    with h5py.File(store, "r+") as file:
        file["a"].resize((1,))
    assert list(read_array(store, "a")[...]) == [1]


@pytest.mark.parametrize("put", [put_v2, put_v3])
def test_documents_may_end_in_nul(store, put):
    put(store, "<i4" if put is put_v2 else "int32", [600], {"0": VALUES})
    keys = keys_of(store)
    for key in set(keys) - {"a/0"}:
        keys[key] += b"\n\0"
    with h5py.File(store, "r+") as file:
        np.testing.assert_array_equal(file["a"], VALUES)
        file["a"].attrs["seen"] = 1
    assert json.loads(keys["a/.zattrs" if put is put_v2 else "a/zarr.json"])


def put_grid(store, separator, rows):
    """Three rows of two chunks, with no "dimension_separator"."""
    stored = {f"{row}{separator}{i}": [10 * row + i + 1] for row in rows for i in range(2)}
    put_v2(store, "|u1", [3, 2], stored, chunks=[1, 1], fill_value=0)
    return [[10 * row + i + 1 if row in rows else 0 for i in range(2)] for row in range(3)]


@pytest.mark.parametrize("separator", "./")
@pytest.mark.parametrize("rows", [(0, 2), (2,)])
def test_the_keys_give_a_separator_that_the_document_omits(store, tmp_path, separator, rows):
    expected = put_grid(store, separator, rows)
    with h5py.File(store) as file:
        assert file["a"][...].tolist() == expected
        assert file["a"].id.get_num_chunks() == 2 * len(rows)
        assert file["a"].id.read_direct_chunk((2, 1))[1] == bytes([22])
    assert f"{2 * len(rows)} chunks decoded" in run("h5zarr", "check", store).stdout
    run("h5zarr", "convert", store, tmp_path / "native.h5", "--verify")
    assert read(tmp_path / "native.h5").tolist() == expected

    with h5py.File(store, "r+") as file:
        file["a"][1, 0] = 7
        file["a"].resize((2, 2))
    chunks = {key for key in keys_of(store) if ".z" not in key}
    kept = [(1, 0)] + [(0, 0), (0, 1)] * (0 in rows)
    assert chunks == {f"a/{row}{separator}{i}" for row, i in kept}


def test_an_empty_array_that_omits_its_separator_gets_dots(store):
    put_grid(store, ".", ())
    with h5py.File(store, "r+") as file:
        file["a"][1, 1] = 7
    assert read_array(store, "a")[1, 1] == 7


@pytest.mark.parametrize("rows", [(0, 2), (2,)])
def test_nested_keys_are_found_on_a_server_that_cannot_list(tmp_path, monkeypatch, rows):
    monkeypatch.setenv("no_proxy", "*")
    expected = put_grid(tmp_path / "a.zarr", "/", rows)

    def answer(request):
        path = tmp_path / request.target[1:]
        return Reply(200, path.read_bytes()) if path.is_file() else Reply(404, b"")

    with MockServer(answer) as server:
        assert read(f"{server.url}/a.zarr").tolist() == expected
