"""What writing costs, in bytes and in memory."""

import ctypes
import gzip
import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from harness import PLUGIN, assert_is_store, run_python, store_file
from stores import is_one_file, is_remote, keys_of, read_array

MIB = 1 << 20


def bytes_written():
    """By this process, to any store."""
    stats = (ctypes.c_uint64 * 6)()
    assert ctypes.CDLL(str(PLUGIN)).H5zarr_get_stats(stats, ctypes.sizeof(stats)) == 0
    return stats[3]


def test_scattered_rows_of_a_new_dataset_cost_about_their_own_bytes(local_store):
    expected = np.zeros((16000, 1000), "f4")
    rows = np.random.default_rng(0).permutation(len(expected))[:100]
    with store_file(local_store, "w", "cache=8M") as file:
        # Its bytes must not show through the holes.
        file["old"] = np.ones(4 * MIB, "u1")
        file.flush()
        del file["old"]
        before = bytes_written()
        dataset = file.create_dataset("x", expected.shape, "f4")
        for row in rows:
            dataset[row] = expected[row] = row + 1
        assert np.array_equal(dataset[sorted(rows)], expected[sorted(rows)])
    assert bytes_written() - before < 5 * expected[rows].nbytes
    assert np.array_equal(read_array(local_store, "x"), expected)
    assert not is_one_file(local_store) or zipfile.ZipFile(local_store).testzip() is None


def test_a_chunk_that_is_filled_between_flushes_costs_only_what_it_holds(local_store):
    def written():
        return int(Path("/proc/self/io").read_text().partition("wchar:")[2].split()[0])

    expected, before = np.zeros((1000, 1000), "i4"), written()
    with h5py.File(local_store, "w") as file:
        dataset = file.create_dataset("x", expected.shape, "i4", chunks=expected.shape)
        for row in [0, 500, 1, 999, 501, 250]:
            dataset[row] = expected[row] = row + 1
            file.flush()
    assert written() - before < expected.nbytes / 4
    assert np.array_equal(read_array(local_store, "x"), expected)


@pytest.mark.parametrize("layout", [{}, {"fillvalue": -1}, {"compression": 1}])
def test_steps_across_more_chunks_than_the_cache_holds_store_each_once(store, layout):
    steps = np.random.default_rng(0).integers(100, size=(8, 256, 256), dtype="i4")
    before = bytes_written()
    with store_file(store, "w", "cache=8M") as file:
        dataset = file.create_dataset("x", (64, 256, 256), "i4", chunks=(64, 64, 64), **layout)
        for at, step in enumerate(steps):
            dataset[at] = step
    chunks = [value for key, value in keys_of(store).items() if key.startswith("x/c")]
    assert bytes_written() - before < sum(map(len, chunks)) + MIB // 16
    assert np.array_equal(read_array(store, "x")[:8], steps)
    assert (read_array(store, "x")[8:] == layout.get("fillvalue", 0)).all()


@pytest.mark.parametrize("options", ["cache=0", "cache=300K", "cache=1M chunks=shard", ""])
def test_small_writes_and_reads_in_any_order_give_numpys_values(local_store, options):
    random = np.random.default_rng(1)
    expected = np.zeros((500, 700), ">i4")

    def some(length):
        start = random.integers(length)
        return slice(start, start + random.choice([1, 3, 40, 300]), random.choice([1, 1, 7]))

    with store_file(local_store, "w", options) as file:
        dataset = file.create_dataset("x", expected.shape, ">i4", chunks=(190, 210))
        for turn in range(120):
            where = some(500), some(700)
            if turn % 10 == 3:
                where = random.random(expected.shape) < 1e-4
            if turn % 7 == 0:
                assert np.array_equal(dataset[where], expected[where])
            else:
                dataset[where] = expected[where] = random.integers(99, size=expected[where].shape)
            if turn % 50 == 49:
                file.flush()
    assert np.array_equal(read_array(local_store, "x"), expected)


def test_changing_an_element_of_a_contiguous_dataset_rewrites_little(local_store):
    with h5py.File(local_store, "w") as file:
        file["x"] = np.ones((2000, 2000), "f4")
    before = bytes_written()
    with h5py.File(local_store, "r+") as file:
        file["x"][1000, 7] = 2
    assert bytes_written() - before < (MIB / 3 if is_one_file(local_store) else MIB)
    assert read_array(local_store, "x")[1000, 6:9].tolist() == [1, 2, 1]


