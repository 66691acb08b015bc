"""A program that creates many datasets has workers commit them before the flush."""

import os
import signal
from contextlib import suppress

import h5py
import numpy as np
import pytest
import zarr
from faults import HDF5_ERRORS, Child
from harness import native_file, run, store_file
from stores import is_one_file, keys_of, read_group, top_names
from survival import hdf5_view, plain, zarr_view

COUNT = 170

pytestmark = pytest.mark.filterwarnings("ignore:Object at", "ignore:.*fork:DeprecationWarning")


def create(file, name, number):
    dataset = file.create_dataset(name, data=np.arange(6) + number, maxshape=(9,))
    dataset.attrs["number"] = number
    return dataset.ref


CHANGES = {
    "overwrite": lambda file, name: file[name].__setitem__(2, -1),
    "label": lambda file, name: file[name].attrs.modify("number", -1),
    "shrink_and_regrow": lambda file, name: [file[name].resize((size,)) for size in (2, 9)],
    "delete": lambda file, name: file.__delitem__(name),
    "recreate": lambda file, name: (file.__delitem__(name), create(file, name, -7)),
    "rename": lambda file, name: file.move(name, f"{name}_moved"),
    "rename_group": lambda file, name: file.move("g", "h"),
    "delete_group": lambda file, name: file.__delitem__("g"),
    "link_and_delete_group": lambda file, name: (
        file.__setitem__("kept", file[name]),
        file.__delitem__("g"),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("victim", [3, 70], ids=["committed", "in_flight"])
def test_dataset_committed_by_a_worker_changes_as_a_native_one(
    local_store, tmp_path, change, victim
):
    with native_file(tmp_path / "n.h5", "w") as native, store_file(local_store, "w") as ours:
        for file in (native, ours):
            references = [create(file, f"g/a{number}", number) for number in range(140)]
            if file is ours:
                assert "g/a3/zarr.json" in keys_of(local_store)
            assert file[references[5]].attrs["number"] == 5
            CHANGES[change](file, f"g/a{victim}")
            create(file, "last", 0)
        expected = plain(hdf5_view(native))
        assert plain(hdf5_view(ours)) == expected
    with store_file(local_store) as file:
        assert plain(hdf5_view(file)) == expected
    listed = read_group(local_store, use_consolidated=True).members(max_depth=None)
    assert {name for name, node in listed if isinstance(node, zarr.Array)} == set(expected)
    assert not [name for name in top_names(local_store) if name.startswith("_hdf5.")]


def test_child_forked_while_workers_commit_leaves_the_work_to_its_parent(local_store):
    with h5py.File(local_store, "w") as file:
        for number in range(140):
            create(file, f"a{number}", number)
        if (child := os.fork()) == 0:
            try:
                assert file["a3"][0] == 3
                if is_one_file(local_store):  # where a commit does not wait for a worker
                    assert file["a70"][0] == 70
                else:
                    with pytest.raises(HDF5_ERRORS, match="flush before forking"):
                        file["a70"]
                file.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    found = zarr_view(local_store, use_consolidated=True)
    assert {name: array.values[0] for name, array in found.items()} == {
        f"a{number}": number for number in range(140)
    }


@pytest.mark.parametrize("committer", ["nobody", "worker", "flush"])
def test_child_reads_a_staged_dataset_that_its_parent_commits_after_the_fork(
    local_store, committer
):
    values = np.arange(1, 9)
    with store_file(local_store, "w", "cache=0") as file:
        file.create_dataset("a", data=values, chunks=(4,))
        file["a"].id.get_storage_size()  # waits for the chunks to be stored
        committed, announce = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.close(announce)
                os.read(committed, 1)
                os._exit(0 if np.array_equal(file["a"], values) else 1)
            finally:
                os._exit(2)
        try:
            for number in range(100 if committer == "worker" else 0):
                create(file, f"b{number}", number)
            if committer == "flush":
                file.flush()
            assert ("a/zarr.json" in keys_of(local_store)) == (committer != "nobody")
        finally:
            os.close(announce)
            os.close(committed)
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("mode", ["stop", "fail_once", "fail_from_then_on"])
@pytest.mark.parametrize("nth", [100, 211, 322])
def test_fault_while_workers_commit_leaves_each_dataset_whole_or_absent(local_store, mode, nth):

    def create_until_fault(child):
        child.file = h5py.File(local_store, "w")
        child.arm(mode, nth)
        with suppress(*HDF5_ERRORS):
            for number in range(COUNT):
                create(child.file, f"a{number}", number)
            child.file.close()
            child.count_step()

    child = Child(create_until_fault)
    assert child.wait() == (-signal.SIGKILL if mode == "stop" else 0) and child.fault_fired
    closed = child.steps_done

    found = plain(zarr_view(local_store, use_consolidated=False))
    whole = {f"a{n}": ([*range(n, n + 6)], {"number": n}) for n in range(COUNT)}
    assert found == (whole if closed else {name: whole[name] for name in found})
    assert not (closed and mode == "fail_from_then_on")
    if mode == "stop":
        assert top_names(local_store) > {"zarr.json", *found}
        run("h5zarr", "check", "--clean", local_store, check=False)
        # In one file, a dataset is staged under its own name, which proves nothing.
        assert is_one_file(local_store) or top_names(local_store) == {"zarr.json", *found}
        h5py.File(local_store, "w").close()
        assert top_names(local_store) == {"zarr.json"}


@pytest.mark.parametrize("kind", ["written", "unwritten", "group"])
def test_object_named_like_a_users_file_is_refused_and_the_rest_is_stored(tmp_path, kind):
    store = tmp_path / "s.zarr"
    h5py.File(store, "w").close()
    (store / "notes").write_text("mine")
    with h5py.File(store, "r+") as file:
        create(file, "before/a", 1)
        if kind == "group":
            file.create_group("notes")
        else:
            file.create_dataset("notes", (1,), "i4")
        if kind == "written":
            with pytest.raises(HDF5_ERRORS, match="notes is in the way"):
                file["notes"][0] = 1
        with pytest.raises(HDF5_ERRORS, match="notes is in the way"):
            file.flush()
        create(file, "after/a", 2)
    assert (store / "notes").read_text() == "mine"
    found = zarr_view(store, use_consolidated=True)
    assert {name: array.values[0] for name, array in found.items()} == {"before/a": 1, "after/a": 2}
