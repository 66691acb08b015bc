"""Every codec against zarr-python and numcodecs: we read what they wrote, and they what we did."""

import gzip

import h5py
import numcodecs
import numpy as np
import pytest
import zarr
from foreign_arrays import LITTLE, named, put_v3
from numcodecs import blosc
from stores import beside, keys_of, read_array, writable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

SHAPE, CHUNKS = (23, 50), (12, 40)
BIG = {"name": "bytes", "configuration": {"endian": "big"}}
LZMA_FILTERS = [{"id": 3, "dist": 4}, {"id": 33, "preset": 1}]

COMPRESSORS = [
    {"id": "zstd", "level": 3, "checksum": True},
    {"id": "gzip", "level": 0},
    {"id": "gzip", "level": 9},
    {"id": "zlib", "level": 1},
    {"id": "lz4", "acceleration": 2},
    {"id": "bz2", "level": 3},
    {"id": "lzma"},
    {"id": "lzma", "format": 2, "preset": 1},
    {"id": "lzma", "format": 3, "filters": LZMA_FILTERS},
    {"id": "crc32"},
    {"id": "crc32", "location": "end"},
    {"id": "crc32c"},
    {"id": "adler32"},
    {"id": "fletcher32"},
    {"id": "jenkins_lookup3"},
    {"id": "jenkins_lookup3", "initval": 4_000_000_000},
    {"id": "shuffle", "elementsize": 4},
    *(
        {"id": "blosc", "cname": name, "clevel": 4, "shuffle": shuffle}
        for name in ("zlib", "lz4", "zstd", "blosclz")
        for shuffle in (-1, 0, 2)
    ),
]

FILTERS = [
    ("<f8", {"id": "astype", "encode_dtype": "<f2", "decode_dtype": "<f8"}),
    ("<f4", {"id": "astype", "encode_dtype": "<i2", "decode_dtype": "<f4"}),
    ("<i8", {"id": "astype", "encode_dtype": ">u2", "decode_dtype": "<i8"}),
    ("|b1", {"id": "astype", "encode_dtype": "|i1", "decode_dtype": "|b1"}),
    ("<i4", {"id": "delta", "dtype": "<i4"}),
    ("<i8", {"id": "delta", "dtype": "<i8", "astype": "<i2"}),
    ("<u2", {"id": "delta", "dtype": "<u2"}),
    ("<f4", {"id": "delta", "dtype": "<f4"}),
    (
        "<f4",
        {"id": "fixedscaleoffset", "offset": 1000.1, "scale": 7, "dtype": "<f4", "astype": "<i2"},
    ),
    (
        "<f8",
        {"id": "fixedscaleoffset", "offset": -3, "scale": 0.1, "dtype": "<f8", "astype": "|u1"},
    ),
    ("<f4", {"id": "fixedscaleoffset", "offset": 0.3, "scale": 1.7, "dtype": "<f4"}),
    ("<f8", {"id": "quantize", "digits": 2, "dtype": "<f8"}),
    ("<f4", {"id": "quantize", "digits": -1, "dtype": "<f4"}),
    ("<f2", {"id": "bitround", "keepbits": 3}),
    ("<f4", {"id": "bitround", "keepbits": 9}),
    ("<f8", {"id": "bitround", "keepbits": 52}),
]


def label(value):
    return "-".join(map(str, value.values())) if isinstance(value, dict) else None


def v3_name(codec):
    return named(f"numcodecs.{codec['id']}", **{k: v for k, v in codec.items() if k != "id"})


def sample(dtype, shape=SHAPE):
    return np.random.default_rng(1).uniform(1, 2000, shape).astype(dtype)


def create(store, shape=SHAPE, chunks=CHUNKS, zarr_format=3, **arguments):
    group = zarr.open_group(writable(store), mode="w", zarr_format=zarr_format)
    return group.create_array("a", shape=shape, chunks=chunks, **arguments)


