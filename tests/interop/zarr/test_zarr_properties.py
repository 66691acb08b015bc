"""Seeded arrays that HDF5 and the Zarr libraries write for each other. NumPy keeps the truth."""

import json
import pickle

import h5py
import numpy as np
import pytest
import zarr
from harness import store_file
from random_arrays import (
    pick,
    random_grid,
    random_number_type,
    random_selection,
    random_struct,
    random_v2_codecs,
    random_v3_codecs,
    random_values,
    seeds,
)
from stores import beside, is_one_file, read_array, tensorstore_keys, writable

# zarr-python warns when a test asks it for a type or codec that is not in the specification.
pytestmark = pytest.mark.filterwarnings("ignore:::zarr")
TEXT = np.dtypes.StringDType()


def as_hdf5_shows(values):
    """Text becomes UTF-8 bytes, and times become their counts."""
    values = np.asarray(values)
    dtype = values.dtype
    if dtype.names:
        fields = {name: as_hdf5_shows(values[name]) for name in dtype.names}
        shown = np.zeros(values.shape, [(n, v.dtype, dtype[n].shape) for n, v in fields.items()])
        for name, field in fields.items():
            shown[name] = field
        return shown
    if dtype.kind in "UT":
        shown = h5py.string_dtype(length=dtype.itemsize if dtype.kind == "U" else None)
        return np.array([text.encode() for text in values.flat], shown).reshape(values.shape)
    return values.astype("i8") if dtype.kind == "M" else values


def assert_same(actual, expected):
    actual, expected = as_hdf5_shows(actual), as_hdf5_shows(expected)
    assert actual.shape == expected.shape and actual.dtype.names == expected.dtype.names
    for name in expected.dtype.names or []:
        assert_same(actual[name], expected[name])
    if not expected.dtype.names:
        assert actual.tolist() == expected.tolist()


def random_leaf(rng):
    return np.dtype(pick(rng, ["S3", "<U2"])) if rng.random() < 0.2 else random_number_type(rng)


def random_foreign_type(rng, version):
    kind = rng.random()
    if kind < 0.25:
        # A v3 struct has one byte order.
        dtype = random_struct(rng, random_leaf)
        return dtype if version == 2 else dtype.newbyteorder("<")
    return np.dtype(pick(rng, [TEXT, "<M8[s]", ">U3"])) if kind < 0.45 else random_leaf(rng)


def change_through_hdf5(rng, dataset, expected):
    """Writes some elements and a field, and grows an axis. Gives the new truth."""
    for _ in range(2):
        selection = random_selection(rng, expected.shape)
        expected[selection] = random_values(rng, expected.dtype, expected[selection].shape)
        dataset[selection] = as_hdf5_shows(expected[selection])
    if expected.dtype.names and expected.ndim:
        name = pick(rng, expected.dtype.names)
        expected[:1][name] = random_values(rng, expected.dtype, expected[:1].shape)[name]
        dataset[:1, name] = as_hdf5_shows(expected[:1][[name]])
    if expected.ndim:
        added = random_values(rng, expected.dtype, (2, *expected.shape[1:]))
        dataset.id.set_extent((len(expected) + 2, *expected.shape[1:]))
        dataset[len(expected) :] = as_hdf5_shows(added)
        expected = np.concatenate([expected, added], dtype=expected.dtype)
    return expected


def check_through_hdf5(rng, dataset, expected):
    assert_same(dataset[...], expected)
    for _ in range(3):
        selection = random_selection(rng, expected.shape)
        assert_same(dataset[selection], expected[selection])
    for name in expected.dtype.names or []:
        assert_same(dataset.fields(name)[...], expected[name])


