"""Writes that cannot be stored fill the shared cache, and cost no other array or store."""

import h5py
import numpy as np
import pytest
from harness import assert_is_store, run_python, run_python_unprivileged
from s3_server import refuse
from stores import beside, keys_of, read_group

ROWS, COLUMNS = 64, 8192  # a row is a chunk of 64 KiB, so the cache holds a quarter of them
CONNECTOR = "zarr cache=1M"
VALUES = np.arange(ROWS * COLUMNS, dtype="f8").reshape(ROWS, COLUMNS)

# Fills the cache from /failing of the first store, then uses /healthy of the second.
PROGRAM = f"""
import h5py, numpy as np, os, sys
first = h5py.File(sys.argv[1], "r+")
second = h5py.File(sys.argv[2], "r+")
failing, healthy = first["failing"], second["healthy"]
values = np.arange({ROWS * COLUMNS}, dtype="f8").reshape(healthy.shape)
for row in range({ROWS // 2}):
    try:
        failing[row, :10] = -1
    except OSError as error:
        print("refused:", error)
        break
for row in range({ROWS}):
    for half in np.s_[:100], np.s_[100:]:
        healthy[row, half] = values[row, half]
assert (healthy[...] == values).all()
if sys.argv[3] == "all":
    failing[{ROWS // 2}:, :10] = -1
for file in second, first:
    try:
        file.flush()
    except (OSError, RuntimeError) as error:
        print("not flushed:", error)
sys.stdout.flush()
os._exit(0)
"""


def create(store):
    with h5py.File(store, "w") as file:
        for name in "failing", "healthy":
            file.create_dataset(name, data=np.ones_like(VALUES), chunks=(1, COLUMNS))
    return str(store)


def stored(store, name):
    assert_is_store(store)
    return read_group(store)[name]


def assert_names(output, cause):
    refusal, *flushes = output.splitlines()
    assert refusal.startswith("refused:") and cause in refusal
    assert flushes
    for line in flushes:
        assert "more were not stored" in line and cause in line


@pytest.fixture(params=["another store", "the same store"])
def is_shared(request):
    return request.param == "the same store"


def create_pair(store, is_shared):
    return create(store), str(store) if is_shared else create(beside(store, "b"))


@pytest.mark.parametrize("status, code", [(503, "ServiceUnavailable"), (403, "AccessDenied")])
def test_failing_server_costs_no_local_store(s3, s3_store, local_store, status, code):
    run_python(
        "import h5py, sys\n"
        "with h5py.File(sys.argv[1], 'w') as file:\n"
        f"    file.create_dataset('failing', {VALUES.shape}, 'f8', chunks={(1, COLUMNS)})",
        s3_store,
    )
    local = create(local_store)
    s3.inject(refuse(status, code), "^PUT ", times=None)
    once = {"AWS_MAX_ATTEMPTS": "1"}
    output = run_python(PROGRAM, s3_store, local, "some", connector=CONNECTOR, env=once).stdout
    assert_names(output, code)
    assert output.count("not flushed") == 1
    np.testing.assert_array_equal(stored(local, "healthy")[...], VALUES)


def test_unwritable_directory_costs_no_other_array(is_shared, tmp_path):
    stores = create_pair(tmp_path / "a.zarr", is_shared)
    folders = [path for path in (tmp_path / "a.zarr/failing").rglob("*") if path.is_dir()]
    for folder in folders:
        folder.chmod(0o555)
    output = run_python_unprivileged(PROGRAM, *stores, "some", connector=CONNECTOR).stdout
    for folder in folders:
        folder.chmod(0o755)
    assert_names(output, "Permission denied")
    np.testing.assert_array_equal(stored(stores[1], "healthy")[...], VALUES)
    assert (stored(stores[0], "failing")[...] == 1).all()


def test_damaged_chunks_cost_no_other_chunk(is_shared, local_store):
    stores, keys = create_pair(local_store, is_shared), keys_of(local_store)
    damaged = [f"failing/c/{row}/0" for row in range(ROWS // 2)]
    for chunk in damaged:
        keys[chunk] = b"damaged"
    output = run_python(PROGRAM, *stores, "all", connector=CONNECTOR).stdout
    assert_names(output, "it has 7 bytes")
    np.testing.assert_array_equal(stored(stores[1], "healthy")[...], VALUES)
    assert (stored(stores[0], "failing")[ROWS // 2 :, :11] == [-1] * 10 + [1]).all()
    assert {keys[chunk] for chunk in damaged} == {b"damaged"}
