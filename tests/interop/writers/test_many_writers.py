"""Processes that share a store with no coordination: invariants 6 and 7, readers, and fork."""

import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import h5py
import numpy as np
import pytest
from harness import run_python, store_file
from stores import keys_of, read_group, top_names

WRITERS = 8
FORK = multiprocessing.get_context("fork")
GRID = np.arange(16 * 1024).reshape(16, 1024)
RECORD = np.dtype([(f"f{number}", "<i4") for number in range(WRITERS)])

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def run_together(work, *arguments, count=WRITERS):
    barrier = FORK.Barrier(count, timeout=120)
    children = [FORK.Process(target=work, args=(n, barrier, *arguments)) for n in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * count


def write_share(number, barrier, store, options):
    with store_file(store, "r+", options) as file:
        barrier.wait()
        for rows in (np.s_[:8], np.s_[8:]):
            file["grid"][rows, number::WRITERS] = GRID[rows, number::WRITERS]
            file.flush()
        file["records"][f"f{number}"] = np.arange(300) + number
        file["words"][number::WRITERS] = [f"word {at}" for at in range(number, 40, WRITERS)]
        file["group"].create_dataset(f"own{number}", data=[number] * 3)
        file["group"].attrs[f"by{number}"] = np.int16(number)
        file["grid"].attrs[f"by{number}"] = np.int16(number)


@pytest.mark.parametrize("options", ["", "chunks=shard compressor=zstd sync=on"])
@pytest.mark.usefixtures("no_file_locking")
def test_eight_writers_of_the_same_chunks_and_group_lose_nothing(store, options):
    with store_file(store, "w", options) as file:
        file.create_dataset("grid", GRID.shape, GRID.dtype, chunks=(8, 512))
        file.create_dataset("records", (300,), RECORD)
        file.create_dataset("words", (40,), h5py.string_dtype())
        file.create_group("group")
    run_together(write_share, store, options)

    signed = {f"by{number}": number for number in range(WRITERS)}
    with h5py.File(store) as file:
        for root in (file, read_group(store, use_consolidated=True)):
            np.testing.assert_array_equal(root["grid"][...], GRID)
            assert dict(root["grid"].attrs) == signed
            assert signed.items() <= dict(root["group"].attrs).items()
            for number in range(WRITERS):
                assert root["records"][...][f"f{number}"].tolist() == [*range(number, number + 300)]
                assert root[f"group/own{number}"][...].tolist() == [number] * 3
        assert file["words"].asstr()[...].tolist() == [f"word {at}" for at in range(40)]
        assert {value.dtype.name for value in file["group"].attrs.values()} == {"int16"}
        assert len(file["group"]) == WRITERS

    names = {key.rpartition("/")[2] for key in keys_of(store)}
    assert all(name in ("zarr.json", "c.0", "c.0.0") or name.isdigit() for name in names)


STEPS = 40


def grow_or_follow(number, barrier, store, swmr):
    if number == 0:
        with h5py.File(store, "r+", libver="latest") as file:
            series = file["series"]
            if swmr:
                file.swmr_mode = True
            barrier.wait()  # the reader may open
            barrier.wait()
            for step in range(STEPS):
                series.resize(step + 1, axis=0)
                series[step] = step + 1
                series.flush()
        barrier.wait()
        return
    barrier.wait()
    with h5py.File(store, "r", swmr=swmr) as file:
        series = file["series"]
        barrier.wait()
        writer_has_finished = False
        while not writer_has_finished:
            writer_has_finished = barrier.n_waiting or barrier.broken
            series.refresh()
            assert (np.arange(len(series)) + 1 == series[...].T).all()
        barrier.wait()
        assert len(series) == STEPS


@pytest.mark.parametrize("swmr", [False, True])
def test_reader_never_sees_an_extent_ahead_of_its_data(request, store, swmr):
    if not swmr:
        request.getfixturevalue("no_file_locking")
    with h5py.File(store, "w") as file:
        file.create_dataset("series", (0, 600), "i4", maxshape=(None, 600), chunks=(3, 400))
    run_together(grow_or_follow, store, swmr, count=2)
    assert read_group(store)["series"].shape == (STEPS, 600)


def sum_of_rows(store, start):
    with h5py.File(store) as file:
        return int(file["big"][start::4].sum())


def test_multiprocessing_works_after_the_parent_used_the_workers(store):
    big = np.arange(2**21).reshape(16, -1)
    with h5py.File(store, "w") as file:
        file.create_dataset("big", data=big, chunks=(4, 2**15), compression="gzip")
    expected = [big[start::4].sum() for start in range(4)]
    assert sum_of_rows(store, 0) == expected[0]
    with ProcessPoolExecutor(2, FORK) as pool:
        assert list(pool.map(sum_of_rows, [store] * 4, range(4))) == expected
    assert read_group(store)["big"].shape == big.shape


PENDING_AT_FORK = """
import h5py, os, sys
file = h5py.File(sys.argv[1], "r+")
file["a"][1] = 7
file["a"].attrs["pending"] = 1
file["new"] = [1]
if os.fork() == 0:
    sys.exit(0)
assert os.wait()[1] == 0
os._exit(0)
"""


def test_child_that_exits_does_not_flush_its_parents_writes(store):
    with h5py.File(store, "w") as file:
        file["a"] = [1, 2, 3]
    run_python(PENDING_AT_FORK, store)
    root = read_group(store, use_consolidated=False)
    assert root["a"][...].tolist() == [1, 2, 3]
    assert dict(root["a"].attrs) == {}
    assert "new" not in root


def create_same_names(number, barrier, store, losses):
    with h5py.File(store, "r+") as file:
        # Whole chunks, which are stored at once, and different ones for each writer.
        dataset = file.require_group("group").create_dataset(
            "same", (16, 1024), "i8", chunks=(2, 1024)
        )
        barrier.wait()
        dataset.attrs["by"] = number
        with contextlib.suppress(OSError):  # one file refuses the write as well as the flush
            dataset[number:] = GRID[number:] + number
        file[f"own{number}"] = [number]
        barrier.wait()
        try:
            file.flush()
        except (OSError, RuntimeError) as error:
            assert "/group/same" in str(error) and "another program has created" in str(error)
            losses[number] = 1
            with pytest.raises(OSError, match="could not be stored"):
                dataset[0] = -1
            del file["group/same"]


def test_of_writers_that_create_one_name_one_wins_whole_and_the_rest_are_told(
    local_store, no_file_locking
):
    store = local_store
    h5py.File(store, "w").close()
    losses = FORK.Array("i", WRITERS)
    run_together(create_same_names, store, losses)

    (winner,) = [number for number in range(WRITERS) if not losses[number]]
    expected = GRID + winner
    expected[:winner] = 0
    with h5py.File(store) as file:
        for root in (file, read_group(store, use_consolidated=True)):
            np.testing.assert_array_equal(root["group/same"][...], expected)
            assert root["group/same"].attrs["by"] == winner
    own = {f"own{number}" for number in range(WRITERS)}
    assert top_names(store) == {"zarr.json", "group", *own}
