"""The registered numbers that NumPy lacks, against ml_dtypes, and the codec that packs them."""

import json

import h5py
import numpy as np
import pytest
from foreign_arrays import named, put_v2, put_v3, read
from harness import run
from stores import keys_of

FLOATS = ["bfloat16", "float8_e3m4", "float8_e4m3", "float8_e5m2"]
INTEGERS = ["int2", "int4", "uint2", "uint4"]
FILLS = [0.3, -2.6, 1e-3, 0.0195, 15.9, 1e39, "NaN", "-Infinity"]

MEANINGS = """
import json, sys, ml_dtypes, numpy as np
def meaning(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    count = 2 ** int(name[-1]) if "int" in name else 256 ** dtype.itemsize
    fills = np.array([] if "int" in name else json.loads(sys.argv[1]), "f8").astype(dtype)
    values = np.arange(count).astype(f"u{dtype.itemsize}").view(dtype)
    return values.astype("f4").tolist(), fills.astype("f4").tolist()
print(json.dumps({name: meaning(name) for name in sys.argv[2:]}))
"""


@pytest.fixture(scope="module")
def meanings(run_tensorstore):
    """For each type, the value of every pattern of bits, and what FILLS round to."""
    return json.loads(run_tensorstore(MEANINGS, json.dumps(FILLS), *FLOATS, *INTEGERS))


def read_as(store, dtype):
    with h5py.File(store) as file:
        values = np.empty(file["a"].id.shape, dtype)
        file["a"].id.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return values


@pytest.mark.parametrize("endian", ["little", "big"])
@pytest.mark.parametrize("name", FLOATS + INTEGERS)
def test_every_value_is_read_written_and_converted(tmp_path, meanings, name, endian):
    store, values = tmp_path / "a.zarr", np.array(meanings[name][0], "f4")
    bits = np.dtype("u2" if name == "bfloat16" else "u1").newbyteorder(endian)
    patterns = np.arange(len(values)).astype(bits)
    put_v3(store, name, [len(values)], {"0": patterns}, codecs=[named("bytes", endian=endian)])
    np.testing.assert_array_equal(read(store), values)
    run("h5zarr", "convert", store, tmp_path / "native.h5", "--verify")
    np.testing.assert_array_equal(read_as(tmp_path / "native.h5", "f4"), values)

    with h5py.File(store, "r+") as file:
        file["a"][...] = values[::-1]
    written = np.frombuffer(keys_of(store)["a/0"], bits)
    np.testing.assert_array_equal(values[written], values[::-1])


@pytest.mark.parametrize("name", FLOATS)
def test_fill_values_round_to_the_nearest_value(tmp_path, meanings, name):
    values, rounded = meanings[name]
    bits = "0x003c" if name == "bfloat16" else "0x3c"
    for fill, expected in [*zip(FILLS, rounded, strict=True), (bits, values[0x3C])]:
        put_v3(tmp_path, name, [1], {}, fill_value=fill)
        np.testing.assert_array_equal(read_as(tmp_path, "f4"), np.float32([expected]))


def test_the_unused_bits_of_an_integer_are_ignored(tmp_path):
    put_v3(tmp_path, "int4", [3], {"0": [0xFF, 0xA7]}, chunks=[2], fill_value=-8)
    assert list(read(tmp_path)) == [-1, 7, -8]
    assert "a = -1, 7, -8" in run("ncdump", tmp_path).stdout
    assert "int4" in run("h5zarr", "info", tmp_path).stdout
    put_v3(tmp_path, "int4", [3], {}, fill_value=8)
    with pytest.raises(OSError, match="fill value does not fit"):
        read(tmp_path)


def test_version_2_has_the_same_names(tmp_path):
    put_v2(tmp_path, "bfloat16", [2], {"0": b"\xc0\x3f"}, chunks=[1], fill_value=-2)
    assert list(read(tmp_path)) == [1.5, -2]


@pytest.mark.parametrize(
    ("part", "stored"),
    [
        ("float64", np.float64([1.5, -2])),
        ("float32", np.float32([1.5, -2])),
        ("float16", np.float16([1.5, -2])),
        ("bfloat16", b"\xc0\x3f\x00\xc0"),
        ("float8_e5m2", b"\x3e\xc0"),
    ],
)
def test_complex_numbers_have_parts_of_any_float(tmp_path, part, stored):
    put_v3(tmp_path, f"complex_{part}", [2], {"0": stored}, chunks=[1], fill_value=[3, "Infinity"])
    assert list(read_as(tmp_path, "c16")) == [1.5 - 2j, complex(3, np.inf)]


@pytest.mark.parametrize("name", ["float8_e4m3fnuz", "float4_e2m1fn", "complex_float8_e8m0fnu"])
def test_a_float_that_hdf5_would_misread_is_refused_by_name(tmp_path, name):
    put_v3(tmp_path, name, [1], {"0": b"\x7f"})
    with pytest.raises(OSError, match=f"data type {name} is not supported"):
        read(tmp_path)


def packed(values, first, last, padding):
    bits = (np.array(values)[:, None] >> np.arange(first, last + 1) & 1).astype("u1")
    data, count = np.packbits(bits, bitorder="little").tobytes(), bytes([-bits.size % 8])
    return {"none": data, "first_byte": count + data, "last_byte": data + count}[padding]


@pytest.mark.parametrize("padding", ["none", "first_byte", "last_byte"])
@pytest.mark.parametrize(
    ("name", "bits", "settings", "values"),
    [
        ("bool", (0, 0), {}, [1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1]),
        ("int4", (0, 3), {}, [-8, 7, -1]),
        ("uint2", (0, 1), {}, [3, 0, 1, 2, 2]),
        ("int16", (2, 10), {"first_bit": 2, "last_bit": 10}, [-1024, 1020, 4]),
        ("int64", (0, 63), {}, [-(2**63), 5]),
    ],
)
def test_packbits_follows_its_specification(tmp_path, name, bits, settings, values, padding):
    codecs = [named("packbits", padding_encoding=padding, **settings)]
    put_v3(tmp_path, name, [len(values)], {"0": packed(values, *bits, padding)}, codecs=codecs)
    with h5py.File(tmp_path, "r+") as file:
        assert list(file["a"]) == values
        file["a"][...] = np.array(values[::-1], file["a"].dtype)
    assert keys_of(tmp_path)["a/0"] == packed(values[::-1], *bits, padding)


def test_packbits_checks_its_count_of_unused_bits(tmp_path):
    codecs = [named("packbits", padding_encoding="first_byte")]
    put_v3(tmp_path, "bool", [3], {"0": b"\4\7"}, codecs=codecs)
    with pytest.raises(OSError, match="not valid packbits data"):
        read(tmp_path)
