"""A dataset that another process changes while it is open here: the right values, or an error."""

import h5py
import numpy as np
import pytest
import zarr
from harness import store_file
from peer import Peer
from stores import is_one_file, read_array, writable

pytestmark = [
    pytest.mark.usefixtures("no_file_locking"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

VALUES = np.arange(1, 40001)
FAILURES = (OSError, RuntimeError)
NEW = 'f.create_dataset("x", data=np.full(40000, 1.5), chunks=(10000,))'
CHANGES = {
    "move": 'f.move("x", "y")',
    "delete": 'del f["x"]',
    "shrink": 'f["x"].resize((10,))',
    "replace": f'del f["x"]; {NEW}',
    "truncate": f'f.close(); f = h5py.File(name, "w"); {NEW}',
}


@pytest.fixture(scope="module")
def peer():
    with Peer(HDF5_USE_FILE_LOCKING="FALSE") as other:
        yield other


def create(store, options=""):
    with store_file(store, "w", options) as file:
        file.create_dataset("x", data=VALUES, chunks=(10000,), maxshape=(None,), fillvalue=-1)


def change(peer, store, how):
    peer(f'f = h5py.File(name, "r+"); {CHANGES[how]}; f.close()', name=store)


@pytest.mark.parametrize("how", CHANGES)
@pytest.mark.parametrize("options", ["", "compressor=zstd"])
def test_a_reader_gets_an_error_and_never_fill_or_other_bytes(store, peer, how, options):
    create(store, options)
    with h5py.File(store) as file:
        dataset = file["x"]
        change(peer, store, how)
        for _ in range(2):
            with pytest.raises(OSError, match="another program has"):
                dataset[-1]


@pytest.mark.parametrize("how", ["shrink", "replace", "truncate"])
def test_a_shard_that_changes_in_the_second_of_the_open_is_checked(s3, s3_store, how):
    def in_one_second(request, forward):
        answer = forward(request)
        answer.headers["last-modified"] = answer.headers["date"] = "Mon, 01 Jan 2024 00:00:00 GMT"
        return answer

    create(s3_store, "chunks=shard")
    s3.inject(in_one_second, "GET .*", times=None)
    with h5py.File(s3_store) as file, Peer("zarr chunks=shard") as other:
        dataset = file["x"]
        change(other, s3_store, how)
        with pytest.raises(OSError, match="another program has"):
            dataset[-1]


@pytest.mark.parametrize("how", CHANGES)
@pytest.mark.parametrize("part", [np.s_[:10000], np.s_[5]])
def test_a_stale_writer_gets_an_error_and_changes_nothing(store, peer, how, part):
    create(store)
    file = h5py.File(store, "r+")
    dataset = file["x"]
    change(peer, store, how)
    with pytest.raises(FAILURES, match="another program has"), file:
        dataset[part] = 7
    if how != "delete":
        expected = {"move": VALUES, "shrink": VALUES[:10]}.get(how, np.full(40000, 1.5))
        np.testing.assert_array_equal(read_array(store, "y" if how == "move" else "x")[:], expected)


def test_other_changes_to_the_document_disturb_nobody(store, peer):
    create(store)
    with h5py.File(store, "r+") as file:
        dataset = file["x"]
        peer(
            'with h5py.File(name, "r+") as f: f["x"].attrs["a"] = 1; f["x"].resize((50000,))',
            name=store,
        )
        assert dataset[-1] == 40000
        dataset[0] = 7
    array = read_array(store, "x")
    assert (array.shape, array[0], array.attrs["a"]) == ((50000,), 7, 1)


@pytest.mark.parametrize("dtype", ["i8", "f4"])
def test_a_refresh_shows_the_array_that_replaced_it(store, peer, dtype):
    create(store)
    with h5py.File(store) as file:
        dataset = file["x"]
        assert dataset[0] == 1
        new = np.array([5, 6, 7], dtype)
        if is_one_file(store):  # from which zarr-python cannot delete
            peer('with h5py.File(name, "r+") as f: del f["x"]; f["x"] = new', name=store, new=new)
        else:
            zarr.create_array(store, name="x", data=new, overwrite=True)
        dataset.refresh()
        assert file["x"].dtype == dtype and dataset[:].tolist() == [5, 6, 7]


def test_a_refresh_shows_what_zarr_python_appended(store):
    create(store)
    with h5py.File(store) as file:
        dataset = file["x"]
        zarr.open_array(writable(store), path="x", mode="r+").append(np.array([3, 4]))
        dataset.refresh()
        assert dataset[39999:].tolist() == [40000, 3, 4]


def test_a_writer_goes_by_an_arrays_own_document(store):
    create(store)
    zarr.open_array(writable(store), path="x", mode="r+").append(np.array([3, 4]))
    with h5py.File(store, "r+") as file:
        file["x"].resize((len(file["x"]) + 1,))
        file["x"][-1] = 5
    with h5py.File(store) as file:
        assert file["x"][39999:].tolist() == [40000, 3, 4, 5]


def test_a_shrink_that_was_missed_is_not_undone_by_growth(store):
    create(store)
    file = h5py.File(store, "r+")
    dataset = file["x"]
    zarr.open_array(writable(store), path="x", mode="r+").resize((3,))
    with pytest.raises(FAILURES, match="another program has shrunk"), file:
        dataset.resize((40001,))
    assert read_array(store, "x").shape == (3,)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_stale_consolidated_metadata_gives_no_other_array_s_bytes(s3, s3_store, zarr_format):
    def dated(day):
        def reply(request, forward):
            answer = forward(request)
            answer.headers["last-modified"] = f"Mon, 0{day} Jan 2024 00:00:00 GMT"
            return answer

        return reply

    layout = {"name": "x", "compressors": None, "zarr_format": zarr_format, "overwrite": True}
    zarr.create_array(s3_store, data=np.arange(4), **layout)
    zarr.consolidate_metadata(s3_store)
    zarr.create_array(s3_store, data=np.full(4, 1.5), **layout)
    s3.inject(dated(2), "GET .*/x/", 9)
    s3.inject(dated(1), "GET .*", 9)
    with h5py.File(s3_store) as file, pytest.raises(OSError, match="h5zarr consolidate"):
        file["x"][:]