def assert_agrees(store, array, values):
    """Each side reads the other's chunks as zarr-python reads its own, lossy codecs included."""
    ours = beside(store, "ours")
    keys_of(ours).update(keys_of(store))
    array[...] = values
    expected = read_array(store, "a")[...]
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file["a"][...], expected)
    with h5py.File(ours, "r+") as file:
        file["a"][...] = values
    np.testing.assert_array_equal(read_array(ours, "a")[...], expected)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("codec", COMPRESSORS, ids=label)
def test_compressors_and_checksums_agree_with_numcodecs(local_store, codec, zarr_format):
    if zarr_format == 3 and codec["id"] == "crc32c":
        compressor = {"name": "crc32c"}
    else:
        compressor = numcodecs.get_codec(codec) if zarr_format == 2 else v3_name(codec)
    array = create(local_store, dtype="<i4", zarr_format=zarr_format, compressors=[compressor])
    assert_agrees(local_store, array, sample("<i4"))


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(("dtype", "codec"), FILTERS, ids=label)
def test_filters_agree_with_numcodecs(local_store, dtype, codec, zarr_format):
    chosen = numcodecs.get_codec(codec) if zarr_format == 2 else v3_name(codec)
    array = create(local_store, dtype=dtype, zarr_format=zarr_format, filters=[chosen])
    assert_agrees(local_store, array, sample(dtype))


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("chunks", [(8, 40), (3, 35)])
def test_packed_booleans_agree_with_numcodecs(local_store, chunks, zarr_format):
    codec = numcodecs.PackBits() if zarr_format == 2 else named("numcodecs.packbits")
    array = create(local_store, SHAPE, chunks, zarr_format, dtype="?", filters=[codec])
    assert_agrees(local_store, array, sample("f4") > 900)


@pytest.mark.parametrize("length", [1, 2, 11, 12, 13, 24])
def test_base64_and_lookup3_agree_with_numcodecs_at_any_length(tmp_path, length):
    store, filters = tmp_path / "a.zarr", [numcodecs.JenkinsLookup3(), numcodecs.Base64()]
    array = create(store, (length,), (length,), 2, dtype="u1", filters=filters, compressors=None)
    assert_agrees(store, array, sample("u2", length).astype("u1"))


def test_astype_narrows_complex_numbers(local_store):
    filters = [numcodecs.AsType("<c8", "<c16")]
    array = create(local_store, dtype="<c16", zarr_format=2, filters=filters)
    assert_agrees(local_store, array, sample("f8") * (1 + 2j))


def test_version_2_filters_see_fortran_order_and_big_endian_bytes(local_store):
    filters = [numcodecs.Delta(">i4", ">i2"), numcodecs.Shuffle(2)]
    array = create(local_store, dtype=">i4", zarr_format=2, order="F", filters=filters)
    assert_agrees(local_store, array, sample(">i4"))


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"), [("f4", 0.1, 3.3), ("f2", 5, 0.5), ("i4", 9, -3), ("u8", 0, 7)]
)
def test_scale_offset_agrees_with_zarr_python(local_store, dtype, offset, scale):
    filters = [named("scale_offset", offset=offset, scale=scale)]
    assert_agrees(
        local_store,
        create(local_store, dtype=dtype, filters=filters, serializer=BIG),
        sample(dtype),
    )


def test_nested_transposed_shards_agree_with_zarr_python(local_store):
    inner = named(
        "sharding_indexed",
        chunk_shape=[5, 3],
        codecs=[BIG, named("gzip", level=1)],
        index_codecs=[BIG],
    )
    outer = named(
        "sharding_indexed",
        chunk_shape=[20, 6],
        codecs=[inner],
        index_codecs=[LITTLE, {"name": "crc32c"}],
        index_location="start",
    )
    array = create(
        local_store,
        dtype="f8",
        chunks=(60, 60),
        fill_value=7,
        filters=[named("transpose", order=[1, 0])],
        serializer=outer,
    )
    values = sample("f8")
    values[:9] = 7
    assert_agrees(local_store, array, values)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16", "S3", "S40"])
@pytest.mark.parametrize("length", [1, 100, 400_003])
def test_zlib_blocks_agree_with_c_blosc(local_store, dtype, length):
    compressor = numcodecs.Blosc("zlib", 1, blosc.SHUFFLE)
    array = create(local_store, (length,), (length,), 2, dtype=dtype, compressors=compressor)
    assert_agrees(local_store, array, sample("u2", length).astype(dtype))


