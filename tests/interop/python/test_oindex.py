"""h5zarr.oindex, with NumPy as the oracle."""

import h5py
import h5zarr
import numpy as np
import pytest
from harness import assert_is_store, native_file
from stores import keys_of

RECORD = np.dtype([("id", ">u2"), ("name", "S3"), ("at", "<f8", (2,))])
KINDS = {
    "integers": lambda numbers: numbers,
    "big-endian": lambda numbers: numbers.astype(">f4"),
    "complex": lambda numbers: numbers * (1 + 2j),
    "booleans": lambda numbers: numbers % 3 == 0,
    "enumerations": lambda numbers: (numbers % 2).astype(h5py.enum_dtype({"no": 0, "yes": 1})),
    "dates": lambda numbers: numbers.astype(h5py.opaque_dtype("M8[s]")),
    "bytes": lambda numbers: numbers.astype("S4"),
    "strings": lambda numbers: numbers.astype("S4").astype(h5py.string_dtype()),
    "records": lambda numbers: numbers.astype(RECORD),
    "records with strings": lambda numbers: numbers.astype("S4").astype(
        [("n", "i4"), ("s", h5py.string_dtype())]
    ),
}


def random_item(random, size):
    kind = random.integers(6) if size else random.integers(3)
    if kind == 0:
        start, stop = (random.choice([None, *range(-size - 2, size + 3)]) for _ in range(2))
        return slice(start, stop, random.choice([None, 1, 2, 3, -1, -2]))
    if kind == 1:
        return random.random(size) < 0.6
    if kind == 2:
        return [] if random.random() < 0.2 else slice(None)
    if kind == 3:
        return int(random.integers(-size, size))
    picks = random.integers(-size, size, random.integers(1, 2 * size + 1))
    if kind == 4:
        return picks.tolist()
    return (picks % size).astype(random.choice(["u1", ">i2", "u8"]))


def random_key(random, values):
    """A key, and what it should give: NumPy's result for one axis at a time."""
    items = [random_item(random, size) for size in values.shape]
    start, stop = sorted(random.integers(values.ndim + 1, size=2))
    key = list(items)
    if (form := random.integers(4)) == 0:
        items[start:stop], key[start:stop] = [slice(None)] * (stop - start), [...]
    elif form == 1:
        items[stop:], key[stop:] = [], []
    elif form == 2:
        items.insert(start, None)
        key.insert(start, None)
    axis = 0
    for item in items:
        values = values[(*[slice(None)] * axis, item, ...)]
        axis += not isinstance(item, int)
    return tuple(key), values if form == 0 else values[()]