def make_foreign_array(rng, store, version):
    dtype = random_foreign_type(rng, version)
    shape, chunks, shards = random_grid(rng)
    layout = random_v2_codecs(rng, dtype) if version == 2 else random_v3_codecs(rng, dtype, shards)
    fill = random_values(rng, dtype, ())
    array = zarr.create_group(writable(store), zarr_format=version).create_array(
        "a", shape=shape, chunks=chunks, dtype=dtype, fill_value=fill[()], **layout
    )
    expected = np.full(shape, fill, dtype)
    written = tuple(slice(int(rng.integers(length)), None) for length in shape) + (...,)
    expected[written] = random_values(rng, dtype, expected[written].shape)
    array[written] = expected[written]
    assert_same(array[...], expected)
    return array, expected


@pytest.mark.parametrize("seed", seeds(40))
def test_hdf5_reads_and_updates_what_zarr_python_wrote(store, seed):
    rng = np.random.default_rng(seed)
    array, expected = make_foreign_array(rng, store, 2 + seed % 2)
    with h5py.File(store, "r+") as file:
        check_through_hdf5(rng, file["a"], expected)
        expected = change_through_hdf5(rng, file["a"], expected)
    updated = read_array(store, "a")
    assert_same(updated[...], expected)
    before, after = array.metadata.to_dict(), updated.metadata.to_dict()
    for key in before.keys() - {"shape", "attributes"}:
        assert repr(after[key]) == repr(before[key])


def make_hdf5_array(rng, store, dtype):
    shape, chunks, _ = random_grid(rng)
    options = [f"chunks={pick(rng, ['auto', 'exact', 'shard'])}"]
    options += pick(
        rng, [[], [], *([f"compressor={name}"] for name in ["zstd", "gzip:1", "blosc"])]
    )
    layout = {}
    if shape:
        layout = {"chunks": chunks, "maxshape": (None, *shape[1:])}
        layout |= pick(rng, [{}, {"compression": 1}, {"compression": 1, "shuffle": True}])
        layout |= {"fletcher32": bool(dtype != TEXT and rng.random() < 0.3)}
    expected = np.zeros(shape, dtype)
    if dtype.kind in "iuf":
        expected[...] = layout["fillvalue"] = random_values(rng, dtype, ())
    with store_file(store, "w", " ".join(options)) as file:
        dataset = file.create_dataset("a", shape, as_hdf5_shows(expected).dtype, **layout)
        return change_through_hdf5(rng, dataset, expected)


@pytest.mark.parametrize("seed", seeds(40))
def test_zarr_python_reads_and_updates_what_hdf5_wrote(store, seed):
    rng = np.random.default_rng(seed)
    struct = random_struct(rng, random_number_type)
    padded = np.dtype([(name, struct[name]) for name in struct.names], align=True)
    dtype = pick(rng, [struct, padded, TEXT, np.dtype("S3"), *[random_number_type(rng)] * 3])
    expected = make_hdf5_array(rng, store, dtype)

    array = zarr.open_array(writable(store), path="a", mode="r+")
    assert_same(array[...], expected)
    corner = (*[slice(1, None)] * expected.ndim, ...)
    expected[corner] = random_values(rng, dtype, expected[corner].shape)
    array[corner] = expected[corner].astype(array.dtype)
    with h5py.File(store, "r") as file:
        assert file["a"].dtype == as_hdf5_shows(expected).dtype or dtype == padded
        check_through_hdf5(rng, file["a"], expected)


# Each job is a spec, and the values to write into the array's first rows, if any.
TENSORSTORE_JOBS = """
import pickle, sys
import numpy as np, tensorstore
results = []
for spec, values in pickle.load(open(sys.argv[1], "rb")):
    array = tensorstore.open(spec, create="metadata" in spec, open="metadata" not in spec).result()
    if values is not None:
        array[: len(values)] = np.array(values, array.dtype.numpy_dtype)
    results.append(array.read().result().tolist())
pickle.dump(results, open(sys.argv[1], "wb"))
"""


@pytest.fixture
def through_tensorstore(run_tensorstore, tmp_path):
    def run(jobs):
        (tmp_path / "jobs").write_bytes(pickle.dumps(jobs))
        run_tensorstore(TENSORSTORE_JOBS, tmp_path / "jobs")
        return pickle.loads((tmp_path / "jobs").read_bytes())

    return run