def test_noise_that_repeats_is_still_compressed(local_store):
    compressor = numcodecs.Blosc("zlib", 4, blosc.SHUFFLE)
    array = create(local_store, (200_000,), (200_000,), 2, dtype="u4", compressors=compressor)
    assert_agrees(
        local_store, array, np.tile(np.random.default_rng(1).integers(0, 2**32, 10_000, "u4"), 20)
    )
    assert len(keys_of(beside(local_store, "ours"))["a/0"]) < 1.2 * len(keys_of(local_store)["a/0"])


def test_noisy_and_smooth_bytes_mix_in_a_zlib_block(local_store):
    array = create(
        local_store, (300_000,), (300_000,), 2, dtype="f8", compressors=numcodecs.Blosc("zlib")
    )
    assert_agrees(local_store, array, sample("f8", 300_000))


def test_incompressible_zlib_blocks_agree_with_c_blosc(local_store):
    array = create(local_store, dtype="u8", zarr_format=2, compressors=numcodecs.Blosc("zlib"))
    assert_agrees(local_store, array, np.random.default_rng(1).integers(0, 2**64, SHAPE, "u8"))


def write_array(store, dtype, codecs, length, chunk=None, fill=0):
    stored = {} if chunk is None else {"0": chunk}
    put_v3(store, dtype, [length], stored, codecs=codecs, fill_value=fill)


def test_zstd_frames_need_no_content_size_and_may_be_several(local_store):
    def frame(data):
        """RFC 8878: a header with only a window size, and one raw last block."""
        return b"\x28\xb5\x2f\xfd\x00\x00" + (len(data) << 3 | 1).to_bytes(3, "little") + data

    write_array(
        local_store, "uint8", [LITTLE, named("zstd", level=1)], 5, frame(b"\1\2\3") + frame(b"\4\5")
    )
    with h5py.File(local_store) as file:
        assert list(file["a"]) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("dtype", "fill"), [("int32", 0), ("complex64", [0, 0])])
def test_bitround_is_read_and_updated_for_any_kind_of_number(local_store, dtype, fill):
    codecs = [named("bitround", keepbits=2), LITTLE]
    write_array(local_store, dtype, codecs, 2, np.array([96, 3], dtype).tobytes(), fill)
    with h5py.File(local_store, "r+") as file:
        assert list(file["a"]) == [96, 3]
        file["a"][1] = 12
    assert list(np.frombuffer(keys_of(local_store)["a/0"], dtype)) == [96, 12]


def test_gzip_members_may_be_several(local_store):
    write_array(
        local_store,
        "uint8",
        [LITTLE, named("gzip", level=1)],
        3,
        gzip.compress(b"\1\2") + gzip.compress(b"\3"),
    )
    with h5py.File(local_store) as file:
        assert list(file["a"]) == [1, 2, 3]


# zarr-python needs a further package for cast_value, so these values follow the specification.
@pytest.mark.parametrize(
    ("target", "settings", "values", "stored"),
    [
        ("int8", {}, [0.5, 1.5, -2.5, 127.4], [0, 2, -2, 127]),
        ("int8", {"rounding": "nearest-away"}, [0.5, -2.5], [1, -3]),
        ("int8", {"rounding": "towards-zero"}, [1.9, -1.9], [1, -1]),
        ("int8", {"rounding": "towards-positive"}, [1.1, -1.9], [2, -1]),
        ("int8", {"rounding": "towards-negative"}, [1.9, -1.1], [1, -2]),
        ("uint8", {"out_of_range": "clamp"}, [-5, 300], [0, 255]),
        ("int8", {"out_of_range": "wrap"}, [128, -129, 257], [-128, 127, 1]),
        ("int16", {"out_of_range": "wrap"}, [32768, 32769, -32769], [-32768, -32767, 32767]),
        ("float16", {"rounding": "towards-zero"}, [2051, -2051], [2050, -2050]),
        ("float16", {"out_of_range": "clamp"}, [1e6, 2051], [np.inf, 2052]),
    ],
)
def test_cast_value_rounds_and_bounds_as_specified(local_store, target, settings, values, stored):
    write_array(
        local_store,
        "float64",
        [named("cast_value", data_type=target, **settings), LITTLE],
        len(values),
    )
    with h5py.File(local_store, "r+") as file:
        file["a"][...] = values
    assert np.frombuffer(keys_of(local_store)["a/0"], target).tolist() == stored
    with h5py.File(local_store) as file:
        assert list(file["a"]) == stored


