"""When the writes to one object's keys fail, the unflushed work on all others is still stored.

The failing object is /g/victim. Native HDF5 says what the rest of the work leaves."""

import re

import numpy as np
import pytest
from faults import HDF5_ERRORS, Child
from harness import native_file, store_file
from snapshot import snapshot
from stores import read_group
from survival import hdf5_view, plain, zarr_view
from workloads import new_dataset, values

pytestmark = pytest.mark.filterwarnings("ignore:Object at", "ignore:.*fork:DeprecationWarning")

VICTIM = "g/victim"
# A staged dataset's keys lack its name, so the victim alone has chunks with three indices.
CHUNKS = "/c/[0-9]+/[0-9]+/[0-9]+$"
DOCUMENT = r"victim/(zarr\.json)?$"
CUBE = np.arange(4 * 8 * 256).reshape(4, 8, 256)


def add_dataset(file):
    file.create_dataset(VICTIM, data=CUBE, chunks=(2, 4, 128), maxshape=(None, 8, 256))


def add_group(file):
    file.create_group(VICTIM)


def append(file):
    file[VICTIM].resize(7, axis=0)
    file[VICTIM][3:] = -CUBE


def label(file):
    file[VICTIM].attrs["label"] = 1


# What makes the victim beforehand, what changes it, and which of its keys fail.
VICTIMS = {
    "chunks_of_new_dataset": (None, add_dataset, CHUNKS),
    "document_of_new_dataset": (None, add_dataset, DOCUMENT),
    "chunks_of_old_dataset": (add_dataset, append, CHUNKS),
    "document_of_old_dataset": (add_dataset, append, DOCUMENT),
    "document_of_new_group": (None, add_group, DOCUMENT),
    "document_of_old_group": (add_group, label, DOCUMENT),
}
SIDES = ("g/earlier", "g/whereafter")  # before and after the victim, by name and in time


def prepare(file, make_victim):
    for side in SIDES:
        for name in ("changed", "moved", "deleted"):
            new_dataset(file, f"{side}_{name}", 5, data=values(1, 5))
    if make_victim:
        make_victim(file)


def other_work(file, side, extra_datasets):
    new_dataset(file, f"{side}_new", 6, data=values(2, 6)).attrs["units"] = "m"
    new_dataset(file, f"{side}_group/inner/new", 2, data=values(3, 2))
    file[f"{side}_group"].attrs["title"] = side
    changed = file[f"{side}_changed"]
    changed.resize(9, axis=0)
    changed[3:] = values(4, 6)
    changed.attrs["version"] = 4
    for group in ("/", "g"):
        file[group].attrs[side.removeprefix("g/")] = [1.5, 2.5]
    file[f"{side}_second_link"] = changed
    file.id.links.create_soft(f"{side}_soft".encode(), f"/{side}_new".encode())
    file.move(f"{side}_moved", f"{side}_arrived")
    del file[f"{side}_deleted"]
    for number in range(extra_datasets):
        file[f"{side}_many/{number}"] = [number]


def without_victim(facts):
    facts = {key: fact for key, fact in facts.items() if "victim" not in key[0]}
    facts["./g", "links"] = [link for link in facts["./g", "links"] if link[0] != "victim"]
    return facts


def check_containment(store, tmp_path, victim, mode, ending, extra_datasets=0):
    make_victim, change_victim, keys = VICTIMS[victim]
    with native_file(tmp_path / "native.h5", "w") as file:
        prepare(file, make_victim)
        other_work(file, SIDES[0], extra_datasets)
        change_victim(file)
        other_work(file, SIDES[1], extra_datasets)
        expected, arrays = snapshot(file), plain(hdf5_view(file))
    with store_file(store, "w") as file:
        prepare(file, make_victim)

    def work(child):
        def attempt(step, *arguments):
            try:
                step(*arguments)
            except HDF5_ERRORS as error:
                child.report(error)

        child.file = file = store_file(store, "r+")
        child.arm(mode, keys=keys)
        other_work(file, SIDES[0], extra_datasets)
        attempt(change_victim, file)
        other_work(file, SIDES[1], extra_datasets)
        attempt(getattr(file, ending))

    child = Child(work)
    assert child.wait() == 0 and child.fault_fired

    with store_file(store) as file:
        found = snapshot(file)
    ours, native = without_victim(found), without_victim(expected)
    assert [key for key in ours | native if ours.get(key) != native.get(key)] == [], child.errors
    for consolidated in (False, None if ending == "flush" else True):
        listed = plain(zarr_view(store, use_consolidated=consolidated))
        assert listed | {VICTIM: None} == arrays | {VICTIM: None}, child.errors
        root = read_group(store, use_consolidated=consolidated)
        assert [root[f"{side}_group"].attrs["title"] for side in SIDES] == list(SIDES)

    if mode == "fail_once" and not child.errors:
        assert found == expected
        return
    assert f"/{VICTIM}" in child.errors and "an injected fault" in child.errors
    assert not re.search("|".join(SIDES), child.errors)


@pytest.mark.parametrize("ending", ["flush", "close"])
@pytest.mark.parametrize("mode", ["fail_once", "fail_from_then_on"])
@pytest.mark.parametrize("victim", VICTIMS)
def test_failing_object_costs_only_itself(store, tmp_path, victim, mode, ending):
    check_containment(store, tmp_path, victim, mode, ending)


@pytest.mark.parametrize("mode", ["fail_once", "fail_from_then_on"])
@pytest.mark.parametrize("victim", ["chunks_of_new_dataset", "document_of_new_dataset"])
def test_failing_dataset_among_many_committed_by_workers_costs_only_itself(
    local_store, tmp_path, victim, mode
):
    check_containment(local_store, tmp_path, victim, mode, "close", 100)


def test_a_document_that_failed_between_two_flushes_keeps_every_change(local_store):
    def work(child):
        child.file = file = store_file(local_store, "w")
        add_dataset(file)
        for step in range(2):
            file[VICTIM].attrs[f"step{step}"] = step
            file.flush()
        file[VICTIM].dims[0].label = "time"
        del file[VICTIM].attrs["step0"]
        child.arm("fail_once", keys=DOCUMENT)
        with pytest.raises(HDF5_ERRORS, match="an injected fault"):
            file.flush()
        file.close()

    assert Child(work).wait() == 0
    array = read_group(local_store)[VICTIM]
    assert array.metadata.dimension_names[0] == "time"
    assert [name for name in array.attrs if name.startswith("step")] == ["step1"]
