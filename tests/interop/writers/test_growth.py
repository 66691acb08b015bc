"""What lies beyond a dataset's stored shape: leftovers are cleared, and live writers' rows stay."""

import h5py
import numpy as np
import pytest
import zarr
from harness import run_python, store_file
from peer import Peer, PeerError
from stores import read_array, writable

pytestmark = [
    pytest.mark.usefixtures("no_file_locking"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

WIDTH = 40000  # so that a chunk of one row is stored at once
LAYOUTS = {
    "rows": ("cache=0", 1),
    "shared_chunk": ("cache=0 compressor=zstd", 8),
    "shards": ("cache=0 chunks=shard", 1),
}
OPEN = 'f = h5py.File(name, "r+"); x = f["x"]; '


@pytest.fixture(params=LAYOUTS)
def series(request, store):
    """A store whose dataset has one row of ones, and a way to start a peer that stores early."""
    options, rows = LAYOUTS[request.param]
    with store_file(store, "w", options.removeprefix("cache=0")) as file:
        file.create_dataset(
            "x",
            data=np.ones((1, WIDTH)),
            maxshape=(None, WIDTH),
            chunks=(rows, WIDTH),
            fillvalue=-1,
        )
    with Peer(f"zarr {options}") as peer:
        yield peer


def first_column(store):
    values = read_array(store, "x")[:]
    assert (values == values[:, :1]).all()
    return values[:, 0].tolist()


@pytest.mark.parametrize("then", ["write", "read", "nothing"])
def test_rows_of_a_killed_program_read_as_fill_after_growth(store, series, then):
    series(OPEN + "x.resize(5, 0); x[1:] = 666; x[0, 0] = 1", name=store)
    series.kill()
    with h5py.File(store, "r+") as file:
        dataset = file["x"]
        assert dataset[0, 0] == 1
        dataset.resize(4, axis=0)
        if then == "write":
            dataset[2] = 2
        if then == "read":
            assert (dataset[1:] == -1).all()
    assert first_column(store) == [1, -1, 2 if then == "write" else -1, -1]
    with h5py.File(store, "r+") as file:
        file["x"].resize(6, axis=0)
    assert first_column(store)[4:] == [-1, -1]


@pytest.mark.parametrize("values", [np.arange(1, 25).reshape(4, 6), np.full((4, 6), "word", "O")])
def test_values_that_zarr_python_cut_off_read_as_fill_after_growth(store, values):
    dtype = h5py.string_dtype() if values.dtype == object else values.dtype
    with h5py.File(store, "w") as file:
        file.create_dataset("x", data=values, dtype=dtype, maxshape=(None, None), chunks=(3, 4))
    zarr.open_array(writable(store), path="x", mode="r+").resize((2, 3))
    with h5py.File(store, "r+") as file:
        file["x"].resize((4, 6))
        file["x"][3, 0] = values[0, 0]
    expected = np.full((4, 6), "" if values.dtype == object else 0, values.dtype)
    expected[:2, :3], expected[3, 0] = values[:2, :3], values[0, 0]
    assert read_array(store, "x")[:].tolist() == expected.tolist()


@pytest.mark.parametrize("other_has_closed", [True, False])
def test_of_two_that_append_one_row_the_second_is_refused(store, series, other_has_closed):
    file = h5py.File(store, "r+")
    dataset = file["x"]
    series(OPEN + "x.resize(2, 0); x[1] = 2" + "; f.close()" * other_has_closed, name=store)
    dataset.resize(2, axis=0)
    with pytest.raises((OSError, RuntimeError), match="added the same elements"), file:
        dataset[1] = 3
    series("f.close()")
    assert first_column(store) == [1, 2]


@pytest.mark.parametrize("other_has_closed", [True, False])
def test_writers_that_fill_different_rows_all_succeed(store, series, other_has_closed):
    with h5py.File(store, "r+") as file:
        dataset = file["x"]
        series(OPEN + "x.resize(3, 0); x[2] = 3" + "; f.close()" * other_has_closed, name=store)
        dataset.resize(5, axis=0)
        dataset[1], dataset[4] = 2, 5
    series("f.close()")
    assert first_column(store) == [1, 2, 3, -1, 5]


def test_a_writer_may_overwrite_the_rows_that_it_has_not_flushed(store, series):
    series(OPEN + "x.resize(3, 0); x[1:] = 9; x[1] = 2; x.resize(4, 0); x[2:] = 3", name=store)
    assert series("result = x[:, 0].tolist(); f.close()") == [1, 2, 3, 3]
    assert first_column(store) == [1, 2, 3, 3]


def test_writers_that_grow_a_table_may_fill_different_fields(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("x", (0,), "i4,i4", maxshape=(None,), chunks=(100,))
    with Peer() as peer:
        peer(OPEN + "x.resize((2,))", name=store)
        with h5py.File(store, "r+") as file:
            file["x"].resize((2,))
            file["x"]["f0"] = [1, 2]
        peer('x["f1"] = [3, 4]; f.flush()')
        assert read_array(store, "x")[:].tolist() == [(1, 3), (2, 4)]
        with h5py.File(store, "r+") as file:
            file["x"].resize((3,))
            file["x"][2] = (5, 6)
        with pytest.raises(PeerError, match="added the same elements"):
            peer('x.resize((3,)); x[2, "f1"] = 7; f.close()')
    assert read_array(store, "x")[2].tolist() == (5, 6)


FORKED = """
import h5py, numpy as np, os, sys
file = h5py.File(sys.argv[1], "w")
big = file.create_dataset("big", data=np.ones((16, 1 << 15)), chunks=(1, 1 << 15), compression=1)
old = file.create_dataset("old", data=np.full(1000, 1))
file.flush()
old[10] = 7
new = file.create_dataset("new", (1000,), "i8")
new[10] = 7
if os.fork() == 0:
    for row in range(16):
        big[row, :10], big[row, 10:20]
    print(old[9:12].tolist(), new[9:12].tolist(), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_keeps_what_its_parent_had_not_flushed(store):
    result = run_python(FORKED, store, connector="zarr cache=1M")
    assert result.stdout.strip() == "[1, 7, 1] [0, 7, 0]"
    assert read_array(store, "new")[10] == 7


def test_a_refused_appender_can_open_the_file_again_and_append(store, series):
    file = h5py.File(store, "r+")
    dataset = file["x"]
    series(OPEN + "x.resize(2, 0); x[1] = 2; f.close()", name=store)
    dataset.resize(2, axis=0)
    with pytest.raises((OSError, RuntimeError), match="added the same elements"), file:
        dataset[1] = 3
    with h5py.File(store, "r+") as again:
        again["x"].resize(len(again["x"]) + 1, axis=0)
        again["x"][-1] = 3
    assert first_column(store) == [1, 2, 3]
