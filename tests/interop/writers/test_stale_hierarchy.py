"""Changes to objects that another process has moved, deleted or replaced: an error, and no harm."""

import contextlib

import h5py
import numpy as np
import pytest
import zarr
from peer import Peer, PeerError
from stores import is_one_file, keys_of, read_array, read_group

pytestmark = [
    pytest.mark.usefixtures("no_file_locking"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

FAILURES = (OSError, RuntimeError, KeyError, ValueError)
LARGE = np.arange(1, 80001)  # whose chunks are stored before the flush
NEW = 'f["g/x"] = [4, 5]'
THEIRS = {
    "move": 'f.move("g", "h")',
    "delete": 'del f["g"]',
    "replace": f'del f["g"]; {NEW}',
    "truncate": f'f.close(); f = h5py.File(name, "w"); {NEW}',
}
OURS = {
    "delete_group": 'del file["g"]',
    "delete_member": 'del group["x"]',
    "move_group": 'file.move("g", "k")',
    "move_member": 'group.move("x", "y")',
    "group_attribute": 'group.attrs["a"] = 1',
    "member_attribute": 'member.attrs["a"] = 1',
    "new_dataset": 'group.create_dataset("y", data=LARGE, chunks=(40000,))',
    "new_group": 'group["k/y"] = [1]',
    "new_link": 'group["y"] = h5py.SoftLink("/g")',
}


@pytest.fixture(scope="module")
def peer():
    with Peer(HDF5_USE_FILE_LOCKING="FALSE") as other:
        yield other


def change(peer, store, code):
    peer(f'f = h5py.File(name, "r+"); {code}; f.close()', name=store)


def create(store):
    with h5py.File(store, "w") as file:
        file["g/x"] = [1, 2, 3]
        file["z"] = [6]
        file["type"] = np.dtype("i2")
        file["soft"] = h5py.SoftLink("/z")


def contents(store):
    """Less the root's bookkeeping, which any writer may bring up to date."""
    keys = keys_of(store)
    below = {key: keys[key] for key in keys if "/" in key}
    return below, {k: v for k, v in read_group(store).attrs.items() if not k.startswith("_nc_")}


@contextlib.contextmanager
def refused(store, file):
    before = contents(store)
    with pytest.raises(FAILURES, match="another program has"), file:
        yield
    assert contents(store) == before


def change_stale(peer, store, theirs, ours):
    file = h5py.File(store, "r+")
    names = {"file": file, "group": file["g"], "member": file["g/x"]}
    assert list(names["group"]) == ["x"]
    change(peer, store, THEIRS[theirs])
    with refused(store, file):
        exec(OURS[ours], globals(), names)


@pytest.mark.parametrize("ours", OURS)
@pytest.mark.parametrize("theirs", THEIRS)
def test_a_change_in_a_group_that_is_gone_is_refused(store, peer, theirs, ours):
    create(store)
    change_stale(peer, store, theirs, ours)


@pytest.mark.parametrize("ours", OURS)
@pytest.mark.parametrize("theirs", ["delete", "replace"])
def test_so_it_is_in_zarr_2(tmp_path, peer, theirs, ours):
    store = str(tmp_path / "a.zarr")
    zarr.create_group(store, zarr_format=2).create_array("g/x", data=np.arange(3))
    change_stale(peer, store, theirs, ours)


@pytest.mark.parametrize(
    "ours",
    [
        'file.attrs["a"] = 1',
        'file["y"] = LARGE',
        'file["k/y"] = [1]',
        'file["y"] = h5py.SoftLink("/g")',
        'del file["soft"]',
    ],
)
def test_nothing_lands_in_a_store_that_was_truncated(store, peer, ours):
    create(store)
    file = h5py.File(store, "r+")
    assert len(file) == 4
    change(peer, store, THEIRS["truncate"])
    with refused(store, file):
        exec(ours)


def test_a_move_into_a_group_that_is_gone_is_refused(store, peer):
    create(store)
    file = h5py.File(store, "r+")
    group = file["g"]
    change(peer, store, THEIRS["delete"])
    with refused(store, file):
        group.move("/z", "z")


def test_a_delete_that_would_keep_a_replaced_member_open_is_refused(store, peer):
    create(store)
    file = h5py.File(store, "r+")
    member = file["g/x"]
    change(peer, store, f'del f["g/x"]; {NEW}')
    with refused(store, file):
        del file[member.parent.name]


def test_a_group_that_zarr_python_replaced_is_not_deleted(store):
    if is_one_file(store):  # from which zarr-python cannot delete
        store += ".zarr"
    create(store)
    file = h5py.File(store, "r+")
    assert "g" in file
    zarr.create_group(store, path="g", overwrite=True).create_array("y", data=np.arange(3))
    with refused(store, file):
        del file["g"]


def test_a_group_that_is_gone_does_not_list_as_empty(local_store, peer):
    create(local_store)
    with h5py.File(local_store) as file:
        group = file["g"]
        change(peer, local_store, THEIRS["move"])
        with pytest.raises(FAILURES, match="another program has moved"):
            list(group)


@pytest.mark.parametrize("name", ["z", "g"])
def test_a_delete_spares_what_another_process_has_linked_to(store, peer, name):
    create(store)
    file = h5py.File(store, "r+")
    assert h5py.h5o.get_info(file[name].id).rc == 1
    change(peer, store, f'f["other"] = f["{name}"]')
    with refused(store, file):
        del file[name]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ('del f["soft"]; f["soft"] = h5py.SoftLink("/g")', 'del file["soft"]'),
        ('f["type"].attrs["a"] = 1', 'file["type"].attrs["b"] = 2'),
        ('f["new"] = h5py.SoftLink("/g")', 'file["new"] = h5py.SoftLink("/z")'),
    ],
)
def test_another_process_s_links_and_types_are_not_overwritten(store, peer, theirs, ours):
    create(store)
    file = h5py.File(store, "r+")
    assert len(file) == 4
    change(peer, store, theirs)
    file["unrelated"] = h5py.SoftLink("/")
    file.flush()
    with refused(store, file):
        exec(ours)


def test_two_processes_share_a_new_group_and_a_committed_type(store, peer):
    create(store)
    with h5py.File(store, "r+") as file:
        group, dtype = file.create_group("new"), file["type"]
        change(peer, store, 'f.create_dataset("new/a", data=[1], dtype=f["type"])')
        group.create_dataset("b", data=[2], dtype=dtype)
        file.flush()
        group.attrs["a"] = 1
    assert [read_array(store, f"new/{name}")[0] for name in "ab"] == [1, 2]
    assert read_group(store)["new"].attrs["a"] == 1


def test_a_dataset_that_a_truncation_took_before_its_flush_is_an_error(store, peer):
    create(store)
    theirs = 'f.close(); f = h5py.File(name, "w"); f.create_dataset("y", data=[7, 8], chunks=(1,))'
    with Peer("zarr cache=0 chunks=exact", HDF5_USE_FILE_LOCKING="FALSE") as ours:
        ours(
            'f = h5py.File(name, "r+"); y = f.create_dataset("y", (8,), "i8", chunks=(1,))',
            name=store,
        )
        ours("y[:] = 1")
        try:
            change(peer, store, theirs)
            expected = {"y": [7, 8]}
        except PeerError as error:
            assert "another program has created" in str(error)
            expected = {}
        for code in ("y[:]", "y[:] = 2; f.close()"):
            with pytest.raises(PeerError, match="another program has"):
                ours(code)
    arrays = read_group(store, use_consolidated=False).arrays()
    assert {name: array[:].tolist() for name, array in arrays} == expected
