"""Seeded random types, values, selections and Zarr layouts."""

import os

import numcodecs
import numpy as np
import zarr.codecs
import zarr.codecs.numcodecs as wrapped

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
WORDS = ["", "a", "two", "é", "日本", "🙂!"]


def seeds(count):
    """VOL_ZARR_ROUNDS multiplies them, for a longer search."""
    return range(count * int(os.environ.get("VOL_ZARR_ROUNDS", "1")))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_number_type(rng):
    return np.dtype(pick(rng, "<>") + pick(rng, NUMBERS))


def random_struct(rng, leaf, depth=0):
    def member():
        return (
            random_struct(rng, leaf, depth + 1) if depth < 1 and rng.random() < 0.2 else leaf(rng)
        )

    return np.dtype([(name, member()) for name in ["x", "é t", "z"][: rng.integers(1, 4)]])


def random_values(rng, dtype, shape):
    if dtype.names:
        values = np.zeros(shape, dtype)
        for name in dtype.names:
            values[name] = random_values(rng, dtype[name].base, shape + dtype[name].shape)
        return values
    if dtype.kind in "UTO":
        return np.array(WORDS, dtype)[rng.integers(len(WORDS), size=shape), ...]
    if dtype.kind == "S":
        return np.array([b"", b"a", b"\xff\xfe", b"a\0b"], dtype)[rng.integers(4, size=shape), ...]
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "fc":
        values = rng.normal(size=shape) * 100 + (1j if dtype.kind == "c" else 0)
        return np.where(rng.random(shape) < 0.05, np.inf, values).astype(dtype)
    return (
        np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape).copy()
    )


def random_grid(rng):
    """A shape, a chunk shape and a shard shape, none of which need divide the first."""
    shape = tuple(int(length) for length in rng.integers(1, 12, rng.integers(0, 4)))
    chunks = tuple(int(rng.integers(1, length + 1)) for length in shape)
    return shape, chunks, tuple(length * int(rng.integers(1, 4)) for length in chunks)


def random_selection(rng, shape):
    """What h5py and NumPy both take in the same sense: slices, and at most one sorted list."""
    selection = []
    for length in shape:
        start = int(rng.integers(length))
        selection.append(
            slice(start, int(rng.integers(start, length)) + 1, int(rng.integers(1, 4)))
        )
    if shape and rng.random() < 0.3:
        axis = rng.integers(len(shape))
        selection[axis] = np.unique(rng.integers(shape[axis], size=3)).tolist()
    return (*selection, ...)


def random_v2_codecs(rng, dtype):
    compressors = [
        None,
        numcodecs.Zlib(1),
        numcodecs.GZip(1),
        numcodecs.Zstd(1, checksum=True),
        numcodecs.LZ4(),
        numcodecs.BZ2(1),
        numcodecs.LZMA(preset=0),
        numcodecs.Blosc(pick(rng, ["lz4", "zstd", "blosclz"]), shuffle=int(rng.integers(-1, 3))),
    ]
    layout = {
        "compressors": pick(rng, compressors),
        "order": pick(rng, "CF"),
        "chunk_key_encoding": {"name": "v2", "separator": pick(rng, "./")},
    }
    filters = [None, numcodecs.Shuffle(dtype.itemsize), numcodecs.CRC32(), numcodecs.Adler32()]
    if dtype.kind in "iu":
        filters.append(numcodecs.Delta(dtype))
    if dtype.kind in "iufc":
        layout["filters"] = pick(rng, filters)
    return layout


def random_v3_codecs(rng, dtype, shards):
    compressors = [
        zarr.codecs.GzipCodec(level=1),
        zarr.codecs.ZstdCodec(checksum=True),
        zarr.codecs.BloscCodec(cname="lz4", shuffle=pick(rng, ["shuffle", "bitshuffle"])),
        zarr.codecs.Crc32cCodec(),
        wrapped.Zlib(level=1),
        wrapped.LZ4(),
        wrapped.BZ2(level=1),
        wrapped.Fletcher32(),
    ]
    layout = {
        "compressors": [pick(rng, compressors) for _ in range(rng.integers(3))],
        "chunk_key_encoding": {"name": pick(rng, ["default", "v2"]), "separator": pick(rng, "./")},
    }
    if dtype.kind in "iufcUM" and dtype.itemsize > 1:
        layout["serializer"] = zarr.codecs.BytesCodec(endian=pick(rng, ["little", "big"]))
    if shards and rng.random() < 0.3:
        layout["filters"] = [
            zarr.codecs.TransposeCodec(order=rng.permutation(len(shards)).tolist())
        ]
    if shards and rng.random() < 0.5:
        layout["shards"] = {"shape": shards, "index_location": pick(rng, ["start", "end"])}
    return layout
