"""What a data loader's reads of variable-length elements cost, from more than the cache holds."""

import pytest
from harness import PLUGIN, assert_is_store, run_python
from stores import keys_of

SAMPLES = """
import ctypes, sys, h5py, numpy as np
def sample(number):
    return bytes([65 + number % 26]) * (number % 7 * (5 if number // 50 % 2 else 1500))
def as_bytes(value):
    return value if isinstance(value, bytes) else value.tobytes()
def bytes_read():
    stats = (ctypes.c_uint64 * 6)()
    ctypes.CDLL(sys.argv[2]).H5zarr_get_stats(stats, ctypes.c_size_t(48))
    return stats[2]
"""

WRITE = """
is_text = sys.argv[3] == "text"
with h5py.File(sys.argv[1], "w") as file:
    dtype = h5py.string_dtype() if is_text else h5py.vlen_dtype("u1")
    array = file.create_dataset("a", (4200,), dtype, chunks=(200,))
    for number in range(4000):
        array[number] = sample(number) if is_text else np.frombuffer(sample(number), "u1")
"""

READ = """
random = np.random.default_rng(1)
array = h5py.File(sys.argv[1])["a"]
for number in random.permutation(4000)[:50]:
    assert as_bytes(array[number]) == sample(number)
before = bytes_read()
for number in random.permutation(4000)[:300]:
    assert as_bytes(array[number]) == sample(number)
print((bytes_read() - before) // 300)
numbers = np.sort(random.permutation(4200)[:100]).tolist()
assert [*map(as_bytes, array[numbers])] == [sample(n) if n < 4000 else b"" for n in numbers]
"""


def write_samples(store, kind):
    run_python(SAMPLES + WRITE, store, PLUGIN, kind, connector="zarr chunks=exact")
    assert_is_store(store)


@pytest.mark.parametrize("kind", ["text", "sequences"])
def test_a_shuffled_element_costs_a_small_part_of_its_chunk(local_store, kind):
    write_samples(local_store, kind)
    result = run_python(SAMPLES + READ, local_store, PLUGIN, connector="zarr cache=2M")
    assert int(result.stdout) < len(keys_of(local_store)["a/c/3"]) // 8


def test_a_chunk_that_is_cut_short_fails_a_shuffled_read_of_what_is_missing(local_store):
    write_samples(local_store, "text")
    keys = keys_of(local_store)
    keys["a/c/7"] = keys["a/c/7"][:100_000]
    script = """
array = h5py.File(sys.argv[1])["a"]
for number in (3900, 10, 2500, 700, 3300, 1999, 2900, 300):
    assert array[number] == sample(number)
array[1540]
"""
    result = run_python(SAMPLES + script, local_store, connector="zarr cache=2M", check=False)
    assert "OSError" in result.stderr
    assert "chunk a/c/7" in result.stderr
