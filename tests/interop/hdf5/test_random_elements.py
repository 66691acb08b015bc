"""Random writes, direct chunks, resizes and reads beside NumPy, on chunks that are large enough to
be logged, stored with holes, bundled and read in part."""

import os
import warnings
import zipfile
import zlib

import numpy as np
import pytest
from harness import store_file
from stores import is_one_file, is_remote, read_array

SEEDS = range(int(os.environ.get("VOL_ZARR_TEST_SEEDS", "5")))
DEFLATE = {"compression": 1}


class Trial:
    def __init__(self, store, seed):
        self.store, self.random = store, np.random.default_rng(seed)
        self.options = self.pick("", "cache=0", "cache=64K", "cache=1M", "cache=3M", "cache=1M")
        self.options += self.pick("", "", "", " chunks=shard", " format=2")
        self.options += self.pick("", " threads=1", " threads=4")
        self.dtype = np.dtype(self.pick("u1", ">i2", "<f4", ">f8", "<i4", "<i2,u1"))
        fill = self.pick(0, 0, 7, np.nan if self.dtype.kind == "f" else 0)
        self.fill = np.array(fill).astype(self.dtype)
        self.filters = self.pick({}, {}, {}, DEFLATE, DEFLATE, DEFLATE | {"shuffle": True})
        rows, columns = self.pick((300, 500), (150, 1000), (1100, 130), (40, 300))
        self.chunks = (rows // self.pick(1, 1, 2), 2 * columns // min(self.dtype.itemsize, 4))
        self.expected = np.full(self.some_shape(), self.fill, self.dtype)
        self.file = store_file(store, "w", self.options)
        # Its space is used again, and its bytes must not show.
        self.file["old"] = np.full(1 << 20, 255, "u1")
        self.file.flush()
        del self.file["old"]
        layout = {"chunks": self.chunks, "maxshape": (None, None), "fillvalue": self.fill}
        self.dataset = self.file.create_dataset(
            "x", self.expected.shape, self.dtype, **layout, **self.filters
        )

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some_shape(self):
        return tuple(int(length * self.random.uniform(0.9, 3)) for length in self.chunks)

    def some_slice(self, length):
        start = self.pick(0, *self.random.integers(length, size=3))
        return slice(start, start + self.pick(1, 1, 3, 40, length), self.pick(1, 1, 1, 2, 37))

    def some_selection(self):
        rows, columns = self.expected.shape
        kind = self.random.integers(8)
        if kind == 0:
            mask = np.zeros((rows, columns), bool)
            mask.flat[self.random.integers(mask.size, size=self.pick(1, 50, 3000))] = True
            return mask
        if kind == 1:
            return np.unique(self.random.integers(rows, size=9)), self.some_slice(columns)
        if kind == 2:
            return self.random.integers(rows)
        return self.some_slice(rows), self.some_slice(columns)

    def some_chunk(self):
        """Its offset and its box, or None if no chunk lies wholly inside."""
        counts = np.array(self.expected.shape) // self.chunks
        if not counts.all():
            return None
        offset = tuple(map(int, self.random.integers(counts) * self.chunks))
        return offset, tuple(slice(at, at + n) for at, n in zip(offset, self.chunks, strict=True))

    def write(self, where=None):
        where = self.some_selection() if where is None else where
        values = self.random.integers(self.pick(1, 99, 99), size=self.expected[where].shape)
        if not self.dtype.names:
            self.dataset[where] = self.expected[where] = values.astype(self.pick(self.dtype, "i2"))
        elif isinstance(where, tuple) and self.pick(False, True):
            self.dataset[*where, "f1"] = self.expected["f1"][where] = values.astype("u1")
        else:
            self.dataset[where] = self.expected[where] = values.astype(self.dtype)

    def write_whole_chunk(self):
        if chunk := self.some_chunk():
            self.write(chunk[1])

    def read(self):
        where = self.some_selection()
        np.testing.assert_array_equal(self.dataset[where], self.expected[where])

    def read_shuffled_rows(self):
        view = self.dataset.astype(self.pick(self.dtype, self.dtype if self.dtype.names else "f8"))
        for row in self.random.integers(len(self.expected), size=12):
            where = row, self.some_slice(self.expected.shape[1])
            np.testing.assert_array_equal(view[where], self.expected[where])

    def filtered(self, values):
        planes = self.dtype.itemsize if self.filters.get("shuffle") else 1
        return np.ascontiguousarray(values).view("u1").reshape(-1, planes).T.tobytes()

    def write_direct(self):
        if chunk := self.some_chunk():
            self.expected[chunk[1]] = self.random.integers(3, size=self.chunks)
            given = self.filtered(self.expected[chunk[1]])
            given = zlib.compress(given, 1) if self.filters else given
            self.dataset.id.write_direct_chunk(chunk[0], given)

    def read_direct(self):
        chunk = self.some_chunk()
        if chunk and self.dataset.id.get_chunk_info_by_coord(chunk[0]).size:
            given = self.dataset.id.read_direct_chunk(chunk[0])[1]
            given = zlib.decompress(given) if self.filters else given
            assert given == self.filtered(self.expected[chunk[1]])

    def resize(self):
        old, self.expected = self.expected, np.full(self.some_shape(), self.fill, self.dtype)
        kept = tuple(map(slice, np.minimum(old.shape, self.expected.shape)))
        self.expected[kept] = old[kept]
        self.dataset.resize(self.expected.shape)

    def flush(self):
        self.file.flush()

    def reopen(self):
        self.file.close()
        self.file = store_file(self.store, "r+", self.options)
        self.dataset = self.file["x"]

    def step(self):
        often = [self.write] * 8 + [self.read] * 3 + [self.write_direct] * 3
        seldom = [self.write_whole_chunk, self.read_shuffled_rows, self.read_direct]
        self.pick(*often, *seldom, self.resize, self.flush, self.reopen)()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations_on_large_chunks_give_numpys_values(store, seed):
    trial = Trial(store, [seed, is_one_file(store), is_remote(store)])
    try:
        for _ in range(60):
            trial.step()
        np.testing.assert_array_equal(trial.dataset[...], trial.expected)
    finally:
        trial.file.close()
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(read_array(store, "x")[...], trial.expected)
    assert not is_one_file(store) or zipfile.ZipFile(store).testzip() is None
