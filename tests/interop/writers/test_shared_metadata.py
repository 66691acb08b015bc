"""Writers in different processes that change the same documents."""

import h5py
import pytest
import zarr
from harness import run_python
from hierarchy import zarr_paths
from stores import read_group, writable

pytestmark = pytest.mark.usefixtures("no_file_locking")


def other_writer(store, code):
    run_python(f"import h5py, sys\nwith h5py.File(sys.argv[1], 'r+') as file:\n {code}", store)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_writer_that_flushes_later_keeps_what_another_wrote(store, zarr_format):
    root = zarr.open_group(writable(store), mode="w", zarr_format=zarr_format)
    root.create_array("x", shape=(2,), dtype="f8")
    zarr.consolidate_metadata(writable(store))
    with h5py.File(store, "r+") as file:
        file.attrs["ours"] = file["x"].attrs["ours"] = 1
        file["x"].resize((5,))
        file["soft_ours"] = h5py.SoftLink("x")
        file.create_dataset("g/ours", (1,), "i4")
        other_writer(
            store,
            "file.attrs['theirs'] = file['x'].attrs['theirs'] = 2; file['x'].resize((9,));"
            "file['soft_theirs'] = h5py.SoftLink('x'); file['g/theirs'] = [3]",
        )
    assert zarr_paths(store) == ["_hdf5", "g", "g/ours", "g/theirs", "x"]
    with h5py.File(store) as file:
        assert dict(file.attrs) == dict(file["x"].attrs) == {"ours": 1, "theirs": 2}
        assert file["soft_ours"].shape == file["soft_theirs"].shape == (9,)
        assert file["g/theirs"][0] == 3


def test_a_second_array_of_one_name_is_refused_and_its_waiting_chunks_dropped(store):
    h5py.File(store, "w").close()
    refusal = pytest.raises(Exception, match="another program has created")
    with refusal, h5py.File(store, "r+") as file:
        file.create_dataset("x", (2,), "i8")[0] = 7
        file["g/y"] = [2]
        other_writer(store, "file['x'] = [1.5]")
    assert zarr_paths(store) == ["g", "g/y", "x"]
    assert read_group(store)["x"][0] == 1.5


def test_a_refresh_shows_another_writers_rows_and_links(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("x", data=[1], maxshape=(None,))
    with h5py.File(store, "r", swmr=True) as file:
        x = file["x"]
        assert (list(file), x[0]) == (["x"], 1)
        other_writer(store, "file['x'].resize((2,)); file['x'][1] = 7; file['y'] = [0]")
        x.refresh()
        assert list(x[:]) == [1, 7]


def test_a_forked_child_leaves_its_parents_waiting_changes_alone(store):
    run_python(
        """
import h5py, os, sys, zarr
file = h5py.File(sys.argv[1], "w")
file["waiting"] = [1]
if os.fork() == 0:
    file.close()
    with h5py.File(sys.argv[1], "r+") as own:
        own["child"] = [2]
    os._exit(0)
assert os.wait()[1] == 0
os._exit(0)
""",
        store,
    )
    with h5py.File(store) as file:
        assert list(file) == ["child"]


def test_reading_changes_no_file(local_store, tmp_path):
    def contents():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

    root = zarr.open_group(writable(local_store), mode="w")
    root.create_array("x", shape=(2,), dtype="f8", dimension_names=["time"])
    zarr.consolidate_metadata(writable(local_store))
    before = contents()
    for mode in ["r", "r+"]:
        with h5py.File(local_store, mode) as file:
            file.visititems(lambda name, item: dict(item.attrs) and None)
    assert contents() == before


@pytest.mark.parametrize("others", [0, 100])
def test_a_writer_renews_local_consolidated_metadata_that_it_finds_stale(local_store, others):
    with h5py.File(local_store, "w") as file:
        for number in range(others + 1):
            file.create_dataset(f"x{number}", (2,), "i4")
    zarr.open_array(writable(local_store), path="x0", mode="r+").resize((5,))
    with h5py.File(local_store, "r+") as file:
        file["y"] = file["x0"][:]
    assert read_group(local_store)["x0"].shape == (5,)


def test_hard_links_that_two_writers_made_at_once_each_keep_the_object(store):
    with h5py.File(store, "w") as file:
        file["x"] = [4]
    with h5py.File(store, "r+") as file:
        file["ours"] = file["x"]
        other_writer(store, "file['theirs'] = file['x']")
    with h5py.File(store, "r+") as file:
        del file["ours"], file["x"]
    assert read_group(store)["theirs"][0] == 4