BLOB = np.arange(100_000).astype("u1")


@pytest.mark.parametrize(
    "layout", [{}, {"chunks": (1,)}, {"chunks": (1024,)}, {"maxshape": (None,)}]
)
@pytest.mark.parametrize("dtype", [h5py.vlen_dtype("u1"), h5py.string_dtype()])
def test_large_elements_of_variable_length_get_chunks_of_few(store, dtype, layout):
    value = "x" * len(BLOB) if h5py.check_string_dtype(dtype) else BLOB
    with h5py.File(store, "w") as file:
        dataset = file.create_dataset("x", (8000,), dtype, **layout)
        asked = dataset.chunks
        dataset[7000] = value
    assert read_array(store, "x").chunks[0] * len(BLOB) <= 4 * MIB
    with h5py.File(store) as file:
        assert file["x"].chunks == asked
        assert [len(item) for item in file["x"][6999:7002]] == [0, len(BLOB), 0]


def test_elements_of_unknown_size_get_modest_chunks_and_seen_ones_large(local_store):
    with h5py.File(local_store, "w") as file:
        file.create_dataset("unseen", (100_000,), h5py.vlen_dtype("u1"))
        file.create_dataset("log", (0,), h5py.vlen_dtype("u1"), maxshape=(None,))
        small = file.create_dataset("small", (5000,), h5py.vlen_dtype("u1"), chunks=(1000,))
        small[0] = [1, 2]
        record = [("name", h5py.string_dtype()), ("image", "u1", MIB)]
        file.create_dataset("records", (100,), record)
        file["seen"] = np.array([b"abc"] * 100_000, h5py.string_dtype())
    assert read_array(local_store, "unseen").chunks[0] <= 32
    assert read_array(local_store, "log").chunks[0] <= 32
    assert read_array(local_store, "small").chunks[0] == 1000
    assert read_array(local_store, "records").chunks[0] <= 4
    assert read_array(local_store, "seen").chunks[0] > 4096


@pytest.mark.parametrize(
    "options, at_once", [("", False), ("", True), ("format=2", True), ("chunks=shard", False)]
)
def test_elements_far_larger_than_the_first_get_smaller_chunks(store, options, at_once):
    expected = np.full((70, 30), b"", object)
    expected[:68, ::7] = [[b"%d" % (row * column) for column in range(5)] for row in range(68)]
    expected[69] = [bytes([65 + column]) * 700_000 for column in range(30)]
    with store_file(store, "w", options) as file:
        dataset = file.create_dataset("x", expected.shape, h5py.string_dtype())
        dataset[:68, ::7] = expected[:68, ::7]
        for where in [slice(None)] if at_once else range(30):
            dataset[69, where] = expected[69, where]
        assert dataset[...].tolist() == expected.tolist()
    stored = read_array(store, "x")
    assert np.prod(stored.chunks) * 700_000 <= 4 * MIB
    assert stored[67:, 28].tolist() == ["268", "", "]" * 700_000]


def test_one_large_element_does_not_get_the_others_a_chunk_each(local_store):
    with h5py.File(local_store, "w") as file:
        dataset = file.create_dataset("x", (5000,), h5py.string_dtype())
        for at in range(10):
            dataset[at] = "a" * (20 * MIB if at == 3 else 5)
    assert read_array(local_store, "x").chunks[0] > 1000


PEAK = """
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) >> 10
"""
MANY_LARGE_ELEMENTS = """
import h5py, numpy as np, sys
kind = np.dtype([("step", "i8"), ("image", "f4", (1024, 512))])
record = np.ones((), kind)
blob, ragged = np.ones(500_000, "u1"), h5py.vlen_dtype("u1")
before = peak()
with h5py.File(sys.argv[1], "w") as file:
    for name, dtype, value, count in ("a", ragged, blob, 400), ("b", kind, record, 100):
        dataset = file.create_dataset(name, (count,), dtype)
        for at in range(count):
            dataset[at] = value
with h5py.File(sys.argv[1]) as file:
    assert all(len(file["a"][at]) == len(blob) for at in range(400))
    assert all(file["b"][at]["step"] == 1 for at in range(100))
print(peak() - before)
"""
SANITIZED = b"__asan" in PLUGIN.read_bytes() or b"__tsan" in PLUGIN.read_bytes()


