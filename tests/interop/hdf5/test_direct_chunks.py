"""Chunks that a program has compressed itself, with native HDF5 and hdf5plugin as the oracle."""

import warnings
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
from harness import assert_is_store, native_file, store_file
from stores import keys_of, read_array, tensorstore_keys

KEPT = {
    "none": {},
    "fletcher32": {"fletcher32": True},
    "deflate": {"compression": 1},
    "shuffle_deflate": {"compression": 6, "shuffle": True},
    "shuffle_deflate_fletcher32": {"compression": 4, "shuffle": True, "fletcher32": True},
    "zstd": dict(hdf5plugin.Zstd(9)),
    "shuffle_zstd": {**hdf5plugin.Zstd(), "shuffle": True},
    "blosc": dict(hdf5plugin.Blosc("zstd", 3, hdf5plugin.Blosc.BITSHUFFLE)),
    "bzip2": dict(hdf5plugin.BZip2()),
    "lz4": dict(hdf5plugin.LZ4(nbytes=5000)),
    "shuffle_lz4": {**hdf5plugin.LZ4(), "shuffle": True},
    "bitshuffle_lz4": dict(hdf5plugin.Bitshuffle(cname="lz4")),
    "bitshuffle_zstd": dict(hdf5plugin.Bitshuffle(cname="zstd")),
}
RECODED = {
    "shuffle": {"shuffle": True},
    "lzf": {"compression": "lzf"},
    "blosc2": dict(hdf5plugin.Blosc2()),
    "bitshuffle": dict(hdf5plugin.Bitshuffle(cname="none")),
    "zfp": dict(hdf5plugin.Zfp(reversible=True)),
}


def frames(shape, count=3):
    return np.random.default_rng(0).poisson(0.5, (count, *shape)).astype("<i4")


def native_chunks(tmp_path, values, filters, chunks=None):
    with native_file(tmp_path / "native.h5", "w") as file:
        dataset = file.create_dataset(
            "d", data=values, chunks=chunks or (1, *values.shape[1:]), **filters
        )
        file.flush()
        offsets = [tuple(axis.start for axis in box) for box in dataset.iter_chunks()]
        return {offset: dataset.id.read_direct_chunk(offset) for offset in offsets}


def native_values(tmp_path, like, chunks, filters):
    with native_file(tmp_path / "back.h5", "w") as file:
        write_chunks(create_like(file, like, filters), chunks)
    with native_file(tmp_path / "back.h5") as file:
        return file["d"][...]


def create_like(file, values, filters, **more):
    layout = {"chunks": (1, *values.shape[1:])} | more
    return file.create_dataset("d", values.shape, values.dtype, **layout, **filters)


def write_chunks(dataset, chunks):
    for offset, (mask, chunk) in chunks.items():
        dataset.id.write_direct_chunk(offset, chunk, mask)


def zarr_values(store):
    with warnings.catch_warnings(action="ignore"):
        return read_array(store, "d")[...]


def holds_stream(store, key, chunk):
    """Some bytes from inside the first compressed stream, which no second encoding would give."""
    return chunk[20:60] in keys_of(store)[key]


# These leave elements after bitshuffle's last multiple of eight.
ODD = [(name, shape) for name in KEPT if "bit" in name for shape in [(71, 73), (3, 1367), (3, 401)]]


@pytest.mark.parametrize(("name", "shape"), [(name, (64, 80)) for name in KEPT] + ODD)
def test_compressed_bytes_go_to_and_from_the_store_as_they_are(store, tmp_path, name, shape):
    values = frames(shape)
    chunks = native_chunks(tmp_path, values, KEPT[name])
    with h5py.File(store, "w") as file:
        write_chunks(create_like(file, values, KEPT[name]), chunks)
        assert np.array_equal(file["d"], values)
    with h5py.File(store) as file:
        for offset, (mask, chunk) in chunks.items():
            assert file["d"].id.read_direct_chunk(offset) == (mask, chunk)
            assert file["d"].id.get_chunk_info_by_coord(offset).size == len(chunk)
    assert holds_stream(store, "d/c/2/0/0", chunks[2, 0, 0][1])
    assert np.array_equal(zarr_values(store), values)


