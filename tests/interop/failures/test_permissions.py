"""A file or store that is changed or replaced stays as private, or as shared, as it was."""

import os
import struct
import subprocess
import sys
from contextlib import suppress

import h5py
import numpy as np
import pytest
import zarr
from harness import BUILD, assert_is_store, native_file, run, run_python_unprivileged, store_file
from stores import read_array

H5ZARR = BUILD / "bin" / "h5zarr"
ACL = "system.posix_acl_access"
IS_ROOT = os.geteuid() == 0
GROUP = 4242 if IS_ROOT else next((g for g in os.getgroups() if g != os.getegid()), os.getegid())

# The modes of files and directories, and their group.
ACCESSES = {
    "private": (0o600, 0o700, os.getegid()),
    "group reads": (0o640, 0o750, GROUP),
    "group writes": (0o660, 0o770, GROUP),
    "setgid": (0o664, 0o2775, GROUP),
}
each_access = pytest.mark.parametrize("access", ACCESSES.values(), ids=ACCESSES)


@pytest.fixture(autouse=True)
def usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


def fill(file):
    file.create_dataset("g/x", data=np.ones((2, 5000)), chunks=(1, 5000), maxshape=(None, 5000))


def make(path, options="chunks=exact"):
    with store_file(path, "w", options) as file:
        fill(file)
    return path


def make_native(path):
    with native_file(path, "w") as file:
        fill(file)
    return path


def tree(top):
    return [top, *top.rglob("*")]


def restrict(top, access):
    for path in tree(top):
        os.chown(path, -1, access[2])
        path.chmod(access[path.is_dir()])


def assert_has(top, access):
    found = {path: (path.stat().st_mode & 0o7777, path.stat().st_gid) for path in tree(top)}
    assert found == {path: (access[path.is_dir()], access[2]) for path in found}


def add_to(file):
    file["g/x"][0, 0] = 5
    file["g/x"][1] = 6
    file["g/x"].resize(4, axis=0)
    file["g/x"][2:] = 7
    file["g/x"].attrs["a"] = 1
    file["g/new/y"] = np.arange(1 << 20)
    file["g/soft"] = h5py.SoftLink("/g/x")


def convert(*words, **options):
    return run(H5ZARR, "convert", *words, connector=None, **options)


@each_access
@pytest.mark.parametrize("options", ["", "sync=on"])
def test_what_is_added_is_like_what_was_there(local_store, access, options):
    restrict(make(local_store), access)
    with store_file(local_store, "r+", options) as file:
        add_to(file)
    run(H5ZARR, "consolidate", local_store)
    assert_has(local_store, access)
    assert read_array(local_store, "g/x")[:, 0].tolist() == [5, 6, 7, 7]


@each_access
def test_a_truncating_create_keeps_the_permissions(local_store, access):
    restrict(make(local_store), access)
    assert_has(make(local_store), access)
    assert_is_store(local_store)


def test_a_version_2_store_keeps_them_too(tmp_path):
    store = tmp_path / "a.zarr"
    zarr.create_group(store, zarr_format=2).create_array("x", shape=(9,), chunks=(1,), dtype="i4")
    restrict(store, ACCESSES["group reads"])
    with h5py.File(store, "r+") as file:
        file["x"][:] = 3
        file["x"].attrs["a"] = 1
    assert_has(store, ACCESSES["group reads"])
    assert read_array(store, "x")[8] == 3


@pytest.mark.parametrize("access", [(0o600, 0o700, os.getegid()), (0o660, 0o770, GROUP)])
def test_a_group_with_permissions_of_its_own_passes_them_on(tmp_path, access):
    store = make(tmp_path / "a.zarr")
    restrict(store / "g", access)
    with store_file(store, "r+", "cache=1M") as file:
        file.create_dataset("g/named", data=np.arange(1 << 20))
        assert not [path for path in store.glob("_hdf5.*/**/*") if path.is_file()]
        add_to(file)
        file["open"] = [1]
    assert_has(store / "g", access)
    assert_has(store / "open", (0o644, 0o755, os.getegid()))
    assert read_array(store, "g/named")[-1] == read_array(store, "g/new/y")[-1] == (1 << 20) - 1


@pytest.mark.only_if(IS_ROOT)
def test_root_does_not_take_a_users_store_from_them(tmp_path):
    store = make(tmp_path / "a.zarr")
    for path in tree(store):
        os.chown(path, 4243, GROUP)
    with h5py.File(store, "r+") as file:
        add_to(file)
    assert {path.stat().st_uid for path in tree(store)} == {4243}


@pytest.mark.only_if(IS_ROOT)
def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(tmp_path):
    store = make(tmp_path / "a.zarr")
    restrict(store, ACCESSES["group reads"])
    code = f"import h5py; h5py.File('{store}', 'r+')['y'] = [1]"
    run("setpriv", "--bounding-set=-chown", sys.executable, "-c", code)
    assert_has(store / "y", ACCESSES["private"])


def test_an_access_control_list_is_kept(tmp_path):
    def for_one_guest(rights):
        anyone = 0xFFFFFFFF
        entries = [(1, rights | 2, anyone), (2, rights, 4243), (4, 0, anyone), (16, rights, anyone)]
        entries.append((32, 0, anyone))
        return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)

    store = make(tmp_path / "a.zarr")
    lists = {False: for_one_guest(4), True: for_one_guest(5)}
    for path in tree(store):
        os.setxattr(path, ACL, lists[path.is_dir()])
    with h5py.File(store, "r+") as file:
        add_to(file)
    assert all(os.getxattr(path, ACL) == lists[path.is_dir()] for path in tree(store))
    convert("--force", make_native(tmp_path / "a.h5"), store)
    assert all(os.getxattr(path, ACL) == lists[path.is_dir()] for path in tree(store))