@pytest.mark.parametrize(
    ("target", "rounding", "oracle"),
    [
        ("int16", "nearest-even", np.rint),
        ("uint8", "towards-zero", np.trunc),
        ("int64", "towards-positive", np.ceil),
        ("int8", "towards-negative", np.floor),
        ("float16", "nearest-even", np.float16),
        ("float32", "nearest-even", np.float32),
    ],
)
def test_cast_value_agrees_with_numpy(local_store, target, rounding, oracle):
    values = np.random.default_rng(2).integers(-200000, 200000, 2000) / 4
    expected = oracle(values)
    settings = {"data_type": target, "rounding": rounding}
    if "int" in target:
        expected = expected.astype("i8").astype(target)
        settings["out_of_range"] = "wrap"
    write_array(local_store, "float64", [named("cast_value", **settings), LITTLE], len(values))
    with h5py.File(local_store, "r+") as file:
        file["a"][...] = values
    assert keys_of(local_store)["a/0"] == expected.tobytes()


def test_cast_value_maps_scalars_both_ways(local_store):
    pairs = {"encode": [["NaN", 255]], "decode": [[255, "NaN"]]}
    codecs = [
        named("scale_offset", offset=10, scale=2),
        named("cast_value", data_type="uint8", scalar_map=pairs),
        LITTLE,
    ]
    write_array(local_store, "float32", codecs, 3, fill="NaN")
    with h5py.File(local_store, "r+") as file:
        file["a"][:2] = [10.5, 20]
    assert list(keys_of(local_store)["a/0"]) == [1, 20, 255]
    with h5py.File(local_store) as file:
        np.testing.assert_array_equal(file["a"][...], [10.5, 20, np.nan])


@pytest.mark.parametrize(
    ("dtype", "codec", "value"),
    [
        ("float64", named("cast_value", data_type="int8"), 128),
        ("float64", named("cast_value", data_type="int8", out_of_range="clamp"), np.nan),
        ("int16", named("scale_offset", scale=100), 400),
        ("int16", named("numcodecs.astype", encode_dtype="|u1"), -1),
        ("float64", named("numcodecs.astype", encode_dtype="<i4"), np.nan),
        ("float64", named("numcodecs.astype", encode_dtype="<f2"), 1e6),
        ("uint8", named("numcodecs.packbits"), 2),
        ("int32", named("numcodecs.delta", dtype="<i4", astype="|i1"), 400),
        ("float64", named("numcodecs.delta", dtype="<f8", astype="<i2"), 40000),
        ("float64", named("numcodecs.delta", dtype="<f8", astype="<i2"), 1.5),
        ("float64", named("numcodecs.delta", dtype="<f8", astype="<f2"), 1e6),
        ("float32", named("scale_offset", scale=1e30), 1e30),
        ("float64", named("numcodecs.quantize", digits=1, dtype="<f8", astype="<f2"), 1e6),
        ("float64", named("numcodecs.fixedscaleoffset", offset=0, scale=10, astype="<f2"), 1e4),
        ("float64", named("numcodecs.fixedscaleoffset", offset=0, scale=10, astype="|u1"), 26),
    ],
)
def test_a_value_that_a_codec_would_garble_is_refused(local_store, dtype, codec, value):
    write_array(local_store, dtype, [codec, LITTLE], 2)
    with (
        pytest.raises((OSError, RuntimeError), match="outside the range of its"),
        h5py.File(local_store, "r+") as file,
    ):
        file["a"][...] = [1, value]
    assert "a/0" not in keys_of(local_store)