@pytest.mark.only_if(not SANITIZED)
def test_large_elements_take_only_the_cache_and_a_window(local_store):
    result = run_python(
        PEAK + MANY_LARGE_ELEMENTS, local_store, connector="zarr cache=16M threads=8"
    )
    assert int(result.stdout) < 16 + 128


UNFORESEEN_ELEMENTS = """
import h5py, numpy as np, sys
blob, before = np.ones(2_000_000, "u1"), peak()
with h5py.File(sys.argv[1], "w") as file:
    dataset = file.create_dataset("x", (64,), h5py.vlen_dtype("u1"))
    file.flush()
    for at in range(64):
        dataset[at] = blob
print(peak() - before)
"""


@pytest.mark.only_if(not SANITIZED)
def test_a_chunk_of_unforeseen_size_is_in_memory_only_twice(local_store):
    result = run_python(PEAK + UNFORESEEN_ELEMENTS, local_store, connector="zarr cache=32M")
    assert int(result.stdout) < 32 + 128
    with h5py.File(local_store) as file:
        assert file["x"][31].sum() == file["x"][32].sum() == 2_000_000


WRITE_LARGE_CHUNKS = """
import h5py, sys
before = peak()
with h5py.File(sys.argv[1], "w") as file:
    dataset = file.create_dataset("x", (128,), h5py.string_dtype(), chunks=(64,))
    for at in [*range(64), *range(67, 120)]:
        dataset[at] = b"%06d" % at * 180_000 * (at % 50 != 7)
print(peak() - before)
"""


@pytest.mark.only_if(not SANITIZED)
def test_large_elements_are_stored_from_the_cache_with_no_copy(store):
    result = run_python(PEAK + WRITE_LARGE_CHUNKS, store, connector="zarr chunks=exact cache=70M")
    assert is_remote(store) or int(result.stdout) < 70 + 32
    expected = [f"{at:06}" * 180_000 * (at not in (7, 57, 64, 65, 66)) for at in range(6, 69)]
    assert read_array(store, "x")[6:69].tolist() == expected


READ_UNFORESEEN = """
import h5py, sys
before = peak()
with h5py.File(sys.argv[1]) as file:
    assert file["x"][0] == b""
    assert file["x"][201::20].tolist() == [b"%06d" % at * 150_000 for at in range(201, 400, 20)]
print(peak() - before)
"""


@pytest.mark.only_if(not SANITIZED)
@pytest.mark.parametrize("layout", [{"chunks": (200,)}, {"chunks": (10,), "compression": "lzf"}])
def test_reading_chunks_of_unforeseen_size_takes_only_the_cache_and_a_window(tmp_path, layout):
    store = tmp_path / "a.zip"
    with store_file(store, "w", "chunks=exact") as file:
        dataset = file.create_dataset("x", (400,), h5py.string_dtype(), **layout)
        dataset[:200] = ""
        for at in range(200, 400):
            dataset[at] = b"%06d" % at * 150_000
    result = run_python(PEAK + READ_UNFORESEEN, store, connector="zarr cache=16M threads=2")
    assert int(result.stdout) < 16 + 128
    assert_is_store(store)


def test_a_chunk_that_outgrows_the_last_is_asked_for_again(store):
    values = [b"a", b"b" * 9 * MIB, b"c", b"d" * 30 * MIB]
    with store_file(store, "w", "chunks=exact") as file:
        file.create_dataset("x", data=np.array(values, h5py.string_dtype()), chunks=(1,))
    with h5py.File(store) as file:
        assert file["x"][...].tolist() == values
    assert read_array(store, "x").chunks == (1,)


@pytest.mark.only_if(not SANITIZED)
def test_check_takes_only_the_cache_and_a_window_with_many_threads(tmp_path):
    store, size = tmp_path / "a.zarr", 32 * MIB
    layout = {"shape": (12, size), "chunks": (1, size), "compressors": zarr.codecs.GzipCodec()}
    zarr.create_group(store).create_array("a", dtype="u1", **layout)
    chunk = gzip.compress(bytes(size), 1)
    for row in range(12):
        keys_of(store)[f"a/c/{row}/0"] = chunk
    code = """
import json, resource, subprocess, sys
said = subprocess.check_output(["h5zarr", "check", sys.argv[1]], text=True)
print(json.dumps([said, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10]))
"""
    said, peak = json.loads(run_python(code, store, connector="zarr cache=32M threads=16").stdout)
    assert "12 chunks decoded" in said and peak < 32 + 128