@pytest.mark.parametrize("name", ["private", "group reads", "group writes"])
def test_a_file_that_becomes_a_directory_passes_its_permissions_on(tmp_path, name):
    path = make_native(tmp_path / "a.zarr")
    restrict(path, ACCESSES[name])
    assert_has(make(path), ACCESSES[name])
    assert_is_store(path, "directory")


OLD = {
    "native": make_native,
    "zip": lambda path: make(path, "container=zip"),
    "directory": lambda path: make(path, "container=directory"),
}


def force(kind, source, destination):
    """A command that replaces the destination with that kind of thing."""
    options = [] if kind == "native" else [f"container={kind}"]
    to = "native" if kind == "native" else "store"
    convert = [H5ZARR, "convert", "--force", "--to", to, source, destination]
    return [H5ZARR, "run", *options, "--", *convert]


@pytest.mark.parametrize("new", OLD)
@pytest.mark.parametrize("old", OLD)
def test_force_keeps_the_permissions(tmp_path, old, new):
    source, destination = make(tmp_path / "source.zarr"), OLD[old](tmp_path / "out")
    restrict(destination, ACCESSES["group writes"])
    (tmp_path / "out.h5zarr-partial").write_text("what a killed run left")
    run(*force(new, source, destination), connector=None)
    assert destination.is_dir() == (new == "directory")
    assert_has(destination, ACCESSES["group writes"])


@pytest.mark.parametrize("new", OLD)
def test_force_keeps_a_store_private_that_only_its_directory_closes(tmp_path, new):
    source, destination = make(tmp_path / "source.zarr"), OLD["directory"](tmp_path / "out")
    destination.chmod(0o700)
    run(*force(new, source, destination), connector=None)
    assert destination.stat().st_mode & 0o777 == (0o700 if new == "directory" else 0o600)


def test_force_keeps_the_permissions_in_another_zarr_version(tmp_path):
    destination = make(tmp_path / "out.zarr")
    restrict(destination, ACCESSES["group writes"])
    source = make_native(tmp_path / "a.h5")
    run(H5ZARR, "convert", "--force", source, destination, connector="zarr format=2")
    assert_has(destination, ACCESSES["group writes"])
    assert (destination / "g/x/.zarray").exists() and not (destination / "zarr.json").exists()


@pytest.mark.parametrize("content", [None, "", '{"zarr_format":3,"node_type":"group"}'])
def test_force_starts_afresh_after_a_run_that_was_killed_at_its_start(tmp_path, content):
    destination, partial = make(tmp_path / "out.zarr"), tmp_path / "out.zarr.h5zarr-partial"
    restrict(destination, ACCESSES["private"])
    partial.mkdir()
    if content is not None:
        (partial / "zarr.json").write_text(content)
    convert("--force", make_native(tmp_path / "a.h5"), destination)
    assert_has(destination, ACCESSES["private"])


def test_the_partial_result_is_closed_from_its_start(tmp_path):
    destination = make(tmp_path / "out.zarr")
    restrict(destination, ACCESSES["private"])
    source, seen = make_native(tmp_path / "a.h5"), set()
    with subprocess.Popen([H5ZARR, "convert", "--force", source, destination]) as process:
        while process.poll() is None:
            with suppress(FileNotFoundError):
                seen.add((tmp_path / "out.zarr.h5zarr-partial").stat().st_mode & 0o777)
    assert process.returncode == 0 and seen <= {0o700}
    assert_has(destination, ACCESSES["private"])


def run_unprivileged(*command):
    code = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    return run_python_unprivileged(code, *command, connector=None, check=False)


def contents(top):
    return {path: path.read_bytes() for path in tree(top) if path.is_file()}


@pytest.mark.parametrize(
    "old, directories", [("native", 0), ("zip", 0), ("directory", 0o555), ("directory", 0o755)]
)
def test_what_is_read_only_is_refused(tmp_path, old, directories):
    source, path = make(tmp_path / "source.zarr"), OLD[old](tmp_path / "out.zarr")
    restrict(path, (0o444, directories, os.getegid()))
    before = contents(path)
    code = """if True:
        import sys, h5py, pytest
        for mode in ["r+", "w"]:
            pytest.raises(PermissionError, h5py.File, sys.argv[1], mode)"""
    run_python_unprivileged(code, path)
    for new in OLD:
        result = run_unprivileged(*force(new, source, path))
        assert result.returncode == 1 and "read-only" in result.stderr
    assert contents(path) == before and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("locked, row", [("g/x/c/1/0", 1), ("g/x/zarr.json", 2)])
def test_a_read_only_chunk_or_array_is_not_written(tmp_path, locked, row):
    store = make(tmp_path / "a.zarr")
    with h5py.File(store, "r+") as file:
        file["g/x"].resize(3, axis=0)
    (store / locked).chmod(0o444)
    before = contents(store / "g/x")
    code = f"import h5py\nwith h5py.File('{store}', 'r+') as file: file['g/x'][{row}] = 9"
    assert "Permission denied" in run_python_unprivileged(code, check=False).stderr
    assert contents(store / "g/x") == before


def test_a_pointer_file_keeps_its_permissions_and_may_be_read_only(tmp_path):
    pointer = tmp_path / "a.nc"
    run(H5ZARR, "link", tmp_path / "a.zarr", pointer)
    restrict(pointer, ACCESSES["group reads"])
    run(H5ZARR, "link", tmp_path / "b.zarr", pointer)
    assert_has(pointer, ACCESSES["group reads"])
    pointer.chmod(0o444)
    assert run_unprivileged(H5ZARR, "link", tmp_path / "c.zarr", pointer).returncode == 1
    assert b"b.zarr" in pointer.read_bytes()