def test_tensorstore_reads_what_was_kept(local_store, tmp_path, run_tensorstore):
    values, names = frames((71, 73)), [name for name in KEPT if name != "bzip2"]
    with h5py.File(local_store, "w") as file:
        for name in names:
            dataset = create_like(file.create_group(name), values, KEPT[name])
            write_chunks(dataset, native_chunks(tmp_path, values, KEPT[name]))
    code = """
import ast, sys, tensorstore, zlib
for keys in ast.literal_eval(sys.argv[1]):
    array = tensorstore.open({"driver": "zarr3", "kvstore": keys}).result()
    print(zlib.crc32(array.read().result()))
"""
    found = run_tensorstore(code, [tensorstore_keys(local_store, f"{name}/d") for name in names])
    assert found.split() == [str(zlib.crc32(values))] * len(names)


@pytest.mark.parametrize("options", ["", "format=2", "chunks=shard", "compressor=zstd", "cache=0"])
def test_any_filter_takes_and_gives_its_own_bytes(local_store, tmp_path, options):
    values = frames((40, 50))
    for name, filters in (KEPT | RECODED).items():
        chunks = native_chunks(tmp_path, values, filters)
        with store_file(local_store, "w", options) as file:
            dataset = create_like(file, values, filters)
            dataset[0] = values[0]
            del chunks[0, 0, 0]
            write_chunks(dataset, chunks)
            dataset[2, 5] = values[2, 5] = 7
            given = {(at, 0, 0): dataset.id.read_direct_chunk((at, 0, 0)) for at in range(3)}
        assert np.array_equal(zarr_values(local_store), values), name
        assert np.array_equal(native_values(tmp_path, values, given, filters), values), name


@pytest.mark.parametrize("name", ["deflate", "bitshuffle_lz4"])
def test_a_dataset_that_was_flushed_first_keeps_the_streams_too(store, tmp_path, name):
    values = frames((64, 80))
    chunks = native_chunks(tmp_path, values, KEPT[name])
    with h5py.File(store, "w") as file:
        dataset = create_like(file, values, KEPT[name])
        file.flush()
        write_chunks(dataset, chunks)
        assert dataset.id.read_direct_chunk((1, 0, 0)) == chunks[1, 0, 0]
    assert (b'"gzip"' in keys_of(store)["d/zarr.json"]) == (name == "deflate")
    assert holds_stream(store, "d/c/1/0/0", chunks[1, 0, 0][1])
    assert np.array_equal(zarr_values(store), values)


def test_a_detector_that_starts_swmr_first_needs_no_inflating(local_store, tmp_path):
    values = frames((64, 80))
    chunks = native_chunks(tmp_path, values, KEPT["deflate"])
    with h5py.File(local_store, "w", libver="latest") as file:
        dataset = create_like(file, values[:0], KEPT["deflate"], maxshape=(None, 64, 80))
        file.create_dataset("names", (9,), h5py.string_dtype(), compression=1)
        file.swmr_mode = True
        for offset, chunk in chunks.items():
            dataset.resize(offset[0] + 1, axis=0)
            write_chunks(dataset, {offset: chunk})
            dataset.flush()
    assert keys_of(local_store)["d/c/1/0/0"].endswith(chunks[1, 0, 0][1])
    assert b'"gzip"' in keys_of(local_store)["names/zarr.json"]
    assert np.array_equal(zarr_values(local_store), values)


@pytest.mark.parametrize("options", ["", "chunks=shard"])
def test_streams_that_workers_put_in_gzips_frame_are_whole_or_read_as_damaged(local_store, options):
    values = frames((64, 80), 4)
    packed = [zlib.compress(frame) for frame in values]
    packed[2] += bytes(7)  # zlib's own inflate ignores these
    packed[3] = packed[3][:-1] + bytes([packed[3][-1] ^ 1])
    with store_file(local_store, "w", options) as file:
        dataset = create_like(file, values, KEPT["deflate"])
        file.flush()
        write_chunks(dataset, {(at, 0, 0): (0, chunk) for at, chunk in enumerate(packed)})
        assert np.array_equal(dataset[:3], values[:3])
    assert np.array_equal(read_array(local_store, "d")[:3], values[:3])
    with h5py.File(local_store) as file, pytest.raises(OSError, match="damaged"):
        file["d"][3]