def spec_for(store, driver="zarr3", path=""):
    return {"driver": driver, "kvstore": tensorstore_keys(store, path)}


def test_tensorstore_reads_and_updates_what_hdf5_wrote(local_store, through_tensorstore):
    rng = np.random.default_rng(1)
    jobs, truths = [], {}
    for seed in seeds(40):
        store = beside(local_store, seed)
        truths[store] = expected = make_hdf5_array(rng, store, random_number_type(rng))
        updates = expected.ndim and not is_one_file(store)
        if updates:
            expected[:1] = random_values(rng, expected.dtype, expected[:1].shape)
        jobs.append((spec_for(store, path="a"), expected[:1].tolist() if updates else None))
    for (store, expected), values in zip(truths.items(), through_tensorstore(jobs), strict=True):
        assert values == expected.tolist(), store
        with h5py.File(store, "r") as file:
            check_through_hdf5(rng, file["a"], expected)


def random_tensorstore_codecs(rng, chunks, inner_chunks):
    """With a level of sharding for each of the inner chunk shapes."""
    if inner_chunks:
        index = [{"name": "bytes", "configuration": {"endian": pick(rng, ["little", "big"])}}]
        sharding = {
            "chunk_shape": inner_chunks[0],
            "codecs": random_tensorstore_codecs(rng, inner_chunks[0], inner_chunks[1:]),
            "index_codecs": index + pick(rng, [[], ["crc32c"]]),
            "index_location": pick(rng, ["start", "end"]),
        }
        return [{"name": "sharding_indexed", "configuration": sharding}]
    order = rng.permutation(len(chunks)).tolist()
    return [
        *pick(rng, [[], [{"name": "transpose", "configuration": {"order": order}}]]),
        {"name": "bytes", "configuration": {"endian": pick(rng, ["little", "big"])}},
        *pick(rng, [[], ["gzip"], ["zstd"], ["blosc"], ["zstd", "crc32c"]]),
    ]


def random_tensorstore_spec(rng, store, dtype):
    shape = ()
    while not shape:
        shape, chunks, shards = random_grid(rng)
    if rng.random() < 0.3:
        compressor = pick(rng, [None, *({"id": name} for name in ["zlib", "zstd", "bz2", "blosc"])])
        metadata = {"dtype": dtype.str, "chunks": chunks, "compressor": compressor}
        metadata |= {"shape": shape, "order": pick(rng, "CF"[: len(shape)])}
        return shape, spec_for(store, "zarr") | {"metadata": metadata}
    levels = [[2 * length for length in shards], shards, chunks][rng.integers(3) :]
    metadata = {
        "shape": shape,
        "data_type": dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": levels[0]}},
        "codecs": random_tensorstore_codecs(rng, levels[0], levels[1:]),
    }
    return shape, json.loads(json.dumps(spec_for(store) | {"metadata": metadata}))


def test_hdf5_reads_and_updates_what_tensorstore_wrote(tmp_path, through_tensorstore):
    rng = np.random.default_rng(2)
    jobs, truths = [], []
    for seed in seeds(40):
        dtype = random_number_type(rng)
        shape, spec = random_tensorstore_spec(rng, tmp_path / f"{seed}.zarr", dtype)
        rows = random_values(rng, dtype, (shape[0] // 2 + 1, *shape[1:]))
        jobs.append((spec, rows.tolist()))
        truths.append(np.concatenate([rows, np.zeros(shape, dtype)[len(rows) :]], dtype=dtype))
    through_tensorstore(jobs)

    for number, (spec, _) in enumerate(jobs):
        with h5py.File(spec["kvstore"]["path"], "r+") as file:
            check_through_hdf5(rng, file["data"], truths[number])
            truths[number] = change_through_hdf5(rng, file["data"], truths[number])
    reads = [(spec_for(spec["kvstore"]["path"], spec["driver"]), None) for spec, _ in jobs]
    for read, expected, values in zip(reads, truths, through_tensorstore(reads), strict=True):
        assert values == expected.tolist(), read