def check_random_keys(file, seed):
    random = np.random.default_rng(seed)
    for kind, convert in KINDS.items():
        for shape in (), (9,), (7, 11), (4, 0), (5, 3, 6):
            values = np.asarray(convert(np.arange(np.prod(shape, dtype=int)).reshape(shape)))
            chunks = tuple(size // 3 + 1 for size in shape) if shape and all(shape) else None
            dataset = file.create_dataset(f"{kind}{len(file)}", data=values, chunks=chunks)
            for _ in range(25):
                key, expected = random_key(random, values)
                actual = h5zarr.oindex(dataset)[key]
                assert type(actual) is type(expected), (kind, key)
                if isinstance(expected, np.ndarray):
                    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
                assert np.array_equal(actual, expected), (kind, key)


def test_random_keys_in_a_store(store):
    with h5zarr.File(store, "w", chunks="exact") as file:
        check_random_keys(file, seed=1)
    assert_is_store(store)


def test_random_keys_in_an_ordinary_file(tmp_path):
    with native_file(tmp_path / "a.h5", "w") as file:
        check_random_keys(file, seed=2)
    with h5zarr.File(tmp_path / "b.h5", "w", create="suffix") as file:
        check_random_keys(file, seed=3)


@pytest.mark.parametrize("create", ["all", "suffix"])
def test_a_few_elements_of_a_huge_dataset(tmp_path, create):
    size = 1 << 30
    with h5zarr.File(tmp_path / "a.h5", "w", create=create) as file:
        dataset = file.create_dataset("x", (size, size), "3i2", chunks=(8, 8))
        dataset[-1, 5], dataset[0, -1] = [1, 2, 3], [4, 5, 6]
        assert h5zarr.oindex(dataset)[[-1, 0, -1], [-1, 5]].tolist() == [
            [[0, 0, 0], [1, 2, 3]],
            [[4, 5, 6], [0, 0, 0]],
            [[0, 0, 0], [1, 2, 3]],
        ]


def test_a_dataset_that_grew_since_h5py_noted_its_shape(tmp_path):
    with h5zarr.File(tmp_path / "a.zarr", "w") as file:
        dataset = file.create_dataset("x", data=[[1, 2], [3, 4]], maxshape=(None, 2))
        reader = h5py.Dataset(dataset.id, readonly=True)
        assert reader.shape == (2, 2)
        dataset.resize(3, axis=0)
        dataset[2] = [5, 6]
        assert h5zarr.oindex(reader)[:, [1]].tolist() == [[2], [4], [6]]
        assert h5zarr.oindex(reader)[:2, [1]].tolist() == [[2], [4]]
        assert h5zarr.oindex(reader)[-1].tolist() == [5, 6]


def test_huge_steps(tmp_path):
    step = 1 << 54
    with h5zarr.File(tmp_path / "a.zarr", "w") as file:
        dataset = file.create_dataset("x", (2 * step + 1, 2), "u1", chunks=(4, 2))
        dataset[0], dataset[-1] = [1, 2], [3, 4]
        assert h5zarr.oindex(dataset)[::step, [1]].tolist() == [[2], [0], [4]]
        assert h5zarr.oindex(dataset)[:: -(2**70), [1]].tolist() == [[4]]
        assert h5zarr.oindex(dataset)[:: 2**70].tolist() == [[1, 2]]


def test_only_the_chunks_that_hold_the_elements_are_read(local_store):
    with h5zarr.File(local_store, "w", chunks="exact", compressor="zstd") as file:
        file.create_dataset("x", data=np.arange(900).reshape(30, 30), chunks=(10, 10))
    with h5zarr.File(local_store) as file:
        before = h5zarr.stats().cache_misses
        assert h5zarr.oindex(file["x"])[[29, 0], [0, 29]].tolist() == [[870, 899], [0, 29]]
        assert h5zarr.stats().cache_misses - before == 4


def test_a_bad_key_is_an_index_error(tmp_path):
    outside = [3, -4, [0, 3], [-4], (0, [4]), np.array([2**64 - 1], "u8"), 2**70, [2**70], ([], 4)]
    malformed = [(0, 0, 0), (..., ...), [True] * 2, [0.0], 1.0, [[0]], "id", True, np.empty(0)]
    with h5zarr.File(tmp_path / "a.zarr", "w") as file:
        file["x"], file["nothing"] = np.zeros((3, 4)), h5py.Empty("f4")
        for key in outside + malformed:
            with pytest.raises(IndexError):
                h5zarr.oindex(file["x"])[key]
        with pytest.raises(IndexError, match="null dataspace"):
            h5zarr.oindex(file["nothing"])[...]
        with pytest.raises(TypeError, match="Dataset"):
            h5zarr.oindex(file)


def test_a_failed_read_gives_its_cause(local_store):
    with h5zarr.File(local_store, "w", compressor="zstd") as file:
        file["x"] = np.arange(100)
    keys = keys_of(local_store)
    (chunk,) = (key for key in keys if key.startswith("x/c"))
    keys[chunk] = b"damaged"
    with h5zarr.File(local_store) as file, pytest.raises(OSError, match="/x.*chunk"):
        h5zarr.oindex(file["x"])[[5, 1]]