@pytest.mark.parametrize("rows_at_once", [64, 16])
def test_a_damaged_chunk_that_still_waits_can_be_overwritten(local_store, rows_at_once):
    values = frames((64, 80), 2)
    with h5py.File(local_store, "w") as file:
        dataset = create_like(file, values, KEPT["deflate"])
        dataset.id.write_direct_chunk((0, 0, 0), zlib.compress(values[0]))
        dataset.id.write_direct_chunk((1, 0, 0), zlib.compress(values[1])[:-9])
        for row in range(0, 64, rows_at_once):
            dataset[1, row : row + rows_at_once] = values[1, row : row + rows_at_once]
    assert np.array_equal(zarr_values(local_store), values)


def test_what_lay_past_the_edge_reads_as_fill_after_growth(store):
    chunk = np.full((40, 40), 5, "<i4")
    with h5py.File(store, "w") as file:
        layout = {"chunks": chunk.shape, "maxshape": (None, 70), "fillvalue": -1, "compression": 1}
        dataset = file.create_dataset("d", (50, 70), "<i4", **layout)
        for offset in [(0, 0), (0, 40), (40, 0), (40, 40)]:
            dataset.id.write_direct_chunk(offset, zlib.compress(chunk))
        dataset.resize(80, axis=0)
        assert dataset.id.read_direct_chunk((0, 40))[1] == zlib.compress(chunk)
    assert np.array_equal(
        zarr_values(store), np.repeat([5, -1], [50 * 70, 30 * 70]).reshape(80, 70)
    )


def test_a_stream_as_long_as_its_chunk_is_not_taken_for_the_elements(local_store):
    noise = np.random.default_rng(0).bytes(5000)
    candidates = (bytes(zeros) + noise[zeros:] for zeros in range(200))
    plain = next(data for data in candidates if len(zlib.compress(data)) == len(data))
    with h5py.File(local_store, "w") as file:
        dataset = file.create_dataset("d", (10000,), "u1", chunks=(5000,), compression=6)
        for offset, data in [(0, bytes(5000)), (5000, plain)]:
            dataset.id.write_direct_chunk((offset,), zlib.compress(data))
        assert zlib.decompress(dataset.id.read_direct_chunk((5000,))[1]) == plain
    assert zarr_values(local_store)[5000:].tobytes() == plain


def test_a_damaged_chunk_replaces_nothing_and_never_reads_as_values(local_store):
    values = frames((64, 80), 4)
    packed = [zlib.compress(frame) for frame in values]
    with h5py.File(local_store, "w") as file:
        dataset = create_like(file, values, KEPT["deflate"])
        with pytest.raises(OSError, match="one whole chunk"):
            dataset.id.write_direct_chunk((0, 0, 0), packed[0][:-9])
        dataset.id.write_direct_chunk((0, 0, 0), packed[0])
        with pytest.raises(OSError, match="one whole chunk"):
            dataset.id.write_direct_chunk((1, 0, 0), b"no zlib header")
    with h5py.File(local_store, "r+") as file:
        file["d"].id.write_direct_chunk((1, 0, 0), packed[1])
        with pytest.raises(OSError, match="one whole chunk"):
            file["d"].id.write_direct_chunk((0, 0, 0), packed[1][:-9])
        file["d"].id.write_direct_chunk((3, 0, 0), packed[3][:-9])
        assert np.array_equal(file["d"][:2], values[:2])
        with pytest.raises(OSError, match="c/3/0/0.* damaged"):
            file["d"][3]
    assert_is_store(local_store)


def test_records_with_padding_are_stored_without_it(store, tmp_path):
    values = np.zeros((2, 1000), np.dtype([("a", "u1"), ("b", "<f8")], align=True))
    values["a"], values["b"] = 3, np.arange(1000)
    with h5py.File(store, "w") as file:
        dataset = create_like(file, values, KEPT["zstd"])
        write_chunks(dataset, native_chunks(tmp_path, values, KEPT["zstd"]))
    assert zarr_values(store).tolist() == values.tolist()
